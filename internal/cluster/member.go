package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/store"
)

const (
	// lifetime is how long a heartbeat keeps a node's leases, and so the pause when a node dies.
	lifetime  = 3 * time.Second
	beatEvery = lifetime / 6
	// While partitions are moving, a node reads the roster more often, but no more than this.
	fastestBeat = 25 * time.Millisecond
)

var errLapsed = core.ErrUnavailable.Withf("this node has lost touch with the database")

// A member is a node among others. Its heartbeats keep its leases alive and bring the roster, and
// a keeper for each partition acts on what they bring.
type member struct {
	*Router
	shared store.Shared
	port   *port

	view     atomic.Pointer[view]
	stale    chan struct{} // asks for a heartbeat now
	lapse    *time.Timer   // fires when the last heartbeat has run out
	stopping chan struct{} // closed by Stop

	keepers, heart sync.WaitGroup
	cancelMoves    context.CancelFunc
	stopHeart      context.CancelFunc
}

// A view is the roster as one heartbeat found it.
type view struct {
	store.Roster
	assigned []string      // who should hold each partition
	asked    time.Time     // it shows all that happened before this
	outdated chan struct{} // closed once there is a later view
}

func (v *view) lapsed() bool { return time.Since(v.asked) >= lifetime }

func newMember(r *Router, shared store.Shared) *member {
	m := &member{Router: r, shared: shared, stale: make(chan struct{}, 1), stopping: make(chan struct{})}
	m.view.Store(&view{Owners: make([]string, len(r.tenures)), outdated: make(chan struct{})})
	m.port = &port{router: r, owner: m.owner, refresh: m.refresh}
	return m
}

func (m *member) Start(ctx context.Context) error {
	if err := m.port.open(ctx); err != nil {
		return err
	}
	m.lapse = time.AfterFunc(lifetime, m.expire)
	beating, stopHeart := context.WithCancel(context.WithoutCancel(ctx))
	keeping, cancelMoves := context.WithCancel(beating)
	m.stopHeart, m.cancelMoves = stopHeart, cancelMoves
	if err := m.beat(ctx); err != nil {
		return fmt.Errorf("joining the cluster: %w", err)
	}
	m.heart.Go(func() { m.keepBeating(beating) })

	var firstRound sync.WaitGroup
	for partition := range m.tenures {
		k := &keeper{member: m, partition: partition}
		firstRound.Add(1)
		m.keepers.Go(func() {
			k.reconcile(keeping, m.view.Load())
			firstRound.Done()
			k.keep(keeping)
		})
	}
	firstRound.Wait()
	return nil
}

func (m *member) keepBeating(ctx context.Context) {
	for failing := false; core.Sleep(ctx, fastestBeat); {
		select {
		case <-time.After(beatEvery - fastestBeat):
		case <-m.stale:
		case <-ctx.Done():
			return
		}
		// A heartbeat is not cut short by a stop, or it might land after the node has left.
		attempt, cancel := context.WithTimeout(context.WithoutCancel(ctx), lifetime)
		err := m.beat(attempt)
		cancel()
		if err != nil && !failing {
			m.Logger.Warn("a heartbeat failed", "error", err)
		} else if err == nil && failing {
			m.Logger.Info("heartbeats have resumed")
		}
		failing = err != nil
	}
}

func (m *member) beat(ctx context.Context) error {
	asked := time.Now()
	roster, err := m.shared.Heartbeat(ctx, store.Member{Node: m.Node, Address: m.port.address, Draining: m.draining()}, lifetime)
	if err != nil {
		return err
	}
	m.port.connect(roster.Members)
	close(m.view.Swap(&view{roster, assign(roster), asked, make(chan struct{})}).outdated)
	m.lapse.Reset(lifetime - time.Since(asked))
	return nil
}

// expire stops all work on partitions that others may now take. The store would refuse its writes
// anyway; this is for the reactors, whose effects it cannot refuse.
func (m *member) expire() {
	for partition := range m.tenures {
		if t := m.tenures[partition].Load(); t != nil && m.view.Load().lapsed() {
			t.End(errLapsed)
		}
	}
}

// refresh has the roster read again soon. It does not block.
func (m *member) refresh() {
	select {
	case m.stale <- struct{}{}:
	default:
	}
}

// announce has every node read the roster again.
func (m *member) announce() {
	m.refresh()
	m.port.sendNews(m.view.Load().Members)
}

func (m *member) owner(partition int) string { return m.view.Load().Owners[partition] }

func (m *member) draining() bool {
	select {
	case <-m.stopping:
		return true
	default:
		return false
	}
}

func (m *member) Ready() error {
	switch {
	case m.draining():
		return core.ErrClosing
	case m.view.Load().lapsed():
		return errLapsed
	}
	return nil
}

func (m *member) Roster() store.Roster { return m.view.Load().Roster }

func (m *member) Stop(ctx context.Context) error {
	defer m.close()
	if m.cancelMoves == nil {
		return nil // the port never opened
	}
	close(m.stopping)
	m.refresh()
	m.port.drain()
	defer context.AfterFunc(ctx, m.cancelMoves)()
	m.keepers.Wait()

	var handOvers sync.WaitGroup
	errs := make([]error, len(m.tenures))
	for partition := range m.tenures {
		if t := m.tenures[partition].Load(); t != nil {
			handOvers.Go(func() { errs[partition] = m.handOver(ctx, t) })
		}
	}
	handOvers.Wait()

	m.stopHeart()
	m.heart.Wait()
	m.lapse.Stop()
	leaving, cancel := context.WithTimeout(ctx, lifetime)
	defer cancel()
	if err := m.shared.Leave(leaving, m.Node); err != nil {
		m.Logger.Warn("could not leave the cluster; the others will notice by themselves", "error", err)
	}
	m.announce()
	m.port.close()
	return errors.Join(errs...)
}

// handOver finishes a tenure's work, and frees its partition for another node.
func (m *member) handOver(ctx context.Context, t *tenure) error {
	unfinished := m.end(ctx, t)
	releasing, cancel := context.WithTimeout(ctx, lifetime)
	defer cancel()
	if err := m.shared.Release(releasing, t.Lease()); err != nil {
		m.Logger.Warn("could not release a partition", "partition", t.Number(), "error", err)
	}
	m.announce()
	return unfinished
}
