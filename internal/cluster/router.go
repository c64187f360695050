// Package cluster decides which node holds each partition, and takes commands and signals there.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/kernel"
	"github.com/baton-go/baton/store"
)

// Commands that have found no owner are tried again this often, and whenever a tenure begins.
const retryEvery = 20 * time.Millisecond

// Config is what a node needs to hold partitions.
type Config struct {
	Node   string
	Store  store.Store
	Logger *slog.Logger
	// Peer is where to listen for other nodes, and Advertise how they reach it. Either may be empty.
	Peer, Advertise string

	// Begin opens a tenure, and starts what runs beside it. Stop ends those, and saves their
	// progress if the tenure still lasts.
	Begin func(store.Lease) (p *kernel.Partition, stop func(context.Context) error)
	// Lagging reports whether a partition must refuse all but derived commands.
	Lagging func(partition int) bool
	// Deliver gives a signal to a wait of this node.
	Deliver func(wait uint64, r *core.Result)
}

// A Router takes each command to the tenure of its partition. While there is none, it holds the
// command until its deadline: a failover is a delay, not an error.
type Router struct {
	Config
	peers   *port // nil on a store that is not shared
	tenures []atomic.Pointer[tenure]
	// refusal, when set, answers what would be held: no tenure is to be expected soon.
	refusal atomic.Pointer[core.Error]

	mu    sync.Mutex
	held  []*core.Command
	retry *time.Timer
}

type tenure struct {
	*kernel.Partition
	stop func(context.Context) error
}

func newRouter(config Config) *Router {
	r := &Router{Config: config, tenures: make([]atomic.Pointer[tenure], config.Store.Partitions())}
	r.retry = time.AfterFunc(retryEvery, r.release)
	return r
}

var errLagging = core.ErrBusy.Withf("the sagas are too far behind")

// Route refuses a command at once, or else has it replied to later, from another goroutine.
func (r *Router) Route(c *core.Command) *core.Error {
	if r.peers == nil || c.Claim != nil {
		return r.route(c)
	}
	replier := c.Reply
	c.Reply = &persistence{r, c, replier}
	err := r.route(c)
	if err != nil {
		c.Reply = replier
	}
	return err
}

// RouteOnce is Route for a sender that tries again by itself. It takes the first owner's answer,
// even if another build or a later time might better it.
func (r *Router) RouteOnce(c *core.Command) *core.Error { return r.route(c) }

func (r *Router) route(c *core.Command) *core.Error {
	partition := c.Stream.Partition(len(r.tenures))
	err := r.submit(partition, c)
	if err != errNotHere {
		return err
	}
	if r.peers != nil && c.Claim == nil && r.peers.forward(partition, c) {
		return nil
	}
	if err := r.refusal.Load(); err != nil {
		return err
	}
	r.Hold(c)
	return nil
}

var errNotHere = core.ErrUnavailable.Withf("this node does not hold the partition")

// submit gives a command to this node's tenure, or returns errNotHere.
func (r *Router) submit(partition int, c *core.Command) *core.Error {
	t := r.tenures[partition].Load()
	if t == nil {
		return errNotHere
	}
	if c.Source != core.Derived && r.Lagging(partition) {
		return errLagging
	}
	if err := t.Submit(c); err != core.ErrClosing {
		return err
	}
	return errNotHere
}

// Hold takes back a command that has no outcome, to route it again. It does not block.
func (r *Router) Hold(c *core.Command) {
	if g, ok := c.Reply.(*guest); ok {
		g.sendBack()
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.held = append(r.held, c); len(r.held) == 1 {
		r.retry.Reset(retryEvery)
	}
}

func (r *Router) release() {
	r.mu.Lock()
	commands := r.held
	r.held = nil
	r.mu.Unlock()
	for _, c := range commands {
		err := core.ErrTimeout
		if c.Claim != nil {
			err = errNotHere
		} else if !c.Expired() {
			err = r.route(c)
		}
		switch {
		case err == nil:
		case mustOutwait(c, err):
			r.Hold(c)
		default:
			c.Reply.Reply(c.Refusal(core.Committed, err))
		}
	}
}

// mustOutwait reports whether an admitted command met "busy", and cannot be told so: it may have
// run already, or nobody is there to send it again.
func mustOutwait(c *core.Command, err *core.Error) bool {
	return err.Is(core.ErrBusy) && (c.InDoubt || c.Deadline.IsZero())
}

// Signal takes a result to the node that is waiting for it. It is best effort.
func (r *Router) Signal(w store.Wait, result *core.Result) {
	if w.Node == r.Node {
		r.Deliver(w.ID, result)
	} else if r.peers != nil {
		r.peers.signal(w, result)
	}
}

// Held lists the partitions that this node holds.
func (r *Router) Held() (partitions []int) {
	for partition := range r.tenures {
		if t := r.tenures[partition].Load(); t != nil && t.Context().Err() == nil {
			partitions = append(partitions, partition)
		}
	}
	return partitions
}

// take claims a partition and begins a tenure. The last one must have been ended.
func (r *Router) take(ctx context.Context, partition int) (*tenure, error) {
	lease, err := r.Store.Claim(ctx, partition, r.Node)
	if err != nil {
		return nil, err
	}
	t := &tenure{}
	t.Partition, t.stop = r.Begin(lease)
	r.tenures[partition].Store(t)
	r.retry.Reset(0)
	return t, nil
}

// end finishes the commands that a tenure has taken, stops what runs beside it, and ends it.
func (r *Router) end(ctx context.Context, t *tenure) error {
	r.tenures[t.Number()].CompareAndSwap(t, nil)
	var unfinished error
	if t.Context().Err() == nil && t.Drain(ctx) != nil {
		unfinished = fmt.Errorf("partition %d had commands under way", t.Number())
	}
	err := t.stop(ctx)
	t.End(core.ErrClosing)
	return errors.Join(unfinished, err)
}

// close refuses the commands that are held, and all that come later.
func (r *Router) close() {
	r.refusal.Store(core.ErrClosing)
	r.release()
}

// endAll ends this node's tenures side by side.
func (r *Router) endAll(ctx context.Context) error {
	var all sync.WaitGroup
	errs := make([]error, len(r.tenures))
	for partition := range r.tenures {
		if t := r.tenures[partition].Load(); t != nil {
			all.Go(func() { errs[partition] = r.end(ctx, t) })
		}
	}
	all.Wait()
	return errors.Join(errs...)
}
