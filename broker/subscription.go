package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/baton-go/baton/broker/driver"
)

const maxPrefetch = 16_384

// A Group says how to subscribe. Each group gets every message of a topic, and its members share
// the work.
type Group struct {
	// Name follows the rules of a topic's name. A new group starts at the oldest message kept.
	Name string
	// Concurrency is how many handlers may run at once in this member. Zero means 64.
	Concurrency int
	// Prefetch is how many unsettled messages it may hold from each shard. A key that is stuck
	// holds up its shard once that many wait behind it. Zero means 512; the most is 16,384.
	//
	// Bytes are not counted: a member may hold Prefetch × Shards × MaxSize, which is 2 GB with the
	// defaults, and the broker's client may buffer as much again. Lower it for large messages.
	Prefetch int
}

// A Scope is one shard, or all of them.
type Scope = driver.Scope

// AllShards is the scope of a whole topic.
func AllShards() Scope { return driver.All() }

// Shard is the scope of one shard; see [Topic.ShardOf].
func Shard(number int) Scope { return driver.Shard(number) }

// A Subscription is one member of a group. It runs until Stop or the broker's Shutdown, through
// outages and rotations.
type Subscription struct {
	broker      *Broker
	spec        driver.ConsumerSpec
	retry       Retry
	source      *destination
	deadLetters *destination // nil on a topic of dead letters
	handle      func(context.Context, *job) error
	dispatcher  *dispatcher
	logger      *slog.Logger

	handlerContext  context.Context
	abandonHandlers context.CancelFunc
	stopSupervising context.CancelFunc
	unsupervised    chan struct{} // closed when nothing else will change the session

	mu      sync.Mutex
	session *session
	down    error
}

// Subscribe joins a group, and runs handler on its messages: in order for each key, with keys in
// parallel. The context covers only the joining.
func (t *Topic[T]) Subscribe(ctx context.Context, group Group, handler Handler[T]) (*Subscription, error) {
	err := checkName("group", group.Name)
	if group.Concurrency < 0 || group.Prefetch < 0 || group.Prefetch > maxPrefetch {
		err = fmt.Errorf("Group.Concurrency and Group.Prefetch cannot be negative, nor Prefetch above %d", maxPrefetch)
	} else if handler == nil {
		err = errors.New("the handler is nil")
	}
	if err != nil {
		return nil, fmt.Errorf("broker: %w", err)
	}
	b, source := t.broker, t.destination
	s := &Subscription{
		broker:       b,
		spec:         driver.ConsumerSpec{Topic: source.topic(), Group: group.Name, Prefetch: cmp.Or(group.Prefetch, 512)},
		retry:        source.Retry,
		source:       source,
		handle:       handler.decoding(t.codec),
		logger:       b.config.Logger.With("topic", source.Name, "group", group.Name),
		unsupervised: make(chan struct{}),
		down:         errNotConnected,
	}
	s.dispatcher = newDispatcher(s.spec.Topic, cmp.Or(group.Concurrency, 64), s.work)
	if source.DeadLetters != "" {
		s.deadLetters, err = b.addDestination(ctx, source.deadLetters())
	}
	if err == nil {
		err = s.start(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("broker: subscribe to %s: %w", source.Name, err)
	}
	return s, nil
}

func (s *Subscription) start(ctx context.Context) error {
	b := s.broker
	s.handlerContext, s.abandonHandlers = context.WithCancel(context.WithValue(context.Background(), fromHandler{}, b.publisher))
	var supervising context.Context
	supervising, s.stopSupervising = context.WithCancel(context.Background())

	b.mu.Lock()
	if b.stopping {
		b.mu.Unlock()
		return ErrClosed
	}
	b.subscriptions = append(b.subscriptions, s)
	b.mu.Unlock()

	joined := make(chan error, 1)
	go s.supervise(supervising, joined)
	if b.config.Background {
		return nil
	}
	ctx, cancel := withDefaultTimeout(ctx, setUpTimeout)
	defer cancel()
	var err error
	select {
	case err = <-joined:
	case <-ctx.Done():
		err = b.publisher.explain(context.Cause(ctx))
	}
	if err != nil {
		_ = s.Stop(context.WithoutCancel(ctx))
	}
	return err
}

// Pause starts no more handlers in the scope until Resume. This member keeps its shards.
func (s *Subscription) Pause(scope Scope) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dispatcher.setPaused(scope, true)
	if s.session != nil {
		s.session.consumer.Pause(scope)
	}
}

// Resume undoes Pause.
func (s *Subscription) Resume(scope Scope) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dispatcher.setPaused(scope, false)
	if s.session != nil {
		s.session.consumer.Resume(scope)
	}
}

// Stop leaves the group as [Broker.Shutdown] would, and leaves the broker open: running handlers
// finish and are settled, and the other messages go to the group's next member.
func (s *Subscription) Stop(ctx context.Context) error {
	b := s.broker
	stop := &shutdown{broker: b, subscriptions: []*Subscription{s}}
	err := stop.run(ctx, []step{
		{StopNewHandlers, (*shutdown).stopNewHandlers},
		{PauseConsumers, (*shutdown).pauseConsumers},
		{DrainHandlers, (*shutdown).drainHandlers},
		{FlushSettlements, (*shutdown).flushSettlements},
		{CloseConnections, (*shutdown).closeConsumers},
	})
	b.mu.Lock()
	defer b.mu.Unlock()
	b.subscriptions = slices.DeleteFunc(b.subscriptions, func(other *Subscription) bool { return other == s })
	return err
}

func (s *Subscription) trouble() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.down
}
