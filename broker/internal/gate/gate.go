// Package gate is the drivers' shared flow control: it holds back a shard's messages while the
// shard is paused, or while the sink has its fill of them.
package gate

import (
	"context"
	"sync"

	"github.com/baton-go/baton/broker/driver"
)

// Gates has a gate for each shard. Embedding it gives a consumer its Pause and Resume.
type Gates []*Gate

// New returns the gates of a consumer.
func New(spec driver.ConsumerSpec, sink driver.Sink) Gates {
	gates := make(Gates, spec.Topic.Shards)
	for shard := range gates {
		gates[shard] = &Gate{sink: sink, limit: spec.Prefetch}
	}
	return gates
}

// Pause holds back the scope's messages.
func (gs Gates) Pause(scope driver.Scope) { gs.setPaused(scope, true) }

// Resume lets them through again.
func (gs Gates) Resume(scope driver.Scope) { gs.setPaused(scope, false) }

func (gs Gates) setPaused(scope driver.Scope, paused bool) {
	for shard, g := range gs {
		if scope.Covers(shard) {
			g.mu.Lock()
			g.paused = paused
			g.release()
			g.mu.Unlock()
		}
	}
}

// A Gate passes one shard's messages to a sink, in order.
type Gate struct {
	sink  driver.Sink
	limit int

	mu        sync.Mutex
	paused    bool
	unsettled int               // passed on, and not yet settled
	buffer    []driver.Delivery // reused once all of it has been passed on
	held      []driver.Delivery // the end of the buffer
	emptied   chan struct{}     // made by a caller of AwaitEmpty
}

// Push passes messages on, now or later, and returns how many are held. It does not keep the slice.
func (g *Gate) Push(batch ...driver.Delivery) (held int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.held) > 0 {
		g.held = append(g.held, batch...)
	} else if rest := batch[g.pass(batch):]; len(rest) > 0 {
		g.buffer = append(g.buffer[:0], rest...)
		g.held = g.buffer
	}
	return len(g.held)
}

// Settled makes room for one more message.
func (g *Gate) Settled() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.unsettled--
	g.release()
}

// Reset forgets every message, held or passed on. Settled must not be called for any of them.
func (g *Gate) Reset() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.buffer, g.held, g.unsettled = nil, nil, 0
	g.announce()
}

// AwaitEmpty waits until no message is held. It returns false if ctx ends first.
func (g *Gate) AwaitEmpty(ctx context.Context) bool {
	for {
		g.mu.Lock()
		if len(g.held) == 0 {
			g.mu.Unlock()
			return true
		}
		if g.emptied == nil {
			g.emptied = make(chan struct{})
		}
		emptied := g.emptied
		g.mu.Unlock()
		select {
		case <-emptied:
		case <-ctx.Done():
			return false
		}
	}
}

// pass gives the sink as many as it has room for, and returns their number.
func (g *Gate) pass(batch []driver.Delivery) int {
	n := min(len(batch), g.limit-g.unsettled)
	if g.paused || n <= 0 {
		return 0
	}
	g.unsettled += n
	g.sink.Deliver(batch[:n])
	return n
}

func (g *Gate) release() {
	n := g.pass(g.held)
	clear(g.held[:n])
	if g.held = g.held[n:]; len(g.held) == 0 {
		g.announce()
	}
}

func (g *Gate) announce() {
	if g.emptied != nil {
		close(g.emptied)
		g.emptied = nil
	}
}
