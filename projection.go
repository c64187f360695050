package baton

import (
	"context"

	"github.com/baton-go/baton/internal/ledger"
	"github.com/baton-go/baton/internal/subscription"
	"github.com/baton-go/baton/store"
)

// NewProjection adds a subscription that feeds a read model of your own, from the beginning of the
// log. Its handlers get each event at least once; a repeat has the same [Meta.Version].
// Package sqlview makes that exactly once. Options: [Version], [Retry], [TimeLimit].
func NewProjection(app *App, name string, options ...Option) *Subscription[*Meta] {
	return entryByEntry(newSubscription[*Meta](app, name, ledger.Projection, settings{}, options))
}

// entryByEntry has a subscription's handlers called for one of an aggregate's entries at a time.
func entryByEntry(s *Subscription[*Meta]) *Subscription[*Meta] {
	s.define = func(n *Node, d *subscription.Definition) {
		d.Wants = s.wants
		d.Handle = func(ctx context.Context, _ int, entries []*store.Entry) error {
			meta := n.meta(ctx, s.name, entries[0])
			return s.handle(&meta, &meta, entries[0])
		}
	}
	return s
}

// A Target is a read model that decides how a projection's handlers are called: in a transaction,
// say. Each rebuild is a new generation, from 1. Any node may make any of these calls, again.
type Target[C any] interface {
	// Prepare readies a generation for Apply. Resumed says that it has already been given part of the
	// log, so a target that has no trace of it has lost data, and should fail.
	Prepare(ctx context.Context, generation int, resumed bool) error
	// Apply takes one aggregate's commits, in order. It is called for many aggregates at once.
	Apply(ctx context.Context, generation int, deliveries []Delivery[C]) error
	// Activate has readers see a rebuilt generation, unless they already see it or a later one.
	Activate(ctx context.Context, generation int) error
}

// A Delivery is one commit on its way to a [Target].
type Delivery[C any] struct {
	Meta *Meta
	// Handle calls the projection's handlers for the commit's events.
	Handle func(C) error
}

// NewProjectionInto is [NewProjection] for a [Target], which gives the handlers their C.
// If the target has a method Check() error, a mistake that it returns fails [Open].
func NewProjectionInto[C any](app *App, name string, target Target[C], options ...Option) *Subscription[C] {
	s := newSubscription[C](app, name, ledger.Projection, settings{}, options)
	if own, ok := target.(interface{ Check() error }); ok {
		app.check(s.culprit(), own.Check())
	}
	s.define = func(n *Node, d *subscription.Definition) {
		d.Wants, d.Batches, d.Prepare, d.Activate = s.wants, true, target.Prepare, target.Activate
		d.Handle = func(ctx context.Context, generation int, entries []*store.Entry) error {
			deliveries := make([]Delivery[C], len(entries))
			for i, e := range entries {
				meta := new(n.meta(ctx, name, e))
				deliveries[i] = Delivery[C]{meta, func(c C) error { return s.handle(c, meta, e) }}
			}
			return target.Apply(ctx, generation, deliveries)
		}
	}
	return s
}
