package broker

import (
	"context"
	"sync"
)

// A tally counts work in progress. Unlike a WaitGroup it can be read, and waited for with a limit.
type tally struct {
	mu    sync.Mutex
	count int
	zero  chan struct{} // made by a waiter
}

func (t *tally) add() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.count++
}

func (t *tally) done() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.count--; t.count == 0 && t.zero != nil {
		close(t.zero)
		t.zero = nil
	}
}

func (t *tally) len() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.count
}

// wait returns once the count has been zero.
func (t *tally) wait(ctx context.Context) error {
	t.mu.Lock()
	if t.count == 0 {
		t.mu.Unlock()
		return nil
	}
	if t.zero == nil {
		t.zero = make(chan struct{})
	}
	zero := t.zero
	t.mu.Unlock()
	return await(ctx, zero)
}

// await waits for a channel to close. One that is closed already wins over an ended context.
func await(ctx context.Context, done <-chan struct{}) error {
	if isClosed(done) {
		return nil
	}
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// until returns a context that ends with either of two.
func until(ctx, other context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(other, cancel)
	return ctx, func() { stop(); cancel() }
}
