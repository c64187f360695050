package subscription

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/ledger"
	"github.com/baton-go/baton/store"
)

// The steward looks for other nodes' news this often, and more often during a rebuild.
const roundEvery, rebuildRoundEvery = time.Second, 50 * time.Millisecond

// enlist adds a subscription to the catalog, or begins a rebuild if its version has risen.
func (s *Service) enlist(ctx context.Context, d *Definition) (*ledger.Listing, error) {
	return ledger.Update(ctx, s.Store, ledger.CatalogPrefix+d.Name, func(l *ledger.Listing) (_ *ledger.Listing, err error) {
		switch {
		case l == nil:
			l = &ledger.Listing{Name: d.Name, Kind: d.Kind, Version: d.Version, Indexes: d.Indexes, Generation: 1, Serving: 1}
			if d.FromEnd {
				l.Start, err = s.Store.Heads(ctx)
			}
			return l, err
		case l.Kind != d.Kind:
			return nil, fmt.Errorf("the store has a %s of that name; choose another", l.Kind)
		case l.Version < d.Version:
			return d.nextGeneration(l)
		case l.Version == d.Version && !slices.Equal(l.Indexes, d.Indexes):
			return nil, fmt.Errorf("its indexes have changed from %q; give it baton.Version(%d), so that it is rebuilt", l.Indexes, d.Version+1)
		case l.Version > d.Version:
			s.Logger.Warn("a subscription waits for a newer build; if this one is to stay, rebuild it",
				"subscription", d.Name, "version", d.Version, "storedVersion", l.Version)
		}
		return nil, nil
	})
}

func (d *Definition) nextGeneration(l *ledger.Listing) (*ledger.Listing, error) {
	if !l.Rebuilding() {
		l.ServedIndexes = l.Indexes
	}
	l.Version, l.Indexes, l.Generation = d.Version, d.Indexes, l.Generation+1
	return l, nil
}

func (s *Service) reportStrays(ctx context.Context) error {
	listings, err := ledger.List[ledger.Listing](ctx, s.Store, ledger.CatalogPrefix, math.MaxInt)
	for _, l := range listings {
		if s.find(l.Name) == nil {
			s.Logger.Warn("the store has a subscription that this build lacks; its work is kept", "subscription", l.Name, "kind", l.Kind)
		}
	}
	return err
}

func (s *Service) nudge() {
	select {
	case s.nudged <- struct{}{}:
	default:
	}
}

// steward does what no commit announces: rebuilds, operators' orders and due resumes.
func (s *Service) steward(ctx context.Context) {
	defer close(s.done)
	for {
		err := errors.Join(s.followCatalog(ctx), s.obeyOrders(ctx))
		if err != nil && ctx.Err() == nil {
			s.Logger.Warn("could not look after the subscriptions", "error", err)
		}
		pause := roundEvery
		for _, sub := range s.subscriptions {
			if err == nil && sub.listing.Load().Rebuilding() {
				pause = rebuildRoundEvery
			}
			for partition := range s.groups {
				if r := s.runner(sub, partition); r != nil {
					r.resumeDue()
				}
			}
		}
		select {
		case <-time.After(pause):
		case <-s.nudged:
		case <-ctx.Done():
			return
		}
	}
}

func (s *Service) followCatalog(ctx context.Context) error {
	listings, err := ledger.List[ledger.Listing](ctx, s.Store, ledger.CatalogPrefix, math.MaxInt)
	for _, listing := range listings {
		sub := s.find(listing.Name)
		if sub == nil {
			continue
		}
		sub.listing.Store(listing)
		if listing.Version == sub.Version {
			err = errors.Join(err, s.finishRebuild(ctx, sub, listing), s.dropRetired(ctx, listing))
		}
	}
	for partition := range s.groups {
		if g := s.groups[partition].Load(); g != nil {
			g.align()
		}
	}
	return err
}

// A goal is how far a generation must come before it is served.
type goal struct {
	generation int
	heads      []uint64
}

// finishRebuild serves a new generation once it has all that the old one can have. That is the
// log as it stood when the new one had begun on every partition, and so the old one had ended.
func (s *Service) finishRebuild(ctx context.Context, sub *subscription, listing *ledger.Listing) error {
	if !listing.Rebuilding() {
		return nil
	}
	positions, begun, err := listing.Checkpoints(ctx, s.Store)
	if err != nil || !begun {
		return err
	}
	if sub.goal == nil || sub.goal.generation != listing.Generation {
		heads, err := s.Store.Heads(ctx)
		if err != nil {
			return err
		}
		sub.goal = &goal{listing.Generation, heads}
	}
	if behind(sub.goal.heads, positions) > 0 {
		return nil
	}
	if parked, err := s.Store.Scan(ctx, store.Range{Prefix: listing.Space().ParkedPrefix(), Limit: 1}); err != nil || len(parked) > 0 {
		return err
	}
	if err := callHook(ctx, sub.Activate, listing.Generation); err != nil {
		return fmt.Errorf("activating %s: %w", sub.Name, err)
	}
	served, err := ledger.Update(ctx, s.Store, ledger.CatalogPrefix+sub.Name, func(l *ledger.Listing) (*ledger.Listing, error) {
		if l.Serving < listing.Generation {
			l.Serving, l.ServedIndexes = listing.Generation, listing.Indexes
		}
		return l, nil
	})
	if err == nil {
		sub.listing.Store(served)
		s.Logger.Info("a rebuild is complete", "subscription", sub.Name, "generation", listing.Generation)
	}
	return err
}

func (s *Service) dropRetired(ctx context.Context, listing *ledger.Listing) error {
	if listing.Dropped+1 >= listing.Serving {
		return nil
	}
	for generation := listing.Dropped + 1; generation < listing.Serving; generation++ {
		if err := s.Store.Drop(ctx, string(ledger.SpaceOf(listing.Name, generation))); err != nil {
			return err
		}
	}
	_, err := ledger.Update(ctx, s.Store, ledger.CatalogPrefix+listing.Name, func(l *ledger.Listing) (*ledger.Listing, error) {
		l.Dropped = max(l.Dropped, listing.Serving-1)
		return l, nil
	})
	return err
}

func (s *Service) obeyOrders(ctx context.Context) error {
	for record, err := range ledger.Scan(ctx, s.Store, store.Range{Prefix: ledger.OrderPrefix}) {
		if err != nil {
			return err
		}
		order, err := ledger.Decode[ledger.Order](record.Key, record.Value)
		if err != nil {
			return err
		}
		if r := s.runner(s.find(order.Subscription), order.Stream.Partition(len(s.groups))); r != nil && r.obey(order) {
			if _, err := s.Store.Swap(ctx, record.Key, record.Value, nil); err != nil {
				return err
			}
		}
	}
	return nil
}

func callHook(ctx context.Context, hook func(context.Context, int) error, generation int) (err error) {
	defer core.Recover(&err)
	if hook == nil {
		return nil
	}
	return hook(ctx, generation)
}

// behind is how many entries lie between positions and heads.
func behind(heads, positions []uint64) (entries uint64) {
	for partition, head := range heads {
		entries += head - min(head, positions[partition])
	}
	return entries
}
