package driver

import (
	"context"
	"time"
)

// A ConsumerSpec says what to consume.
type ConsumerSpec struct {
	Topic    Topic
	Group    string
	Prefetch int // the most unsettled deliveries that the sink may have from one shard
}

// A Consumer is one member of a group. Until a delivery is settled or revoked, the consumer keeps
// the broker from giving it to anyone else, however long that takes.
type Consumer interface {
	// Pause stops deliveries from the scope, without giving up its shards. It does not block.
	Pause(scope Scope)
	Resume(scope Scope)

	// Flush returns once the broker has every settlement made so far.
	Flush(ctx context.Context) error

	// Close leaves the group. What is unsettled goes to the next consumer, ahead of later messages
	// if the topic is ordered. Settlements that were not flushed may be lost; later ones are ignored.
	Close(ctx context.Context) error
}

// A Sink takes what a consumer receives.
type Sink interface {
	// Deliver takes messages in their shard's order. It does not block or keep the slice.
	Deliver(batch []Delivery)

	// Revoke voids the scope's deliveries that have not reached a handler, then waits until the
	// others are finished or the context ends. A driver calls it before it hands a shard over.
	Revoke(ctx context.Context, scope Scope)

	// Fail says that the consumer has stopped for good. It will be closed and replaced.
	Fail(err error)
}

// A Delivery is a message that awaits its settlement.
type Delivery struct {
	Message
	Shard int
	Settlement
}

// A Settlement ends a delivery. At most one method is called, once. None waits for the broker.
type Settlement interface {
	// Acknowledge says that the message was handled.
	Acknowledge()
	// Requeue gives it back, to be delivered after the delay. See [Capabilities].
	Requeue(delay time.Duration)
	// Discard says that it will never be handled.
	Discard()
}

// A Scope is one shard, or all of them. The zero Scope is shard 0.
type Scope struct {
	shard int
	all   bool
}

// All is the one way to say "every shard".
func All() Scope { return Scope{all: true} }

// Shard is the scope of one shard.
func Shard(number int) Scope { return Scope{shard: number} }

// Covers reports whether a shard is in the scope.
func (s Scope) Covers(shard int) bool { return s.all || s.shard == shard }
