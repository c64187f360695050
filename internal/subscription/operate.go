package subscription

import (
	"context"
	"math"
	"slices"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/ledger"
	"github.com/baton-go/baton/store"
)

// MaxCounted is where counting parked aggregates stops.
const MaxCounted = 10_000

// A Status is how one subscription stands, over all partitions.
type Status struct {
	*ledger.Listing
	Lag, Entries uint64
	Parked       int
	// Unrun says that this build lacks the subscription, or has another version of it.
	Unrun bool
	// Trouble is an error that one of this node's runners is retrying, or "".
	Trouble string
}

// Statuses reports on every subscription in the catalog.
func (s *Service) Statuses(ctx context.Context) ([]Status, error) {
	listings, err := ledger.List[ledger.Listing](ctx, s.Store, ledger.CatalogPrefix, math.MaxInt)
	if err != nil {
		return nil, err
	}
	heads, err := s.Store.Heads(ctx)
	if err != nil {
		return nil, err
	}
	var statuses []Status
	for _, listing := range listings {
		positions, _, err := listing.Checkpoints(ctx, s.Store)
		if err != nil {
			return nil, err
		}
		parked, err := s.Store.Scan(ctx, store.Range{Prefix: listing.Space().ParkedPrefix(), Limit: MaxCounted})
		if err != nil {
			return nil, err
		}
		sub := s.find(listing.Name)
		status := Status{
			Listing: listing, Lag: behind(heads, positions), Entries: behind(heads, make([]uint64, len(heads))),
			Parked: len(parked), Unrun: sub == nil || sub.Version != listing.Version,
		}
		for partition := range s.groups {
			if r := s.runner(sub, partition); r != nil {
				trouble, resuming := r.condition()
				if status.Lag += uint64(resuming); trouble != "" {
					status.Trouble = trouble
				}
			}
		}
		statuses = append(statuses, status)
	}
	return statuses, nil
}

// Ordered reports whether an operator's order is still to be carried out.
func (s *Service) Ordered(ctx context.Context) (bool, error) {
	orders, err := ledger.List[ledger.Order](ctx, s.Store, ledger.OrderPrefix, MaxCounted)
	return slices.ContainsFunc(orders, func(o *ledger.Order) bool { return s.find(o.Subscription) != nil }), err
}

func (s *Service) listed(ctx context.Context, name string) (*ledger.Listing, error) {
	listing, err := ledger.Get[ledger.Listing](ctx, s.Store, ledger.CatalogPrefix+name)
	if err == nil && listing == nil {
		err = core.ErrNotFound.Withf("there is no subscription named %q", name)
	}
	return listing, err
}

// Order leaves word for a parked aggregate's owner to resume it. Skip, unless nil, is the
// request id of the entry that failed, which is then left out.
func (s *Service) Order(ctx context.Context, name string, stream store.Stream, skip *string) error {
	listing, err := s.listed(ctx, name)
	if err != nil {
		return err
	}
	parked, err := ledger.Get[ledger.Parked](ctx, s.Store, listing.Space().ParkedKey(stream.Partition(len(s.groups)), stream))
	switch {
	case err != nil:
		return err
	case parked == nil:
		return core.ErrNotFound.Withf("%s has not parked %s", name, core.RefOf(s.Context, stream))
	case skip != nil && *skip != parked.RequestID:
		return ledger.ErrParkedElsewhere(name, parked.RequestID)
	case skip != nil && listing.Kind == ledger.Snapshot:
		return core.ErrMalformedRequest.Withf("a snapshot cannot skip an entry: it would no longer be the aggregate's state")
	}
	order := &ledger.Order{Subscription: name, Stream: stream}
	if skip != nil {
		order.Skip = parked.Position
	}
	_, err = ledger.Update(ctx, s.Store, order.Key(), func(*ledger.Order) (*ledger.Order, error) { return order, nil })
	s.nudge()
	return err
}

// Rebuild begins a new generation of a view or a projection, at this build's version.
func (s *Service) Rebuild(ctx context.Context, name string) error {
	sub := s.find(name)
	switch {
	case sub == nil:
		return core.ErrNotFound.Withf("there is no subscription named %q", name)
	case !sub.Kind.Rebuilds():
		return core.ErrMalformedRequest.Withf("%s is a %s; only views and projections can be rebuilt", name, sub.Kind)
	}
	_, err := ledger.Update(ctx, s.Store, ledger.CatalogPrefix+name, sub.nextGeneration)
	s.nudge()
	return err
}
