// Package chain reads from the store what a request has caused so far. Signals only make a wait
// fast; what is read here is the truth.
package chain

import (
	"context"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/ledger"
	"github.com/baton-go/baton/internal/view"
	"github.com/baton-go/baton/internal/wait"
	"github.com/baton-go/baton/store"
)

// A Reader reads chains.
type Reader struct {
	Store     store.Reader
	Directory *wait.Directory
	// Passed reports whether a subscription on this node is past an entry, ahead of its checkpoint.
	Passed func(*ledger.Listing, *store.Entry) bool
}

// A State is how far one subscription has come with one entry.
type State string

// The states.
const (
	Pending State = "pending"
	Handled State = "handled"
	Parked  State = "parked"
	Skipped State = "skipped"
)

// A Handling is what one subscription has made of one entry.
type Handling struct {
	Kind   ledger.Kind
	State  State
	Step   *ledger.Step   // nil if none is stored
	Parked *ledger.Parked // if it is parked or skipped
}

// Handling reads what a subscription has made of an entry.
func (r *Reader) Handling(ctx context.Context, subscription string, e *store.Entry) (Handling, error) {
	listing, err := ledger.GetListing(ctx, r.Store, subscription)
	if err != nil {
		return Handling{}, err
	}
	space, partition := listing.Space(), e.Stream.Partition(r.Store.Partitions())

	// Progress is read first: whatever it has passed was handled or parked by then.
	passed := e.Position <= listing.StartOf(partition) || r.Passed(listing, e)
	progress, err := r.Store.Get(ctx, space.CheckpointKey(partition), view.Key(space, e.Stream))
	if err != nil {
		return Handling{}, err
	}
	document, _ := view.Decode(progress[1])
	shown := document.Version >= e.Version
	passed = passed || shown || ledger.Position(progress[0]) >= e.Position

	// A skip is stored before the parked record goes, so it is read after it.
	h := Handling{Kind: listing.Kind}
	if h.Parked, err = ledger.Get[ledger.Parked](ctx, r.Store, space.ParkedKey(partition, e.Stream)); err != nil {
		return Handling{}, err
	}
	skip, err := ledger.Get[ledger.Parked](ctx, r.Store, space.SkipKey(partition, e.Position))
	if err == nil && listing.Kind.Derives() {
		h.Step, err = ledger.Get[ledger.Step](ctx, r.Store, ledger.StepKey(subscription, partition, e.Position))
	}
	switch {
	case skip != nil:
		h.State, h.Parked = Skipped, skip
	case h.Parked != nil && h.Parked.Version <= e.Version && !shown:
		h.State = Parked
	case passed && !listing.Rebuilding():
		h.State, h.Parked = Handled, nil
	default:
		h.State, h.Parked = Pending, nil
	}
	return h, err
}

// A Link is a command of a chain, and what its saga's step knows of its outcome.
type Link struct {
	*core.Command
	rejection *core.Error
	finished  bool // its step is over
}

// Links returns the first count commands that a handling derived.
func (r *Reader) Links(subscription string, e *store.Entry, h Handling, count int) []Link {
	links := make([]Link, count)
	for i := range links {
		links[i] = Link{h.Step.Derive(r.Directory.Context, subscription, e, i), h.Step.RejectionOf(i), h.State == Handled}
	}
	return links
}

// Outcome returns a command's result at Committed, or nil if it has none yet. It has no entry if
// it went to another service, or was refused before it reached an aggregate.
func (r *Reader) Outcome(ctx context.Context, link Link) (*core.Result, *store.Entry, error) {
	local := link.Ref.Context == r.Directory.Context
	if local && core.CheckID("id", link.Ref.ID) == nil {
		e, err := r.Store.FindRequest(ctx, link.Stream, link.RequestID)
		if err != nil {
			return nil, nil, err
		}
		if e != nil {
			return new(core.ResultOf(link.Ref, e)), e, nil
		}
	}
	result := link.Result(core.Committed)
	switch {
	case link.rejection != nil:
		core.Fail(&result, link.rejection)
	case local || !link.finished:
		return nil, nil, nil
	}
	return &result, nil, nil
}
