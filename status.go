package baton

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/timer"
)

// A NodeStatus is how a node and its service stand.
type NodeStatus struct {
	Context string `json:"context"`
	Node    string `json:"node"`
	// NotReady is why the node should not be sent commands, or empty.
	NotReady string `json:"notReady,omitempty"`
	// Broker is why the broker cannot be used, or empty. It does not make the node unready.
	Broker string `json:"broker,omitempty"`
	// Waits, Commands and Commits are this node's: those under way, and the commits since its start.
	Waits    int    `json:"waits"`
	Commands int    `json:"commands"`
	Commits  uint64 `json:"commits"`

	Entries       uint64               `json:"entries"` // in the whole log
	Partitions    int                  `json:"partitions"`
	Members       []MemberStatus       `json:"members"`
	Subscriptions []SubscriptionStatus `json:"subscriptions"`
}

// A MemberStatus is one living node of the service.
type MemberStatus struct {
	Node       string `json:"node"`
	Address    string `json:"address,omitempty"`
	Draining   bool   `json:"draining,omitzero"`
	Partitions []int  `json:"partitions"`
}

// A SubscriptionStatus is how one subscription stands, over all nodes.
type SubscriptionStatus struct {
	Name    string `json:"name"`
	Kind    string `json:"kind"`
	Version int    `json:"version"`
	// Lag is how many entries lie after its saved checkpoints.
	Lag uint64 `json:"lag"`
	// Parked counts the aggregates that it has set aside, up to 10,000.
	Parked     int  `json:"parked"`
	Rebuilding bool `json:"rebuilding"`
	// Unrun says that this build lacks it or has another version, so its work waits for one that fits.
	Unrun bool `json:"unrun,omitzero"`
	// Trouble is an error that it is retrying on this node.
	Trouble string `json:"trouble,omitempty"`
}

// Status reports on the node, its peers and the subscriptions. If the store cannot be read, it
// returns the rest with the error.
func (n *Node) Status(ctx context.Context) (NodeStatus, error) {
	s := NodeStatus{Context: n.app.context, Node: n.id, Commits: n.kernel.Commits(), Partitions: n.store.Partitions()}
	s.Broker = n.brokerTrouble()
	s.Waits, s.Commands = n.waits.Counts()
	if err := n.Ready(); err != nil {
		s.NotReady = err.Error()
	}
	roster := n.membership.Roster()
	for _, member := range roster.Members {
		status := MemberStatus{Node: member.Node, Address: member.Address, Draining: member.Draining}
		for partition, owner := range roster.Owners {
			if owner == member.Node {
				status.Partitions = append(status.Partitions, partition)
			}
		}
		s.Members = append(s.Members, status)
	}
	statuses, err := n.subscriptions.Statuses(ctx)
	if err != nil {
		return s, unavailable(err)
	}
	for _, sub := range statuses {
		s.Entries = sub.Entries
		s.Subscriptions = append(s.Subscriptions, SubscriptionStatus{
			sub.Name, string(sub.Kind), sub.Version, sub.Lag, sub.Parked, sub.Rebuilding(), sub.Unrun, sub.Trouble,
		})
	}
	return s, nil
}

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
