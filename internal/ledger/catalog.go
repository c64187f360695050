package ledger

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/store"
)

// A Kind is what a subscription does.
type Kind string

// The kinds.
const (
	Snapshot   Kind = "snapshot"
	View       Kind = "view"
	Projection Kind = "projection"
	Saga       Kind = "saga"
	Reactor    Kind = "reactor"
	Publisher  Kind = "publisher"
)

// Derives reports whether the kind sends commands, and so stores steps.
func (k Kind) Derives() bool { return k == Saga || k == Reactor }

// Rebuilds reports whether the kind can go through the log again without repeating an effect.
func (k Kind) Rebuilds() bool { return k == View || k == Projection }

// CatalogPrefix begins the key of each Listing.
const CatalogPrefix = "c/"

// A Listing is a subscription's record in the catalog, which all nodes share.
type Listing struct {
	Name    string   `json:"name"`
	Kind    Kind     `json:"kind"`
	Version int      `json:"version"`           // of the code that may run Generation
	Indexes []string `json:"indexes,omitempty"` // a view's, at that version

	Generation int `json:"generation"` // the one that follows the log
	Serving    int `json:"serving"`    // the one that readers see; earlier during a rebuild
	Dropped    int `json:"dropped"`    // those up to this one have been deleted

	// ServedIndexes are those of Serving, during a rebuild.
	ServedIndexes []string `json:"servedIndexes,omitempty"`

	// Start is, for each partition, the last position before the subscription began.
	Start []uint64 `json:"start,omitempty"`
}

// Space is where the generation that follows the log keeps its records.
func (l *Listing) Space() Space { return SpaceOf(l.Name, l.Generation) }

// Rebuilding reports whether readers still see an earlier generation.
func (l *Listing) Rebuilding() bool { return l.Serving != l.Generation }

// Serves reports whether the generation that readers see has an index.
func (l *Listing) Serves(index string) bool {
	if l.Rebuilding() {
		return slices.Contains(l.ServedIndexes, index)
	}
	return slices.Contains(l.Indexes, index)
}

// StartOf is the last position of a partition that the subscription never sees.
func (l *Listing) StartOf(partition int) uint64 {
	if partition < len(l.Start) {
		return l.Start[partition]
	}
	return 0
}

// GetListing reads a subscription's listing, which must exist.
func GetListing(ctx context.Context, r store.Reader, name string) (*Listing, error) {
	listing, err := Get[Listing](ctx, r, CatalogPrefix+name)
	if err == nil && listing == nil {
		err = fmt.Errorf("the subscription %q is not in the store's catalog", name)
	}
	return listing, err
}

// CheckpointKey is the key of the position up to which a partition's entries are handled or parked.
func (s Space) CheckpointKey(partition int) string { return core.Within(string(s)+"k", partition) }

// Checkpoint is the record that saves a position.
func (s Space) Checkpoint(partition int, position uint64) store.Record {
	return store.Record{Key: s.CheckpointKey(partition), Value: binary.AppendUvarint(nil, position)}
}

// Position reads a checkpoint's value. No record, or a damaged one, means the beginning.
func Position(checkpoint []byte) uint64 {
	position, _ := binary.Uvarint(checkpoint)
	return position
}

// Checkpoints returns the position in each partition, and whether every one has saved any.
func (l *Listing) Checkpoints(ctx context.Context, r store.Reader) (positions []uint64, begun bool, err error) {
	keys := make([]string, r.Partitions())
	for partition := range keys {
		keys[partition] = l.Space().CheckpointKey(partition)
	}
	values, err := r.Get(ctx, keys...)
	begun = true
	for partition, value := range values {
		positions = append(positions, max(Position(value), l.StartOf(partition)))
		begun = begun && value != nil
	}
	return positions, begun, err
}
