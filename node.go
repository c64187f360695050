package baton

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/baton-go/baton/internal/chain"
	"github.com/baton-go/baton/internal/cluster"
	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/kernel"
	"github.com/baton-go/baton/internal/ledger"
	"github.com/baton-go/baton/internal/subscription"
	"github.com/baton-go/baton/internal/timer"
	"github.com/baton-go/baton/internal/topic"
	"github.com/baton-go/baton/internal/view"
	"github.com/baton-go/baton/internal/wait"
	"github.com/baton-go/baton/store"
	_ "github.com/baton-go/baton/store/pebble" // the embedded store is always there
)

// A Node is one running process of a service. It is safe for concurrent use. Its own [Caller]
// is trusted code with no principal: it can reach what is not exposed.
type Node struct {
	Caller

	app     *App
	config  Config
	id      string
	store   store.Store
	cursors *view.Seal

	kernel        *kernel.Kernel
	router        *cluster.Router
	membership    cluster.Membership
	waits         *wait.Coordinator
	subscriptions *subscription.Service
	chains        *chain.Reader
	views         map[string]*view.Reader
	clocks        []atomic.Pointer[timer.Clock] // by partition
	groups        []atomic.Pointer[subscription.Group]
	past          pastStates
	telemetry     telemetry

	bus    *topic.Bus      // nil without a broker
	routed map[string]bool // the aggregates on the topic route
	direct wait.Dispatch

	stopping atomic.Bool
	stopOnce sync.Once
	stopErr  error
}

// Open starts a node, and creates its store if there is none. Ctx bounds only the start.
func Open(ctx context.Context, app *App, config Config) (*Node, error) {
	config, err := config.withDefaults()
	if err := errors.Join(err, app.Check(), config.checkBroker(app)); err != nil {
		return nil, err
	}
	n := &Node{app: app, config: config, id: strings.ToLower(rand.Text()[:10]), views: map[string]*view.Reader{}}
	n.Caller = Caller{node: n}
	if n.store, err = store.Open(ctx, config.Store, store.Options{Partitions: config.Partitions, Logger: config.Logger}); err != nil {
		return nil, fmt.Errorf("baton: opening the store: %w", err)
	}
	if err := n.assemble(ctx); err != nil {
		if n.bus != nil {
			err = errors.Join(err, n.bus.Shutdown(context.WithoutCancel(ctx)))
		}
		return nil, errors.Join(fmt.Errorf("baton: %w", err), n.store.Close())
	}
	if err = n.membership.Start(ctx); err == nil && n.bus != nil {
		err = n.bus.Start(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("baton: %w", err), n.Stop(context.WithoutCancel(ctx)))
	}
	return n, nil
}

func (n *Node) assemble(ctx context.Context) error {
	identity, err := ledger.Identify(ctx, n.store, n.app.context)
	if err != nil {
		return err
	}
	if n.cursors, err = view.NewSeal(identity.Secret); err != nil {
		return err
	}
	config := n.config
	if config.Broker != "" {
		if err := n.connect(ctx, identity.Secret); err != nil {
			return err
		}
	}
	n.telemetry.start(n)
	n.groups = make([]atomic.Pointer[subscription.Group], n.store.Partitions())
	n.clocks = make([]atomic.Pointer[timer.Clock], n.store.Partitions())
	n.subscriptions, err = subscription.Open(ctx, subscription.Config{
		Context: n.app.context, Store: n.store, Logger: config.Logger, Now: config.Now,
		Definitions: n.definitions(), CacheBytes: config.CacheBytes / 2, Send: n.send, Signal: n.signal,
	})
	if err != nil {
		return err
	}
	n.chains = &chain.Reader{Store: n.store, Directory: n.app.directory, Passed: n.subscriptions.Passed}
	n.waits = wait.NewCoordinator(wait.Config{Node: n.id, Logger: config.Logger, Limit: config.MaxInFlight, Walk: n.chains.Walk})
	n.router, n.membership = cluster.New(cluster.Config{
		Node: n.id, Store: n.store, Logger: config.Logger, Peer: config.Peer, Advertise: config.Advertise,
		Begin: n.begin, Lagging: n.subscriptions.Lagging, Deliver: n.deliver,
	})
	n.direct = wait.Dispatch{Send: n.router.Route}
	n.kernel = kernel.Start(kernel.Config{
		Store: n.store, Model: gatedModel{model{n}}, Logger: config.Logger, Now: config.Now,
		LaneLimit: config.MaxQueued, CacheBytes: config.CacheBytes / 2, Return: n.router.Hold,
	})
	return nil
}

func (n *Node) definitions() []*subscription.Definition {
	definitions := []*subscription.Definition{n.snapshots()}
	for _, s := range n.app.subscriptions.all {
		definitions = append(definitions, s.definition(n))
	}
	for _, d := range definitions {
		if n.telemetry.instrument(d); d.View != nil {
			n.views[d.Name] = &view.Reader{Store: n.store, Name: d.Name}
		}
	}
	return definitions
}

// begin starts all that runs on a partition for as long as the node holds it.
func (n *Node) begin(lease store.Lease) (*kernel.Partition, func(context.Context) error) {
	p := n.kernel.Open(lease)
	n.telemetry.watch(p)
	group := n.subscriptions.Start(p)
	clock := timer.Start(timer.Config{Context: n.app.context, Store: n.store, Logger: n.config.Logger, Now: n.config.Now, Send: n.send}, p)
	n.clocks[lease.Partition].Store(clock)
	n.groups[lease.Partition].Store(group)
	return p, func(ctx context.Context) error {
		clock.Stop()
		return group.Stop(ctx)
	}
}

// dispatch is the way that an admitted command takes to its aggregate.
func (n *Node) dispatch(ref Ref) wait.Dispatch {
	if n.bus != nil && (ref.Context != n.app.context || n.routed[ref.Aggregate]) {
		return wait.Dispatch{Send: n.bus.Send, Brokered: true}
	}
	return n.direct
}

// send takes a saga's, a reactor's or a timer's command to its outcome.
func (n *Node) send(c *core.Command) *Error {
	switch {
	case c.Ref.Context == n.app.context:
		return n.router.Route(c)
	case !slices.Contains(n.app.remotes, c.Ref.Context):
		return ErrOutdated.Withf("this build does not know the service %q", c.Ref.Context)
	}
	if err := cmp.Or(checkNames(c), core.CheckID("id", c.Ref.ID)); err != nil {
		return err
	}
	return n.bus.Relay(c)
}

func (n *Node) signal(w store.Wait, r *Result) {
	if n.config.loseSignal == nil || !n.config.loseSignal(r) {
		n.router.Signal(w, r)
	}
}

// App returns the definitions that the node runs.
func (n *Node) App() *App { return n.app }

// Ready returns why the node should not be sent commands now, or nil.
func (n *Node) Ready() error {
	if n.stopping.Load() {
		return ErrClosing
	}
	return n.membership.Ready()
}

// lastGrace is how long a stop that has run out of time still takes to save its progress.
const lastGrace = 2 * time.Second

// Stop admits no more, finishes the commands and waits that were admitted, stops the
// subscriptions, releases the partitions, and closes the broker and the store. If ctx ends or
// Config.StopTimeout passes first, the error says what was left. Whatever had committed, or had
// been accepted by the broker, is taken up again at the next start.
func (n *Node) Stop(ctx context.Context) error {
	n.stopOnce.Do(func() {
		n.stopping.Store(true)
		ctx, cancel := context.WithTimeout(ctx, n.config.StopTimeout)
		defer cancel()
		closing, endClosing := context.WithCancel(context.WithoutCancel(ctx))
		defer endClosing()
		defer context.AfterFunc(ctx, func() { time.AfterFunc(lastGrace, endClosing) })()

		deadline, _ := ctx.Deadline()
		errs := []error{n.waits.Drain(ctx), n.release(closing, deadline)}
		n.waits.Close()
		n.subscriptions.Close()
		errs = append(errs, n.kernel.Close(closing), n.store.Close())
		if err := errors.Join(errs...); err != nil {
			n.stopErr = fmt.Errorf("baton: stopping: %w", err)
		}
	})
	return n.stopErr
}

// release stops the subscriptions and gives up the partitions. With a broker, the partitions are
// its outbox leases: they go once its handlers have finished and its publishes have their results.
func (n *Node) release(ctx context.Context, deadline time.Time) error {
	if n.bus == nil {
		return n.membership.Stop(ctx)
	}
	// The intake ran until now, since the waits on the topic route need it.
	n.bus.CloseIntake()
	var stops sync.WaitGroup
	for i := range n.groups {
		if group := n.groups[i].Load(); group != nil {
			stops.Go(func() { _ = group.Stop(ctx) }) // the tenure's end stops it again, and reports
		}
	}
	stops.Wait()
	giveUp := sync.OnceValue(func() error { return n.membership.Stop(ctx) })
	n.bus.HoldLeases(func() { _ = giveUp() })
	// A broker that has gone silent must leave time to give up the partitions.
	phases, cancel := context.WithDeadline(ctx, deadline.Add(lastGrace/2))
	defer cancel()
	return errors.Join(n.bus.Shutdown(phases), giveUp())
}
