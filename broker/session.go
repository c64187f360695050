package broker

import (
	"context"
	"errors"
	"time"

	"github.com/baton-go/baton/broker/driver"
	"github.com/baton-go/baton/broker/internal/within"
)

var rejoin = Retry{Delay: 50 * time.Millisecond, MaxDelay: 2 * time.Second}

// A session is a subscription's consumer on one generation. It is that consumer's sink.
type session struct {
	dispatcher *dispatcher
	lease      *lease
	consumer   driver.Consumer
	failed     chan error
	void       bool // it has ended; guarded by the dispatcher's lock
}

func (s *session) Deliver(batch []driver.Delivery) { s.dispatcher.add(batch, &s.void) }

func (s *session) Revoke(ctx context.Context, scope driver.Scope) {
	s.dispatcher.revoke(scope, &s.void, false)
	_ = s.dispatcher.drain(ctx, scope)
}

func (s *session) Fail(err error) {
	select {
	case s.failed <- err:
	default:
	}
}

// end drops the deliveries that no handler has, and takes no more.
func (s *session) end() { s.dispatcher.revoke(driver.All(), &s.void, true) }

// supervise keeps the subscription on a working consumer of the current generation. When ctx ends
// it leaves the session as it is, for the shutdown to finish. It reports its first try on joined.
func (s *Subscription) supervise(ctx context.Context, joined chan<- error) {
	defer close(s.unsupervised)
	for failures := 0; ; {
		began := time.Now()
		current, err := s.join(ctx)
		if joined != nil {
			joined <- err
			joined = nil
		}
		if err == nil {
			err = s.attend(ctx, current)
		}
		if ctx.Err() != nil || errors.Is(err, ErrClosed) {
			return
		}
		if err == nil || current != nil && time.Since(began) > rejoin.MaxDelay {
			failures = 0
		}
		if err != nil {
			s.setDown(err)
			if failures++; !within.Sleep(ctx, rejoin.delay(failures)) {
				return
			}
		}
	}
}

func (s *Subscription) join(ctx context.Context) (*session, error) {
	if await(ctx, s.source.ready) != nil {
		return nil, ErrClosed
	}
	lease, err := s.broker.generations.acquire(ctx, canConsume)
	if err != nil {
		return nil, ErrClosed
	}
	ctx, cancel := until(ctx, lease.life)
	defer cancel()
	ctx, cancel = context.WithTimeout(ctx, setUpTimeout)
	defer cancel()

	joined := &session{dispatcher: s.dispatcher, lease: lease, failed: make(chan error, 1)}
	if joined.consumer, err = lease.conn.Consume(ctx, s.spec, joined); err != nil {
		joined.end()
		lease.release()
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for shard := range s.spec.Topic.Shards {
		if s.dispatcher.isPaused(shard) {
			joined.consumer.Pause(driver.Shard(shard))
		}
	}
	s.session, s.down = joined, nil
	return joined, nil
}

// attend waits until a session fails or its generation retires, and then hands its shards back.
// The old consumer has left before the next one joins, which is what keeps order in a rotation.
func (s *Subscription) attend(ctx context.Context, current *session) (failure error) {
	life := current.lease.life
	select {
	case <-ctx.Done():
		return nil
	case failure = <-current.failed:
		s.setDown(failure)
	case <-life.Done():
		failure = errors.New("the connection was lost")
	case <-current.lease.retired:
	}
	current.end()
	current.consumer.Pause(driver.All())

	draining, cancel := until(ctx, life)
	defer cancel()
	draining, cancel = context.WithTimeout(draining, s.broker.config.DrainTimeout)
	defer cancel()
	_ = s.dispatcher.drain(draining, driver.All())

	flushing, cancel := until(ctx, life)
	defer cancel()
	flushing, cancel = context.WithTimeout(flushing, closeTimeout)
	defer cancel()
	err := current.consumer.Flush(flushing)
	if ctx.Err() != nil {
		return nil
	}
	if err != nil && failure == nil {
		s.logger.Warn("settlements were lost in a rotation; their messages will come again", "error", err)
	}
	closing, cancel := context.WithTimeout(life, closeTimeout)
	defer cancel()
	_ = s.leave(closing)
	return failure
}

// leave closes the consumer, if there is one.
func (s *Subscription) leave(ctx context.Context) error {
	s.mu.Lock()
	current := s.session
	s.session = nil
	s.mu.Unlock()
	if current == nil {
		return nil
	}
	defer current.lease.release()
	current.end()
	return current.consumer.Close(ctx)
}

func (s *Subscription) currentSession() *session {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.session
}

func (s *Subscription) setDown(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.down == nil || errors.Is(s.down, errNotConnected) {
		s.logger.Warn("the subscription is down; joining again", "error", err)
	}
	s.down = err
}
