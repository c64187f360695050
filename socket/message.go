package socket

import (
	"time"

	"github.com/baton-go/baton/socket/internal/zmp"
)

// A Token is the right to answer one request. It is opaque, and never zero for a request.
type Token uint64

// A Message is a received record: data, a request or a reply.
type Message struct {
	// From is the sender's routing id. It is empty on a Dealer.
	From string
	// Token is nonzero for a request, which must be answered. A Router holds 65,536 unanswered
	// requests at most; then it stops reading from the peers that have another.
	Token Token
	Parts [][]byte

	lease zmp.Lease
}

// Release recycles the message's memory, after which Parts must not be used.
// It is optional, and harmless to repeat.
func (m Message) Release() { m.lease.Release() }

// An ID names an admitted request or a wait token. It is never zero and never reused by its socket.
type ID uint64

// RequestOptions go with an asynchronous request.
type RequestOptions struct {
	// Timeout runs from admission. Zero means Options.RequestTimeout.
	Timeout time.Duration
	// Tag comes back in the Completion.
	Tag uint64
	// Done, if set, is called with the Completion in place of queueing it: exactly once, even if the socket
	// closes. Calls may overlap, and may come before the request's ID is returned. It should not block.
	Done func(Completion)
}

// A Completion is the one outcome of an admitted request or of a wait token.
type Completion struct {
	ID  ID
	Tag uint64
	// Peer is the routing id that was sent to. It is empty on a Dealer.
	Peer string
	// Writable marks the outcome of a wait token. With a nil Err it means "try again", and reserves nothing.
	Writable bool
	// Reply has the parts of a reply, or those that came with an error reply.
	Reply Message
	Err   error
}
