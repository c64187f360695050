package digest

import (
	"context"
	"time"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/store"
)

const digestsPerRead = 64

// A Reader goes through the marks of one partition's entries, up to Head.
type Reader struct {
	Store     store.Reader
	Partition int
	Head      uint64
	Timeout   time.Duration // of each read of the store
	// Yield gets the marks of each entry once. It must not keep the slice.
	Yield func([]Mark)
	// Mend gets each digest that the store lacks, made again.
	Mend func(store.Record)

	done  uint64 // the last position yielded
	marks []Mark
}

// Read yields the marks. Called again after an error, it goes on from where it stopped.
func (r *Reader) Read(ctx context.Context) error {
	for r.done+Span <= r.Head {
		var keys []string
		for last := r.done + Span; last <= r.Head && len(keys) < digestsPerRead; last += Span {
			keys = append(keys, key(r.Partition, last))
		}
		limited, cancel := context.WithTimeout(ctx, r.Timeout)
		values, err := r.Store.Get(limited, keys...)
		cancel()
		if err != nil {
			return err
		}
		for i, value := range values {
			var whole bool
			if r.marks, whole = decode(r.marks[:0], keys[i], value); !whole {
				if err := r.readLog(ctx, r.done+Span); err != nil {
					return err
				}
				r.Mend(encode(keys[i], r.marks))
			}
			r.Yield(r.marks)
			r.done += Span
		}
	}
	if err := r.readLog(ctx, r.Head); err != nil {
		return err
	}
	r.Yield(r.marks)
	return nil
}

// readLog sets the marks to those of the entries that are not done, up to last.
func (r *Reader) readLog(ctx context.Context, last uint64) error {
	r.marks = r.marks[:0]
	for after := r.done; after < last; {
		limited, cancel := context.WithTimeout(ctx, r.Timeout)
		entries, err := core.ReadPage(limited, r.Store, r.Partition, after, last)
		cancel()
		if err != nil {
			return err
		}
		after += uint64(len(entries))
		for _, e := range entries {
			r.marks = appendMarks(r.marks, e)
		}
	}
	return nil
}

// Contradicts reports whether a stored digest would be believed, though it differs from one made from the log.
func Contradicts(stored []byte, made store.Record) bool {
	_, whole := decode(nil, made.Key, stored)
	return whole && string(stored) != string(made.Value)
}
