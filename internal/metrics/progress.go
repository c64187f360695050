package metrics

import (
	"context"
	"math"
	"time"

	"github.com/baton-go/baton/internal/ledger"
	"github.com/baton-go/baton/store"
)

// StallAfter is how long a checkpoint may stand before an entry until it counts as stalled.
const StallAfter = 30 * time.Second

// Progress is how one subscription keeps up, over all nodes.
type Progress struct {
	Name string `json:"name"`
	// LagSeconds is the age of the oldest entry that lies after its checkpoints.
	LagSeconds float64 `json:"lagSeconds"`
	// Stalled says that on some partition it has had work for 30 s, and has not moved.
	Stalled bool `json:"stalled"`
}

// A Watcher tells a subscription that stands still from one that is working through old entries,
// by comparing each look at the checkpoints with the last. It does nothing between looks.
type Watcher struct {
	store store.Reader
	now   func() time.Time

	turn   chan struct{} // guards the rest; a caller can stop waiting for it
	looked time.Time
	spaces map[ledger.Space][]standing // by partition
}

// A standing is a checkpoint that has an entry after it.
type standing struct {
	position uint64
	oldest   time.Time // of that entry
	since    time.Time // it has stood at least since then
}

// NewWatcher returns a watcher of the subscriptions in a store's catalog.
func NewWatcher(r store.Reader, now func() time.Time) *Watcher {
	return &Watcher{store: r, now: now, turn: make(chan struct{}, 1), looked: now()}
}

// Look reports on each subscription.
func (w *Watcher) Look(ctx context.Context) ([]Progress, error) {
	select {
	case w.turn <- struct{}{}:
		defer func() { <-w.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	now := w.now()
	listings, err := ledger.List[ledger.Listing](ctx, w.store, ledger.CatalogPrefix, math.MaxInt)
	if err != nil {
		return nil, err
	}
	heads, err := w.store.Heads(ctx)
	if err != nil {
		return nil, err
	}
	var all []Progress
	spaces := map[ledger.Space][]standing{}
	for _, listing := range listings {
		standings, err := w.standings(ctx, listing, heads, now)
		if err != nil {
			return nil, err
		}
		progress := Progress{Name: listing.Name}
		for _, s := range standings {
			if !s.since.IsZero() {
				progress.LagSeconds = max(progress.LagSeconds, now.Sub(s.oldest).Seconds())
				progress.Stalled = progress.Stalled || now.Sub(s.since) >= StallAfter
			}
		}
		all, spaces[listing.Space()] = append(all, progress), standings
	}
	w.looked, w.spaces = now, spaces
	return all, nil
}

func (w *Watcher) standings(ctx context.Context, listing *ledger.Listing, heads []uint64, now time.Time) ([]standing, error) {
	positions, _, err := listing.Checkpoints(ctx, w.store)
	if err != nil {
		return nil, err
	}
	standings, before := make([]standing, len(heads)), w.spaces[listing.Space()]
	for partition, position := range positions {
		if position >= heads[partition] {
			continue
		}
		if before != nil && before[partition].position == position && !before[partition].since.IsZero() {
			standings[partition] = before[partition]
			continue
		}
		next, err := w.store.ReadPartition(ctx, partition, position, 1)
		if err != nil {
			return nil, err
		}
		for _, e := range next {
			s := standing{position, e.Time, e.Time}
			// An entry from before the last look, or before a rebuild, may have only just been reached.
			if e.Time.Before(w.looked.Truncate(time.Microsecond)) || listing.Rebuilding() {
				s.since = now
			}
			standings[partition] = s
		}
	}
	return standings, nil
}
