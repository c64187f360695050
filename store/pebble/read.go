package pebble

import (
	"context"
	"slices"

	"github.com/baton-go/baton/store"
)

// publish makes the store as it is now the view that reads use. All of it must be durable.
func (s *Store) publish() {
	v := &view{snapshot: s.db.NewSnapshot(), heads: slices.Clone(s.heads), tails: s.tails}
	v.users.Store(1)
	s.mu.Lock()
	v, s.current = s.current, v
	s.mu.Unlock()
	if v != nil {
		v.release()
	}
}

// enter admits a call, and returns the current view. The caller must leave.
func (s *Store) enter(ctx context.Context) (*view, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, store.ErrClosed
	}
	s.calls.Add(1)
	s.current.users.Add(1)
	return s.current, nil
}

func (s *Store) leave(v *view) {
	v.release()
	s.calls.Done()
}

func read[T any](ctx context.Context, s *Store, from func(*view) (T, error)) (result T, err error) {
	v, err := s.enter(ctx)
	if err != nil {
		return result, err
	}
	defer s.leave(v)
	return from(v)
}

// Snapshot implements [store.Store].
func (s *Store) Snapshot(ctx context.Context, read func(store.Reader) error) error {
	v, err := s.enter(ctx)
	if err != nil {
		return err
	}
	defer s.leave(v)
	return read(v)
}

// Partitions implements [store.Reader].
func (s *Store) Partitions() int { return s.partitions }

// Heads implements [store.Reader].
func (s *Store) Heads(ctx context.Context) ([]uint64, error) {
	return read(ctx, s, func(v *view) ([]uint64, error) { return v.Heads(ctx) })
}

// ReadPartition implements [store.Reader].
func (s *Store) ReadPartition(ctx context.Context, partition int, after uint64, limit int) ([]*store.Entry, error) {
	return read(ctx, s, func(v *view) ([]*store.Entry, error) { return v.ReadPartition(ctx, partition, after, limit) })
}

// ReadStream implements [store.Reader].
func (s *Store) ReadStream(ctx context.Context, stream store.Stream, after uint64, limit int) ([]*store.Entry, error) {
	return read(ctx, s, func(v *view) ([]*store.Entry, error) { return v.ReadStream(ctx, stream, after, limit) })
}

// FindRequest implements [store.Reader].
func (s *Store) FindRequest(ctx context.Context, stream store.Stream, requestID string) (*store.Entry, error) {
	return read(ctx, s, func(v *view) (*store.Entry, error) { return v.FindRequest(ctx, stream, requestID) })
}

// RequestHashes implements [store.Reader].
func (s *Store) RequestHashes(ctx context.Context, partition int) ([]uint64, error) {
	return read(ctx, s, func(v *view) ([]uint64, error) { return v.RequestHashes(ctx, partition) })
}

// Get implements [store.Reader].
func (s *Store) Get(ctx context.Context, keys ...string) ([][]byte, error) {
	return read(ctx, s, func(v *view) ([][]byte, error) { return v.Get(ctx, keys...) })
}

// Scan implements [store.Reader].
func (s *Store) Scan(ctx context.Context, r store.Range) ([]store.Record, error) {
	return read(ctx, s, func(v *view) ([]store.Record, error) { return v.Scan(ctx, r) })
}
