package kernel

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/baton-go/baton/internal/cache"
	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/digest"
	"github.com/baton-go/baton/store"
)

// ErrFenced ends a partition that someone else has claimed.
var ErrFenced = errors.New("the partition's lease has passed to another epoch")

// A Partition is one tenure of a partition: it lasts from a claim until a commit fails or the
// node lets go. All that it caches ends with it, so a doubtful commit can leave nothing wrong.
type Partition struct {
	kernel *Kernel
	lease  store.Lease // as claimed
	head   atomic.Uint64
	ctx    context.Context
	end    context.CancelCauseFunc
	work   *core.Gate

	observers atomic.Pointer[[]func(*store.Batch)]

	seen *register

	mu       sync.Mutex
	lanes    *cache.Map[store.Stream, *lane]
	heaviest int // the most that a lane counts for, so that a long history is not evicted at every turn

	// The committer's.
	batch   int // this partition's place in the commit being built, from 1
	digests digest.Maker
}

// Open begins a tenure. The partition's last one on this node must have ended.
func (k *Kernel) Open(lease store.Lease) *Partition {
	p := &Partition{
		kernel: k, lease: lease, work: core.NewGate(math.MaxInt32),
		lanes:    cache.New[store.Stream, *lane](k.CacheBytes / k.Store.Partitions()),
		heaviest: k.CacheBytes / k.Store.Partitions() / 4,
		seen:     newRegister(lease.Head),
		digests:  digest.Maker{Partition: lease.Partition},
	}
	p.head.Store(lease.Head)
	p.observers.Store(new([]func(*store.Batch)))
	p.ctx, p.end = context.WithCancelCause(context.Background())
	go p.fillRegister()
	return p
}

// Observe has f called with each later batch, once it is durable. F must not block, nor keep the
// batch's slices.
func (p *Partition) Observe(f func(*store.Batch)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	observers := append(slices.Clip(*p.observers.Load()), f)
	p.observers.Store(&observers)
}

// Number is the partition's, from zero.
func (p *Partition) Number() int { return p.lease.Partition }

// Lease is the lease as it was claimed.
func (p *Partition) Lease() store.Lease { return p.lease }

// Head is the last durable position.
func (p *Partition) Head() uint64 { return p.head.Load() }

// Context ends with the tenure. Its cause says why.
func (p *Partition) Context() context.Context { return p.ctx }

// Submit queues a command in its lane. It returns ErrBusy if the lane is full, and ErrClosing
// if the partition takes no more. Otherwise the command is replied to, or returned.
func (p *Partition) Submit(c *core.Command) *core.Error {
	if err := p.work.Enter(1); err != nil {
		return err
	}
	p.mu.Lock()
	l, ok := p.lanes.Get(c.Stream)
	if !ok {
		l = &lane{partition: p, stream: c.Stream}
		p.lanes.Put(c.Stream, l)
	}
	if c.Source != core.Derived && int(l.open.Load()) >= p.kernel.LaneLimit {
		p.mu.Unlock()
		p.work.Leave(1)
		return errLaneFull
	}
	l.open.Add(1)
	l.queue = append(l.queue, c)
	idle := !l.running
	l.running = true
	p.mu.Unlock()
	if idle {
		p.kernel.pool.Go(l)
	}
	return nil
}

var errLaneFull = core.ErrBusy.Withf("too many commands are queued for this aggregate")

// Write commits records under the lease, after all that was queued before them, and calls done
// with the outcome. Done must not block. If it gets an error, no later write succeeds.
func (p *Partition) Write(records []store.Record, done func(error)) {
	p.kernel.enqueue(write{partition: p, records: records, done: done})
}

// WriteSoon is Write for what nobody waits for: it lingers a little, to share another's commit.
func (p *Partition) WriteSoon(records []store.Record, done func(error)) {
	p.kernel.enqueue(write{partition: p, records: records, done: done, lazy: true})
}

// Commit is Write that waits. With no records, it waits until all that is queued is durable.
func (p *Partition) Commit(records ...store.Record) error {
	outcome := make(chan error, 1)
	p.Write(records, func(err error) { outcome <- err })
	return <-outcome
}

// Drain takes no more commands, and waits for those already taken. Writes go on.
func (p *Partition) Drain(ctx context.Context) error { return p.work.Drain(ctx) }

// End ends the tenure at once. Commands that have no outcome yet are returned.
func (p *Partition) End(cause error) {
	p.work.Close()
	p.end(cause)
}
