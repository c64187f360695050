// Package within puts a context's limit on calls that take none.
package within

import (
	"context"
	"errors"
	"sync"
	"time"
)

// Do returns what call returns, or the context's error if that ends first. The call then runs on.
func Do(ctx context.Context, call func() error) error {
	_, err := Get(ctx, func() (struct{}, error) { return struct{}{}, call() }, func(struct{}) {})
	return err
}

// Get is Do for a call that makes something. If that comes too late, it is passed to discard.
func Get[T any](ctx context.Context, call func() (T, error), discard func(T)) (T, error) {
	type result struct {
		value T
		err   error
	}
	results := make(chan result)
	go func() {
		value, err := call()
		select {
		case results <- result{value, err}:
		case <-ctx.Done():
			if err == nil {
				discard(value)
			}
		}
	}()
	select {
	case r := <-results:
		return r.value, r.err
	case <-ctx.Done():
		return *new(T), context.Cause(ctx)
	}
}

// Each runs do on all items at once, and waits for them until the context ends.
func Each[T any](ctx context.Context, items []T, do func(T) error) error {
	if len(items) == 0 {
		return nil
	}
	return Do(ctx, func() error {
		errs := make([]error, len(items))
		var group sync.WaitGroup
		for i, item := range items {
			group.Go(func() { errs[i] = do(item) })
		}
		group.Wait()
		return errors.Join(errs...)
	})
}

// Sleep waits for d, and reports whether the context is still live.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
