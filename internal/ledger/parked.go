package ledger

import (
	"time"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/store"
)

// Parked says that a subscription has set one aggregate aside, from an entry on.
type Parked struct {
	Stream    store.Stream `json:"stream"`
	Version   uint64       `json:"version"`
	Position  uint64       `json:"position"`
	RequestID string       `json:"requestId"`
	Error     string       `json:"error"`
	Since     time.Time    `json:"since"`
	Resumes   int          `json:"resumes,omitzero"`
	// Next is when it is tried again by itself. Zero means that it waits for an operator.
	Next time.Time `json:"next,omitzero"`
}

// ParkedPrefix begins the key of each Parked.
func (s Space) ParkedPrefix() string { return string(s) + "p" }

// ParkedKey is the key of a stream's Parked.
func (s Space) ParkedKey(partition int, stream store.Stream) string {
	return core.Within(s.ParkedPrefix(), partition) + string(stream)
}

// SkipPrefix begins the key of each entry that an operator skipped. The value is its Parked.
func (s Space) SkipPrefix() string { return string(s) + "x" }

// SkipKey is the key that marks an entry as skipped.
func (s Space) SkipKey(partition int, position uint64) string {
	return core.Place(s.SkipPrefix(), partition, position)
}

// OrderPrefix begins the key of each Order.
const OrderPrefix = "o/"

// An Order is an operator's wish about parked work, left for the partition's owner.
type Order struct {
	Subscription string       `json:"subscription"`
	Stream       store.Stream `json:"stream"`
	// Skip is the position of the entry to skip first, or zero to retry it.
	Skip uint64 `json:"skip,omitzero"`
}

// Key is where the order is left.
func (o *Order) Key() string { return OrderPrefix + o.Subscription + "/" + string(o.Stream) }

// ErrParked is what a wait is told. The handler's own error is for operators only.
func ErrParked(subscription string, ref core.Ref) *core.Error {
	return core.ErrParked.Withf("%s has parked %s; the commit stands, and an operator can retry it", subscription, ref)
}

// ErrParkedElsewhere refuses a skip that names another request than the parked one.
func ErrParkedElsewhere(subscription, requestID string) *core.Error {
	return core.ErrVersionMismatch.Withf("%s has parked that aggregate at the request %q, which a skip must name", subscription, requestID)
}
