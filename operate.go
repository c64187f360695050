package baton

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/ledger"
	"github.com/baton-go/baton/internal/timer"
)

// Parked is an aggregate that a subscription has set aside, from the commit that it failed on.
// For the [Intake], it is a message that could not be run, and Version is zero.
type Parked struct {
	Subscription string    `json:"subscription"`
	Ref          Ref       `json:"ref"`
	Version      uint64    `json:"version"`
	RequestID    string    `json:"requestId"`
	Error        string    `json:"error"`
	Since        time.Time `json:"since"`
	// Retries counts the times that it was taken up again, and failed at the same commit.
	Retries int `json:"retries"`
	// Next is when it is tried again by itself. Zero means that it waits for an operator.
	Next time.Time `json:"next,omitzero"`
}

// Parked lists parked work, the oldest first: up to [MaxPage] aggregates of each subscription.
func (n *Node) Parked(ctx context.Context) ([]Parked, error) {
	listings, err := ledger.List[ledger.Listing](ctx, n.store, ledger.CatalogPrefix, math.MaxInt)
	if err != nil {
		return nil, unavailable(err)
	}
	all, err := n.parkedMessages(ctx)
	if err != nil {
		return nil, unavailable(err)
	}
	for _, listing := range listings {
		rows, err := ledger.List[ledger.Parked](ctx, n.store, listing.Space().ParkedPrefix(), MaxPage)
		if err != nil {
			return nil, unavailable(err)
		}
		for _, row := range rows {
			all = append(all, Parked{listing.Name, core.RefOf(n.app.context, row.Stream), row.Version, row.RequestID, row.Error, row.Since, row.Resumes, row.Next})
		}
	}
	slices.SortStableFunc(all, func(a, b Parked) int { return a.Since.Compare(b.Since) })
	return all, nil
}

// Retry has a subscription take up a parked aggregate again, in order from where it failed.
// It returns once the order is stored; the aggregate's owner carries it out within about a second.
func (n *Node) Retry(ctx context.Context, subscription string, ref Ref) error {
	return n.order(ctx, subscription, ref, nil)
}

// Skip is Retry, except that the commit that failed is never handled. Waits for it get [ErrSkipped].
// A command that the [Intake] parked is recorded as rejected, with [ErrCommandSkipped].
//
// RequestID is that of the [Parked] work. If the aggregate is by now parked at another, the error
// is [ErrVersionMismatch], so nothing is skipped that nobody has looked at.
func (n *Node) Skip(ctx context.Context, subscription string, ref Ref, requestID string) error {
	return n.order(ctx, subscription, ref, &requestID)
}

// order has parked work tried again. Skip, unless nil, is the request to leave out.
func (n *Node) order(ctx context.Context, subscription string, ref Ref, skip *string) error {
	if err := cmp.Or(n.checkRef(&ref), core.CheckID("subscription", subscription)); err != nil {
		return err
	}
	var err error
	if strings.EqualFold(strings.TrimSpace(subscription), Intake) {
		err = n.orderIntake(ctx, core.StreamOf(ref), skip)
	} else {
		err = n.subscriptions.Order(ctx, n.subscriptionName(subscription), core.StreamOf(ref), skip)
	}
	if err != nil {
		return unavailable(err)
	}
	return nil
}

// Rebuild builds a view or a projection again from the whole log, as raising its [Version] does.
// It returns once that has begun; [Node.Status] shows its progress.
func (n *Node) Rebuild(ctx context.Context, subscription string) error {
	if err := n.subscriptions.Rebuild(ctx, n.subscriptionName(subscription)); err != nil {
		return unavailable(err)
	}
	return nil
}

// subscriptionName returns a name as it is spelled in the definitions.
func (n *Node) subscriptionName(typed string) string {
	if s := n.app.subscriptions.find(typed); s != nil {
		return s.name
	}
	return typed
}

// checkRef checks an operator's ref, and spells it as the definitions do.
func (n *Node) checkRef(ref *Ref) *Error {
	if a := n.app.aggregates.find(ref.Aggregate); a != nil {
		ref.Aggregate = a.name
	}
	ref.Context = n.app.context
	return cmp.Or(core.CheckID("aggregate", ref.Aggregate), core.CheckText("tenant", ref.Tenant), core.CheckID("id", ref.ID))
}

// A Timer is a scheduled command that has not fired.
type Timer struct {
	Ref     Ref       `json:"ref"` // of the aggregate that scheduled it
	Key     string    `json:"key"`
	At      time.Time `json:"at"`
	Command Command   `json:"command"`
	// After a failure, the timer is tried again at Next, without end.
	Next     time.Time `json:"next"`
	Attempts int       `json:"attempts,omitzero"`
	Error    string    `json:"error,omitempty"`
}

// Timers lists the timers that fire next, up to limit and [MaxPage].
func (n *Node) Timers(ctx context.Context, limit int) ([]Timer, error) {
	limit = min(max(limit, 1), MaxPage)
	var all []Timer
	for partition := range n.store.Partitions() {
		var by time.Time
		if len(all) == limit {
			by = all[limit-1].Next
		}
		pending, err := timer.Soonest(ctx, n.store, partition, by, limit)
		if err != nil {
			return nil, unavailable(err)
		}
		for _, t := range pending {
			all = append(all, Timer{core.RefOf(n.app.context, t.Stream), t.Key, t.At, commandOf(&t.Command), t.Next, t.Attempts, t.Error})
		}
		slices.SortFunc(all, func(a, b Timer) int { return a.Next.Compare(b.Next) })
		all = all[:min(len(all), limit)]
	}
	return all, nil
}
