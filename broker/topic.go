package broker

import (
	"context"
	"errors"
	"fmt"

	jsonv1 "github.com/goccy/go-json"
	"github.com/goccy/go-json/v2"

	"github.com/baton-go/baton/broker/driver"
)

// A Codec turns values into message bodies, and back.
type Codec[T any] struct {
	Encode func(T) ([]byte, error)
	Decode func([]byte) (T, error)
}

var rawCodec = Codec[[]byte]{
	Encode: func(body []byte) ([]byte, error) { return body, nil },
	Decode: func(body []byte) ([]byte, error) { return body, nil },
}

var jsonOptions = json.JoinOptions(jsonv1.FormatDurationAsNano(true), json.MatchCaseInsensitiveNames(true))

func defaultCodec[T any]() Codec[T] {
	if raw, ok := any(rawCodec).(Codec[T]); ok {
		return raw
	}
	return Codec[T]{
		Encode: func(value T) ([]byte, error) { return json.MarshalOf(value, jsonOptions) },
		Decode: func(body []byte) (value T, err error) {
			err = json.UnmarshalOf(body, &value, jsonOptions)
			return value, err
		},
	}
}

// A Topic is a destination for values of one type. It is safe for concurrent use.
type Topic[T any] struct {
	broker      *Broker
	destination *destination
	codec       Codec[T]
}

// Declare checks a profile against what the broker can do, and creates the topic if it is missing.
// Values travel as JSON, except that a []byte travels as it is.
func Declare[T any](ctx context.Context, b *Broker, profile Profile) (*Topic[T], error) {
	return DeclareWithCodec(ctx, b, profile, defaultCodec[T]())
}

// DeclareWithCodec is [Declare] with another encoding.
func DeclareWithCodec[T any](ctx context.Context, b *Broker, profile Profile, codec Codec[T]) (*Topic[T], error) {
	if codec.Encode == nil || codec.Decode == nil {
		return nil, errors.New("broker: a Codec needs both Encode and Decode")
	}
	profile, err := profile.complete()
	if err != nil {
		return nil, fmt.Errorf("broker: %w", err)
	}
	return declare(ctx, b, profile, codec)
}

func declare[T any](ctx context.Context, b *Broker, profile Profile, codec Codec[T]) (*Topic[T], error) {
	d, err := b.addDestination(ctx, profile)
	if err != nil {
		return nil, fmt.Errorf("broker: %w", err)
	}
	return &Topic[T]{b, d, codec}, nil
}

// Publish sends a message and waits for its result, which is one of three:
//
//   - nil: confirmed. The broker has stored it.
//   - An error that matches [ErrUnknown]: it may have been stored, or may yet be.
//   - Any other error: failed. It was not stored, and never will be.
//
// During a shutdown, only a running handler may publish, and it must pass on its own context.
func (t *Topic[T]) Publish(ctx context.Context, m Message[T]) error {
	return t.Send(ctx, m).Wait(ctx)
}

// Send is Publish without the wait for the result. One goroutine's messages are stored in the
// order of its calls, though one that fails does not hold back the next.
//
// Up to 8,192 messages or 64 MiB may be on their way. Past that, Send waits for room until its
// context ends, and then fails. The context has no effect once Send has returned.
func (t *Topic[T]) Send(ctx context.Context, m Message[T]) *Receipt {
	if m.ID == "" {
		m.ID = newID()
	}
	body, err := t.codec.Encode(m.Value)
	encoded := driver.Message{ID: m.ID, Key: m.Key, Headers: m.Headers, Body: body}
	if err == nil {
		err = checkMessage(&encoded, t.destination.MaxSize)
	}
	if err != nil {
		return failedReceipt(t.destination, m.ID, fmt.Errorf("%w: %w", ErrInvalid, err))
	}
	return t.broker.publisher.send(ctx, t.destination, encoded)
}

// ShardOf returns the shard that a key goes to.
func (t *Topic[T]) ShardOf(key string) int {
	return shardOf(&driver.Message{Key: key}, t.destination.Shards)
}
