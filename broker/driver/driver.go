// Package driver is what an adapter implements to put a message broker under package broker.
//
// A driver moves bytes. It chooses no codec, limit, retry or order of shutdown, and it need not
// reconnect: package broker replaces a connection or a consumer that reports trouble. Package
// drivertest checks the duties stated here.
package driver

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// A Conn is one generation's connection to a broker. Its methods may be called concurrently.
type Conn interface {
	Capabilities() Capabilities

	// Declare creates the topic and its groups where they are missing, and readies this
	// connection to publish there. It fails if the topic exists with another number of shards.
	Declare(ctx context.Context, topic Topic) error

	// Publish sends each shard's messages in order, and reports each result exactly once, at the
	// latest during Close. It is never called concurrently with itself. It may block until Close.
	// The slice is the caller's again once Publish returns.
	Publish(batch []*Publication)

	// Consume joins a group on a declared topic, creating the group at the topic's oldest message
	// if it is new. The context covers only the joining.
	Consume(ctx context.Context, spec ConsumerSpec, sink Sink) (Consumer, error)

	// Ping makes a round trip. Any error but ErrBlocked gets the connection replaced.
	Ping(ctx context.Context) error

	// Close waits for no confirms. It is called once, and must let go of its sockets even if the
	// context has ended.
	Close(ctx context.Context) error
}

// ErrBlocked is what Ping returns while the broker holds back publishers but serves consumers.
var ErrBlocked = errors.New("the broker is blocking publishers")

// Capabilities say what a broker can do.
type Capabilities struct {
	MaxSize        int  // of a message as the broker counts it, in bytes
	Ordered        bool // it can give each shard to one consumer at a time
	Requeue        bool // it can take back one message of an unordered topic
	DelayedRequeue bool // and keep it for a time before delivering it again
}

// A Topic is a destination that has been validated. Its name, like a group's, is made of ASCII
// letters, digits, '.', '_' and '-'.
type Topic struct {
	Name      string
	Shards    int           // its ordering units, numbered from 0
	Ordered   bool          // each shard has one active consumer in a group
	MaxSize   int           // as in Capabilities
	Retention time.Duration // zero: nothing is deleted for its age
	Groups    []string
}

// A Message is encoded and within its topic's limits.
type Message struct {
	ID, Key string
	Headers map[string]string
	Body    []byte
}

// The headers for an id and a key, on brokers that have no field for them.
const (
	IDHeader  = "broker-id"
	KeyHeader = "broker-key"
)

// SetHeader adds a header that was received, or sets the id or key if it holds one of those.
func (m *Message) SetHeader(name, value string) {
	switch {
	case name == IDHeader:
		m.ID = value
	case name == KeyHeader:
		m.Key = value
	case m.Headers == nil:
		m.Headers = map[string]string{name: value}
	default:
		m.Headers[name] = value
	}
}

// A Publication is a message on its way to a shard. A driver does not change it.
type Publication struct {
	Message
	Topic string
	Shard int
	Reporter
}

// A Reporter takes a publish's result: nil if the broker has stored the message, a
// [RefusedError] if it certainly has not and never will, and any other error if that is unknown.
type Reporter interface {
	Report(result error)
}

// A RefusedError is the result of a publish that had no effect.
type RefusedError struct{ Err error }

func (e *RefusedError) Error() string { return e.Err.Error() }
func (e *RefusedError) Unwrap() error { return e.Err }

// Refused marks err as the result of a publish that had no effect.
func Refused(err error) error { return &RefusedError{err} }

// ErrTooLarge marks a refusal that was certainly for the message's size.
var ErrTooLarge = errors.New("too large")

// TooLarge is [Refused], marked with [ErrTooLarge].
func TooLarge(err error) error { return Refused(fmt.Errorf("%w: %w", ErrTooLarge, err)) }
