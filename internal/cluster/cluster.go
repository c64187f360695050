package cluster

import (
	"context"

	"github.com/baton-go/baton/store"
)

// A Membership is a node's part in holding the partitions.
type Membership interface {
	// Start takes this node's share of the partitions, and keeps doing so.
	Start(context.Context) error
	// Ready returns why the node cannot get commands committed now, or nil.
	Ready() error
	// Roster returns the nodes and who holds what, as last seen.
	Roster() store.Roster
	// Stop gives up the partitions, after the commands that they have taken.
	Stop(context.Context) error
}

// New returns a node's router, and the membership that feeds it with tenures.
func New(config Config) (*Router, Membership) {
	r := newRouter(config)
	if shared, ok := config.Store.(store.Shared); ok {
		m := newMember(r, shared)
		r.peers = m.port
		return r, m
	}
	return r, &solo{Router: r}
}
