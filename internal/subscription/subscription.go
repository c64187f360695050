// Package subscription delivers the log to views, projections, sagas, reactors and publishers.
//
// Each subscription has a runner on each partition that the node holds. The runner takes entries
// in order, from memory while it keeps up. A view folds them there and then. The other kinds, and
// a view that has failed, get a queue for each aggregate, so that one aggregate's trouble delays
// no other. The checkpoint trails the oldest entry that any queue still holds.
package subscription

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/ledger"
	"github.com/baton-go/baton/internal/view"
	"github.com/baton-go/baton/store"
)

// A Definition is a subscription, its types erased. It has a View, a Handle or a Derive.
// All of its functions may run users' code, and panic.
type Definition struct {
	Name       string
	Kind       ledger.Kind
	Version    int
	Aggregates []string
	// Wants filters the entries of those aggregate types. Nil wants them all.
	Wants   func(*store.Entry) bool
	FromEnd bool
	Retry   Retry
	Timeout time.Duration // of one call; zero means none

	View    view.Model
	Indexes []string // sorted

	// Handle gets one aggregate's entries in order: one at a time, unless Batches.
	Handle  func(ctx context.Context, generation int, entries []*store.Entry) error
	Batches bool
	// Prepare precedes a runner's first Handle, and Activate ends a rebuild. Either may be nil.
	Prepare  func(ctx context.Context, generation int, resumed bool) error
	Activate func(ctx context.Context, generation int) error

	Derive func(context.Context, *store.Entry) ([]ledger.Command, error)
	// Compensate answers a rejected command. Nil parks the aggregate.
	Compensate func(context.Context, *store.Entry, *ledger.Command, *core.Error) ([]ledger.Command, error)
}

// Retry says how often a failing handler is called before its aggregate is parked.
type Retry struct {
	Attempts    int
	First, Most time.Duration
}

func (d *Definition) covers(e *store.Entry) bool {
	return len(e.Events) > 0 && slices.Contains(d.Aggregates, e.Stream.Aggregate())
}

func (d *Definition) wants(e *store.Entry) bool { return d.Wants == nil || d.Wants(e) }

func (d *Definition) awaited(e *store.Entry) bool {
	return e.Wait.Route != "" && core.Route(e.Wait.Route).Awaits(d.Name, d.covers(e))
}

// Config is what a Service needs. No field may be zero.
type Config struct {
	Context     string
	Store       store.Store
	Logger      *slog.Logger
	Now         func() time.Time
	Definitions []*Definition
	CacheBytes  int // of documents, over all views and partitions

	// Send refuses a derived command at once, or else has it replied to.
	Send func(*core.Command) *core.Error
	// Signal tells a wait of a result. It must not block, nor keep r.
	Signal func(w store.Wait, r *core.Result)
}
