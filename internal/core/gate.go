package core

import (
	"context"
	"sync"
	"sync/atomic"
)

// A Gate counts work under way, up to a limit, and lets a stop wait for it.
type Gate struct {
	limit   int64
	state   atomic.Int64 // the count, and closedBit
	once    sync.Once
	drained chan struct{}
}

const closedBit = 1 << 62

// NewGate returns an open gate that admits limit units at once.
func NewGate(limit int) *Gate { return &Gate{limit: int64(limit), drained: make(chan struct{})} }

// Enter admits n units, or returns ErrBusy or ErrClosing.
func (g *Gate) Enter(n int) *Error {
	for {
		state := g.state.Load()
		switch {
		case state&closedBit != 0:
			return ErrClosing
		case state+int64(n) > g.limit:
			return ErrBusy
		case g.state.CompareAndSwap(state, state+int64(n)):
			return nil
		}
	}
}

// Leave ends n units.
func (g *Gate) Leave(n int) {
	if g.state.Add(-int64(n)) == closedBit {
		g.once.Do(func() { close(g.drained) })
	}
}

// Count is how many units are under way.
func (g *Gate) Count() int { return int(g.state.Load() &^ closedBit) }

// Close admits no more.
func (g *Gate) Close() {
	g.state.Or(closedBit)
	g.Leave(0)
}

// Drain closes the gate and waits until it is empty.
func (g *Gate) Drain(ctx context.Context) error {
	g.Close()
	select {
	case <-g.drained:
	case <-ctx.Done():
	}
	if g.Count() > 0 {
		return ctx.Err()
	}
	return nil
}
