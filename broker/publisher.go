package broker

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/baton-go/baton/broker/driver"
)

// A message takes its size out of maxInFlight, and at least minWeight: so 8,192 can be in flight.
const (
	maxInFlight = 64 << 20
	minWeight   = 8 << 10
)

// fromHandler keys the context value that lets a running handler publish during a shutdown.
type fromHandler struct{}

// A publisher queues messages for one goroutine, which hands the driver all that has queued.
// So no caller is ever stuck in a client library, and a message that is still queued at its
// deadline is known to have failed.
type publisher struct {
	generations *registry
	timeout     time.Duration
	room        *semaphore.Weighted
	open        tally // admitted, with no result yet
	wake        chan struct{}
	life        context.Context
	endLife     context.CancelFunc

	mu           sync.Mutex
	queue        []*flight
	handlersOnly bool
}

func startPublisher(generations *registry, timeout time.Duration) *publisher {
	p := &publisher{generations: generations, timeout: timeout, room: semaphore.NewWeighted(maxInFlight), wake: make(chan struct{}, 1)}
	p.life, p.endLife = context.WithCancel(context.Background())
	go p.run()
	return p
}

func (p *publisher) send(ctx context.Context, d *destination, m driver.Message) *Receipt {
	weight := int64(min(max(len(m.Body), minWeight), maxInFlight))
	if err := p.reserve(ctx, d, weight); err != nil {
		return failedReceipt(d, m.ID, err)
	}
	r := &Receipt{flight{publisher: p, weight: weight}}
	f := &r.flight
	f.Publication = driver.Publication{Message: m, Topic: d.Name, Shard: shardOf(&m, d.Shards), Reporter: f}

	p.mu.Lock()
	if p.handlersOnly && (ctx.Value(fromHandler{}) != p || p.life.Err() != nil) {
		p.mu.Unlock()
		p.room.Release(weight)
		return failedReceipt(d, m.ID, ErrClosed)
	}
	p.open.add()
	p.queue = append(p.queue, f)
	first := len(p.queue) == 1
	p.mu.Unlock()
	if first {
		select {
		case p.wake <- struct{}{}:
		default:
		}
	}
	return r
}

// reserve waits until the topic is declared and there is room for the message.
func (p *publisher) reserve(ctx context.Context, d *destination, weight int64) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if isClosed(d.ready) && p.room.TryAcquire(weight) {
		return nil
	}
	ctx, cancel := until(ctx, p.life)
	defer cancel()
	ctx, cancel = withDefaultTimeout(ctx, p.timeout)
	defer cancel()

	cause := errNotDeclared
	err := await(ctx, d.ready)
	if err == nil {
		cause, err = errNoRoom, p.room.Acquire(ctx, weight)
	}
	switch {
	case err == nil:
		return nil
	case p.life.Err() != nil:
		return ErrClosed
	}
	return p.explain(fmt.Errorf("%w: %w", cause, err))
}

var errNoRoom = fmt.Errorf("%d messages or %d MiB are in flight", maxInFlight/minWeight, maxInFlight>>20)

func withDefaultTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if _, limited := ctx.Deadline(); limited {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, timeout)
}

// explain adds what is wrong with the connection to the error of a wait that ran out.
func (p *publisher) explain(err error) error {
	if trouble := p.generations.state().trouble; trouble != nil {
		return fmt.Errorf("%w (%w)", err, trouble)
	}
	return err
}

// A batch holds a lease until the last of its results is in.
type batch struct {
	lease *lease
	left  atomic.Int64
}

func (b *batch) landed(n int) {
	if b.left.Add(int64(-n)) == 0 {
		b.lease.publishes.done()
		b.lease.release()
	}
}

func (p *publisher) run() {
	var (
		previous *generation
		taken    []*flight
		outgoing []*driver.Publication
	)
	for {
		select {
		case <-p.wake:
		case <-p.life.Done():
			return
		}
		lease, err := p.generations.acquire(p.life, canPublish)
		if err != nil {
			return
		}
		if previous != nil && previous != lease.generation {
			// Messages on a new connection must not overtake those still on the old one.
			_ = previous.publishes.wait(previous.life)
		}
		previous = lease.generation

		p.mu.Lock()
		taken, p.queue = p.queue, taken[:0]
		p.mu.Unlock()

		b := &batch{lease: lease}
		lease.publishes.add()
		outgoing = outgoing[:0]
		for _, f := range taken {
			if f.batch = b; f.depart() {
				outgoing = append(outgoing, &f.Publication)
			} else {
				p.room.Release(f.weight)
			}
		}
		if len(outgoing) == 0 {
			b.landed(0)
		} else {
			b.left.Store(int64(len(outgoing)))
			lease.conn.Publish(outgoing)
		}
		clear(taken)
		clear(outgoing)
	}
}

func (p *publisher) stopAdmission() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.handlersOnly = true
}

// close fails what is still queued, and ends every wait.
func (p *publisher) close() {
	p.mu.Lock()
	p.handlersOnly = true
	p.endLife()
	unsent := p.queue
	p.queue = nil
	p.mu.Unlock()
	for _, f := range unsent {
		f.giveUp(ErrClosed)
	}
}
