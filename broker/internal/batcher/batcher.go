// Package batcher sends settlements in batches that grow with load, and never waits to fill one.
package batcher

import (
	"context"
	"sync"
)

// A Batcher passes all that has queued to one call of send at a time.
// It holds a goroutine only while there is something to send.
type Batcher[T any] struct {
	send func([]T) error

	mu    sync.Mutex
	queue []T
	idle  chan struct{} // nil unless it is sending
	err   error
}

// New returns a batcher. After send has failed once, it is not called again.
func New[T any](send func([]T) error) *Batcher[T] { return &Batcher[T]{send: send} }

// Add queues an item, and does not block.
func (b *Batcher[T]) Add(item T) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err != nil {
		return
	}
	b.queue = append(b.queue, item)
	if b.idle == nil {
		b.idle = make(chan struct{})
		go b.run()
	}
}

func (b *Batcher[T]) run() {
	b.mu.Lock()
	defer b.mu.Unlock()
	var batch []T
	for len(b.queue) > 0 && b.err == nil {
		batch, b.queue = b.queue, batch[:0]
		b.mu.Unlock()
		err := b.send(batch)
		clear(batch)
		b.mu.Lock()
		b.err = err
	}
	close(b.idle)
	b.idle = nil
}

// Flush waits until the queue is empty, and returns the error of any send so far.
func (b *Batcher[T]) Flush(ctx context.Context) error {
	b.mu.Lock()
	idle := b.idle
	b.mu.Unlock()
	if idle != nil {
		select {
		case <-idle:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.err
}
