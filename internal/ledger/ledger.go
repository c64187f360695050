// Package ledger lays out the records that subscriptions keep in the store: the catalog,
// checkpoints, parked work, skips and saga steps. docs/architecture.md lists the keys.
package ledger

import (
	"context"
	"fmt"
	"iter"
	"strconv"

	"github.com/baton-go/baton/internal/codec"
	"github.com/baton-go/baton/store"
)

// A Space is the prefix of all the keys of one generation of a subscription.
type Space string

// SpaceOf returns a generation's space.
func SpaceOf(subscription string, generation int) Space {
	return Space("g/" + subscription + "/" + strconv.Itoa(generation) + "/")
}

// Encode returns a record of a value, as JSON.
func Encode[T any](key string, value *T) (store.Record, error) {
	data, err := codec.Marshal(value)
	return store.Record{Key: key, Value: data}, err
}

// Decode reads a record's value, or returns nil if there is none.
func Decode[T any](key string, data []byte) (*T, error) {
	if data == nil {
		return nil, nil
	}
	value := new(T)
	if err := codec.Unmarshal(data, value); err != nil {
		return nil, fmt.Errorf("the record %q is damaged: %w", key, err)
	}
	return value, nil
}

// Get reads one record, or returns nil if there is none.
func Get[T any](ctx context.Context, r store.Reader, key string) (*T, error) {
	values, err := r.Get(ctx, key)
	if err != nil {
		return nil, err
	}
	return Decode[T](key, values[0])
}

// Update replaces a record that no partition owns with what change makes of it, atomically.
// Change gets nil if there is none, and returns nil to leave things as they are.
func Update[T any](ctx context.Context, s store.Store, key string, change func(*T) (*T, error)) (*T, error) {
	for {
		old, err := s.Get(ctx, key)
		if err != nil {
			return nil, err
		}
		current, err := Decode[T](key, old[0])
		if err != nil {
			return nil, err
		}
		next, err := change(current)
		if next == nil || err != nil {
			return current, err
		}
		record, err := Encode(key, next)
		if err != nil {
			return nil, err
		}
		if swapped, err := s.Swap(ctx, key, old[0], record.Value); swapped || err != nil {
			return next, err
		}
	}
}

// Scan yields the records of a range, a page of its Limit at a time. An error ends it.
func Scan(ctx context.Context, r store.Reader, span store.Range) iter.Seq2[store.Record, error] {
	return func(yield func(store.Record, error) bool) {
		if span.Limit == 0 {
			span.Limit = 1000
		}
		for {
			records, err := r.Scan(ctx, span)
			if err != nil {
				yield(store.Record{}, err)
			}
			if len(records) == 0 {
				return
			}
			for _, record := range records {
				if !yield(record, nil) {
					return
				}
			}
			span.After = records[len(records)-1].Key
		}
	}
}

// List decodes the first records under a prefix, up to limit.
func List[T any](ctx context.Context, r store.Reader, prefix string, limit int) ([]*T, error) {
	var values []*T
	for record, err := range Scan(ctx, r, store.Range{Prefix: prefix, Limit: min(limit, 1000)}) {
		if err != nil {
			return nil, err
		}
		value, err := Decode[T](record.Key, record.Value)
		if err != nil {
			return nil, err
		}
		if values = append(values, value); len(values) == limit {
			break
		}
	}
	return values, nil
}
