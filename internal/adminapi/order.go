package adminapi

import (
	"strings"

	"github.com/baton-go/baton"
)

// An Order is the body of POST /api/retry, /api/skip and /api/rebuild.
type Order struct {
	Subscription string    `json:"subscription"`
	Ref          baton.Ref `json:"ref,omitzero"`
	// RequestID names the commit to skip. A skip must give it, so that one which is sent twice,
	// or from a stale page, cannot hit a commit that nobody has looked at.
	RequestID string `json:"requestId,omitempty"`
}

// Concerns reports whether the order is about some parked work. Names match in any case.
func (o Order) Concerns(p baton.Parked) bool {
	return strings.EqualFold(o.Subscription, p.Subscription) && strings.EqualFold(o.Ref.Aggregate, p.Ref.Aggregate) &&
		o.Ref.Tenant == p.Ref.Tenant && o.Ref.ID == p.Ref.ID
}
