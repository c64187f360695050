package core

import (
	"context"
	"errors"
	"fmt"

	"github.com/baton-go/baton/store"
)

// ErrGap is a log that lacks an entry.
var ErrGap = errors.New("the log is damaged")

// ReadPage returns the first of the entries that a partition must have in (after, last]: one or more, with none left out.
func ReadPage(ctx context.Context, r store.Reader, partition int, after, last uint64) ([]*store.Entry, error) {
	entries, err := r.ReadPartition(ctx, partition, after, int(last-after))
	if err != nil {
		return nil, err
	}
	for i := range max(len(entries), 1) {
		if position := after + 1 + uint64(i); i == len(entries) || entries[i].Position != position {
			return nil, fmt.Errorf("%w: partition %d lacks the entry at position %d", ErrGap, partition, position)
		}
	}
	return entries, nil
}
