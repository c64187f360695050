package broker

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"
)

// A Handler acts on a message, and says by its result what is to become of it:
//
//   - nil: it is acknowledged.
//   - [DeadLetter], [Requeue] or [ErrDiscard]: as each of those says.
//   - Any other error, or a panic: it is tried again by the topic's [Retry] policy.
//
// The context stays live during a shutdown, until the deadline. A message may come more than once.
type Handler[T any] func(ctx context.Context, d Delivery[T]) error

// A Delivery is a message that a handler is given.
type Delivery[T any] struct {
	Message[T]
	Shard   int
	Attempt int // from 1
}

// ErrDiscard, from a handler, drops the message with no dead letter.
var ErrDiscard = errors.New("broker: discard the message")

// DeadLetter, from a handler, sends the message to the dead letters with no more attempts.
func DeadLetter(reason error) error {
	if reason == nil {
		reason = errors.New("the handler gave no reason")
	}
	return &deadLetterError{reason}
}

type deadLetterError struct{ error }

func (e *deadLetterError) Unwrap() error { return e.error }

// Requeue, from a handler, asks for the message again after a delay, and uses up no attempt.
// On an ordered topic its key waits for it. On an unordered one it may go to another member.
func Requeue(delay time.Duration) error { return &requeueError{delay} }

type requeueError struct{ delay time.Duration }

func (e *requeueError) Error() string { return fmt.Sprintf("broker: requeue after %v", e.delay) }

func (h Handler[T]) decoding(codec Codec[T]) func(context.Context, *job) error {
	return func(ctx context.Context, j *job) error {
		value, err := codec.Decode(j.Body)
		if err != nil {
			return DeadLetter(fmt.Errorf("cannot decode: %w", err))
		}
		return h(ctx, Delivery[T]{Message[T]{j.ID, j.Key, j.Headers, value}, j.Shard, j.attempts})
	}
}

// work takes a job one step towards its settlement.
func (s *Subscription) work(j *job) (finished bool, delay time.Duration) {
	if j.requeue {
		j.Requeue(0)
		return true, 0
	}
	if j.dead != nil {
		return s.bury(j)
	}
	j.attempts++
	err := s.attempt(j)
	if s.handlerContext.Err() != nil {
		return false, 0 // past the deadline, the message belongs to the next consumer
	}
	if err == nil {
		j.Acknowledge()
		return true, 0
	}
	if errors.Is(err, ErrDiscard) {
		j.Discard()
		return true, 0
	}
	if intent, ok := errors.AsType[*requeueError](err); ok {
		return s.requeue(j, intent.delay)
	}

	j.failures++
	_, hopeless := errors.AsType[*deadLetterError](err)
	if s.deadLetters != nil && (hopeless || j.failures >= s.retry.Attempts) {
		j.dead, j.failures = err, 0
		return s.bury(j)
	}
	if j.failures&(j.failures-1) == 0 { // ever more rarely
		s.logger.Warn("a handler failed; trying again", "id", j.ID, "attempt", j.attempts, "error", err)
	}
	return false, s.retry.delay(j.failures)
}

func (s *Subscription) attempt(j *job) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
			s.logger.Error("a handler panicked", "id", j.ID, "error", err, "stack", string(debug.Stack()))
		}
	}()
	return s.handle(s.handlerContext, j)
}

// requeue hands a job back if the broker can take it without harm to order. Otherwise it waits here.
func (s *Subscription) requeue(j *job, delay time.Duration) (bool, time.Duration) {
	can := s.broker.generations.state().current.conn.Capabilities()
	if s.spec.Topic.Ordered || !can.Requeue {
		return false, delay
	}
	if can.DelayedRequeue {
		j.Requeue(delay)
		return true, 0
	}
	j.requeue = true
	return false, delay
}
