package baton

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/timer"
)

// CatchUp waits until the service has nothing left to do: every subscription has handled or parked
// the whole log, and no timer is due. It is for tests and tools; under steady load it never ends.
func (n *Node) CatchUp(ctx context.Context) error {
	for looks, entries := 1, uint64(0); ; looks++ {
		n.subscriptions.Hurry()
		left, now, err := n.workLeft(ctx)
		if err != nil && ctx.Err() == nil {
			return err
		}
		// Only a log that has not grown between two clean looks has nothing on its way.
		if err == nil && left == "" && now+1 == entries {
			return nil
		}
		if entries = 0; left == "" {
			entries, looks = now+1, 0
		}
		if !core.Sleep(ctx, core.Backoff(looks, 200*time.Microsecond, 20*time.Millisecond)) {
			return fmt.Errorf("baton: not caught up: %s: %w", left, ctx.Err())
		}
	}
}

// workLeft names something that is unfinished, or is empty. It also returns the size of the log.
func (n *Node) workLeft(ctx context.Context) (left string, entries uint64, err error) {
	for partition := range n.clocks {
		due, err := timer.Soonest(ctx, n.store, partition, n.config.Now(), 1)
		if err != nil {
			return "the store", 0, unavailable(err)
		}
		if len(due) > 0 {
			if clock := n.clocks[partition].Load(); clock != nil {
				clock.Nudge()
			}
			left = fmt.Sprintf("the timer %q is due", due[0].Key)
		}
	}
	ordered, err := n.subscriptions.Ordered(ctx)
	if err != nil {
		return "the store", 0, unavailable(err)
	}
	status, err := n.Status(ctx)
	i := slices.IndexFunc(status.Subscriptions, func(s SubscriptionStatus) bool { return !s.Unrun && (s.Lag > 0 || s.Rebuilding && s.Parked == 0) })
	switch {
	case i >= 0:
		s := status.Subscriptions[i]
		left = fmt.Sprintf("%s is %d entries behind %s", s.Name, s.Lag, s.Trouble)
	case ordered || status.Commands > 0:
		left = "commands are under way"
	}
	return left, status.Entries, err
}
