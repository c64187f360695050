package core

import (
	"context"
	"time"

	"github.com/baton-go/baton/store"
)

// A Source is where a command came from.
type Source uint8

// The sources.
const (
	// Local is trusted code in the service's own process.
	Local Source = iota
	// Outside is a caller whom the command's policy must permit.
	Outside
	// Derived is a saga, a reactor, a timer or a topic. These resend until they have an outcome,
	// so every rejection of theirs is recorded, and they are never refused as busy.
	Derived
	// Queued is an outside caller whose command came by a topic. The policy applies. It may be
	// delivered again, so its other rejections are recorded.
	Queued
)

// Guarded reports whether the command's policy must permit the sender.
func (s Source) Guarded() bool { return s == Outside || s == Queued }

// DerivedPrefix begins the request id of each command that baton itself makes.
const DerivedPrefix = "baton:"

// A Command is an admitted command on its way to an outcome. One goroutine has it at a time.
type Command struct {
	ID        ID
	RequestID string
	Ref       Ref
	Stream    store.Stream
	Name      string
	Body      []byte

	Expect          bool // whether ExpectedVersion counts
	ExpectedVersion uint64

	Source      Source
	Principal   Principal
	Correlation ID
	Cause       string
	Trace       string

	// Wait is stored with the entry, for subscriptions to signal.
	Wait store.Wait
	// Deadline is when the command is withdrawn, if its turn has not come. Zero means never.
	Deadline time.Time

	// Decider is Body decoded, if that has been done on this node.
	Decider Decider
	// Claim, on a timer's command, runs in the lane once the aggregate's earlier decisions are
	// durable. Its records commit with the outcome; its error refuses the command, unrecorded.
	// A command without a Name only claims.
	Claim func(context.Context) ([]store.Record, error)
	// InDoubt says that an earlier attempt may have committed.
	InDoubt bool
	// Reply gets the command's result at Committed, once. It must not block.
	Reply Replier
}

// A Replier takes a command's result.
type Replier interface{ Reply(Result) }

// ReplyFunc makes a function a Replier.
type ReplyFunc func(Result)

// Reply calls f.
func (f ReplyFunc) Reply(r Result) { f(r) }

// Expired reports whether the command is to be withdrawn.
func (c *Command) Expired() bool { return !c.Deadline.IsZero() && time.Until(c.Deadline) < 0 }

// Result is a successful result of the command at a stage before its outcome.
func (c *Command) Result(stage Stage) Result {
	r := Result{
		Status: Succeeded, Hop: Hop{Stage: stage, Context: c.Ref.Context}, Committed: Unknown,
		Ref: c.Ref, Command: c.Name, CommandID: c.ID, RequestID: c.RequestID, CorrelationID: c.Correlation,
		Time: time.Now().UTC(),
	}
	if c.Correlation == (ID{}) {
		r.CorrelationID = c.ID
	}
	return r
}

// Refusal is the result of a command that was turned away at a stage, with nothing recorded.
func (c *Command) Refusal(stage Stage, err *Error) Result {
	r := c.Result(stage)
	Fail(&r, err)
	if !c.InDoubt {
		r.Committed = No
	}
	return r
}

// A State is one aggregate's state, its type erased.
type State interface {
	// Evolve applies an entry's events. After an error the state must not be used.
	Evolve(*store.Entry) error
}

// A Presence is what a command needs of its aggregate.
type Presence uint8

// The presences.
const (
	MustExist Presence = iota
	MustBeNew
	MayBeNew
)

// A Decider is a decoded command, its type erased. Its methods may run users' code, and panic.
type Decider interface {
	Presence() Presence
	Fingerprint() [16]byte
	// Matches reports whether an entry was recorded for the same command with the same values.
	Matches(*store.Entry) bool
	// Permits reports whether an outside caller may send the command or, given the entry
	// of an earlier request, see that request's outcome.
	Permits(p Principal, s State, earlier *store.Entry) bool
	// Decide fills in the entry's events and results, and returns the records to commit with it.
	// An *Error is the domain's refusal; any other error is a failure.
	Decide(c *Command, s State, entry *store.Entry) ([]store.Record, error)
}
