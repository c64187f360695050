package baton

import "context"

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
