package store

import (
	"context"
	"time"
)

// A Shared store is one that several nodes use at once. It keeps their membership, by its own
// clock, so that the nodes' clocks do not matter.
type Shared interface {
	Store

	// Heartbeat records that a member is alive for ttl from now, and returns the roster.
	// It never waits behind a commit or a claim.
	Heartbeat(ctx context.Context, m Member, ttl time.Duration) (Roster, error)

	// Release frees a partition and raises its epoch, if the lease's epoch is still current.
	Release(ctx context.Context, lease Lease) error

	// Leave ends a node's membership at once, so that its partitions can be claimed.
	Leave(ctx context.Context, node string) error
}

// A Member is one running node. A restarted process is a new member.
type Member struct {
	Node     string
	Address  string // of its peer port
	Draining bool   // it is handing its partitions over, and takes no more
}

// A Roster is the cluster at one instant.
type Roster struct {
	Members []Member // the living ones, by node
	Owners  []string // by partition; empty where the partition is free or its owner has expired
}
