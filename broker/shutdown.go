package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/baton-go/baton/broker/driver"
	"github.com/baton-go/baton/broker/internal/within"
)

// A Phase is a step of a shutdown.
type Phase int

// The phases, in the order in which they run.
const (
	StopPublishAdmission Phase = iota + 1
	StopNewHandlers
	PauseConsumers
	DrainHandlers
	FlushSettlements
	AwaitConfirms
	ReleaseOutboxLeases
	CloseConnections
)

var phaseNames = map[Phase]string{
	StopPublishAdmission: "stop publish admission",
	StopNewHandlers:      "stop new handlers",
	PauseConsumers:       "pause consumers",
	DrainHandlers:        "drain handlers",
	FlushSettlements:     "flush settlements",
	AwaitConfirms:        "await confirms",
	ReleaseOutboxLeases:  "release outbox leases",
	CloseConnections:     "close connections",
}

func (p Phase) String() string { return phaseNames[p] }

type step struct {
	phase Phase
	run   func(*shutdown, context.Context) error
}

var shutdownSteps = []step{
	{StopPublishAdmission, (*shutdown).stopPublishAdmission},
	{StopNewHandlers, (*shutdown).stopNewHandlers},
	{PauseConsumers, (*shutdown).pauseConsumers},
	{DrainHandlers, (*shutdown).drainHandlers},
	{FlushSettlements, (*shutdown).flushSettlements},
	{AwaitConfirms, (*shutdown).awaitConfirms},
	{ReleaseOutboxLeases, (*shutdown).releaseOutboxLeases},
	{CloseConnections, (*shutdown).closeConnections},
}

// A ShutdownError says where a shutdown first fell short, and what it left undone.
type ShutdownError struct {
	Phase Phase
	Err   error // context.DeadlineExceeded if the deadline struck

	Handlers  int // were still running; their messages will come again
	Unflushed int // subscriptions whose last settlements may not have reached the broker
	Publishes int // had no result, and so ended as failed or unknown
	Leases    int // outbox leases that were not released
}

func (e *ShutdownError) Error() string {
	return fmt.Sprintf("broker: shutdown fell short at %q: %v (left: %d handlers, %d unflushed subscriptions, %d publishes, %d outbox leases)",
		e.Phase, e.Err, e.Handlers, e.Unflushed, e.Publishes, e.Leases)
}

func (e *ShutdownError) Unwrap() error { return e.Err }

// Shutdown runs the eight phases, and returns nil or a [*ShutdownError] by the context's deadline,
// or within [Config.DrainTimeout] if it has none. The last fifth of that time, 2 s at most, is kept
// for the phases after DrainHandlers, so that one stuck handler does not undo the others' work.
//
// Pass a live context, not the one that a signal has just cancelled. Later calls wait for the
// first, and return its result.
func (b *Broker) Shutdown(ctx context.Context) error { return b.shutDown(ctx, shutdownSteps) }

func (b *Broker) shutDown(ctx context.Context, steps []step) error {
	b.shutdownOnce.Do(func() {
		b.mu.Lock()
		b.stopping = true
		s := &shutdown{broker: b, subscriptions: slices.Clone(b.subscriptions)}
		b.mu.Unlock()
		b.shutdownErr = s.run(ctx, steps)
	})
	return b.shutdownErr
}

type outboxLease struct{ release func(context.Context) error }

// HoldOutboxLease registers a claim that lets this process alone publish part of an outbox.
// Shutdown calls release once every publish has its result, so that the next holder's messages
// cannot overtake this one's. Call forget if the claim ends sooner.
func (b *Broker) HoldOutboxLease(release func(ctx context.Context) error) (forget func()) {
	held := &outboxLease{release}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.outboxLeases = append(b.outboxLeases, held)
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.outboxLeases = slices.DeleteFunc(b.outboxLeases, func(other *outboxLease) bool { return other == held })
	}
}

// A shutdown is the one coordinator: drivers do as it says, in the order that it says.
type shutdown struct {
	broker        *Broker
	subscriptions []*Subscription
	report        ShutdownError
}

func (s *shutdown) run(ctx context.Context, steps []step) error {
	ctx, cancel := withDefaultTimeout(ctx, s.broker.config.DrainTimeout)
	defer cancel()
	deadline, _ := ctx.Deadline()
	slice := min(time.Until(deadline)/5, 2*time.Second) / 4

	for _, step := range steps {
		later := CloseConnections - max(step.phase, DrainHandlers)
		ctx, cancel := context.WithDeadline(ctx, deadline.Add(-time.Duration(later)*slice))
		err := step.run(s, ctx)
		cancel()
		if err != nil && s.report.Err == nil {
			s.report.Phase, s.report.Err = step.phase, err
		}
	}
	if s.report.Err == nil {
		return nil
	}
	return &s.report
}

func (s *shutdown) stopPublishAdmission(context.Context) error {
	s.broker.publisher.stopAdmission()
	return nil
}

func (s *shutdown) stopNewHandlers(context.Context) error {
	for _, sub := range s.subscriptions {
		sub.dispatcher.halt()
		sub.stopSupervising()
	}
	return nil
}

func (s *shutdown) pauseConsumers(ctx context.Context) (err error) {
	for _, sub := range s.subscriptions {
		if late := await(ctx, sub.unsupervised); late != nil {
			err = late
		}
		sub.Pause(driver.All())
	}
	return err
}

func (s *shutdown) drainHandlers(ctx context.Context) (err error) {
	for _, sub := range s.subscriptions {
		if late := sub.dispatcher.drain(ctx, driver.All()); late != nil {
			running, _ := sub.dispatcher.load()
			s.report.Handlers += running
			err = late
		}
		sub.abandonHandlers()
	}
	return err
}

func (s *shutdown) flushSettlements(ctx context.Context) (err error) {
	s.report.Unflushed, err = countFailures(ctx, s.subscriptions, func(sub *Subscription) error {
		if current := sub.currentSession(); current != nil {
			return current.consumer.Flush(ctx)
		}
		return nil
	})
	return err
}

func (s *shutdown) awaitConfirms(ctx context.Context) error {
	p := s.broker.publisher
	err := p.open.wait(ctx)
	s.report.Publishes = p.open.len()
	p.close()
	return err
}

func (s *shutdown) releaseOutboxLeases(ctx context.Context) (err error) {
	s.broker.mu.Lock()
	held := slices.Clone(s.broker.outboxLeases)
	s.broker.mu.Unlock()
	s.report.Leases, err = countFailures(ctx, held, func(l *outboxLease) error { return l.release(ctx) })
	return err
}

func (s *shutdown) closeConsumers(ctx context.Context) error {
	return within.Each(ctx, s.subscriptions, func(sub *Subscription) error {
		<-sub.unsupervised
		return sub.leave(ctx)
	})
}

func (s *shutdown) closeConnections(ctx context.Context) error {
	b := s.broker
	b.stopUpkeep()
	return errors.Join(s.closeConsumers(ctx), b.generations.close(ctx), await(ctx, b.upkeepDone))
}

// countFailures is within.Each, and also counts the items that failed or ran out of time.
func countFailures[T any](ctx context.Context, items []T, do func(T) error) (int, error) {
	var succeeded atomic.Int64
	err := within.Each(ctx, items, func(item T) error {
		err := do(item)
		if err == nil {
			succeeded.Add(1)
		}
		return err
	})
	return len(items) - int(succeeded.Load()), err
}
