package baton

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/ledger"
	"github.com/baton-go/baton/internal/subscription"
	"github.com/baton-go/baton/internal/wait"
	"github.com/baton-go/baton/store"
)

// A Subscription follows the log, and calls its handlers with a C and each event that they take:
// in order for one aggregate, and for different aggregates at once. A handler that keeps failing
// has its aggregate parked, until an operator or a later retry frees it.
type Subscription[C any] struct {
	*subscriptionType
	handlers map[reflect.Type]func(C, *eventType, *store.Event) error
	prelude  func(C) // if set, precedes each call of a handler
}

// A Subscriber is a [Subscription] or a [View].
type Subscriber[C any] interface {
	subscription() *Subscription[C]
}

func (s *Subscription[C]) subscription() *Subscription[C] { return s }

// Name is the subscription's stored name, which handled(...) in a plan refers to.
func (s *Subscription[C]) Name() string { return s.name }

type subscriptionType struct {
	settings
	app        *App
	name       string
	kind       ledger.Kind
	takes      []reflect.Type
	only       *aggregateType // a view's
	aggregates []string       // set by resolve
	document   *documentType  // a view's
	// define adds what is particular to the kind, for one node.
	define func(*Node, *subscription.Definition)
}

func newSubscription[C any](app *App, name string, kind ledger.Kind, defaults settings, options []Option) *Subscription[C] {
	t := &subscriptionType{settings: defaults, app: app, name: name, kind: kind}
	t.retry = subscription.Retry{Attempts: 5, First: 100 * time.Millisecond, Most: 5 * time.Second}
	app.check(t.culprit(), t.apply(kind, options), app.subscriptions.add(t, name))
	if strings.EqualFold(name, wait.Snapshot) {
		app.check(t.culprit(), errors.New("that is the name of a built-in subscription"))
	}
	if t.retry.Attempts < 1 || t.retry.First <= 0 || t.retry.Most < t.retry.First || t.timeout < 0 {
		app.check(t.culprit(), errors.New("its retries and time limit must be positive, and the longest pause no shorter than the first"))
	}
	return &Subscription[C]{subscriptionType: t, handlers: map[reflect.Type]func(C, *eventType, *store.Event) error{}}
}

func (t *subscriptionType) culprit() string { return fmt.Sprintf("%s %q", t.kind, t.name) }

// On gives a subscription its handler for the events of type E.
func On[C, E any](subscriber Subscriber[C], handler func(C, E) error) {
	s, goType := subscriber.subscription(), reflect.TypeFor[E]()
	if s.handlers[goType] != nil {
		s.app.check(s.culprit(), fmt.Errorf("it has two handlers for %s", goType))
	}
	s.takes = append(s.takes, goType)
	s.handlers[goType] = func(c C, t *eventType, stored *store.Event) error {
		event, err := decodeEvent[E](t, stored)
		if err != nil {
			return err
		}
		return handler(c, event)
	}
}

// resolve finds the aggregates whose events the handlers take.
func (t *subscriptionType) resolve() (err error) {
	if len(t.takes) == 0 {
		return errors.New("it has no handlers; add one with baton.On")
	}
	for _, goType := range t.takes {
		found := false
		for _, a := range t.app.aggregates.all {
			if a.emitted[goType] == nil || t.only != nil && t.only != a {
				continue
			}
			if found = true; !slices.Contains(t.aggregates, a.name) {
				t.aggregates = append(t.aggregates, a.name)
			}
		}
		if !found {
			err = errors.Join(err, fmt.Errorf("it handles %s, which is not an event of any aggregate that it can follow", goType))
		}
	}
	return err
}

func (t *subscriptionType) definition(n *Node) *subscription.Definition {
	d := &subscription.Definition{
		Name: t.name, Kind: t.kind, Version: t.version, Aggregates: t.aggregates,
		FromEnd: t.fromEnd, Retry: t.retry, Timeout: t.timeout,
	}
	t.define(n, d)
	return d
}

// wants is also true of an event that this build does not know, so that it is held and not dropped.
func (s *Subscription[C]) wants(e *store.Entry) bool {
	a := s.app.aggregates.byName[e.Stream.Aggregate()]
	for i := range e.Events {
		if t, err := a.findEvent(&e.Events[i]); err != nil || s.handlers[t.goType] != nil {
			return true
		}
	}
	return false
}

// handle gives an entry's events to their handlers, and keeps meta's Index at the current one.
func (s *Subscription[C]) handle(c C, meta *Meta, e *store.Entry) error {
	a := s.app.aggregates.byName[meta.Ref.Aggregate]
	for i := range e.Events {
		if _, err := a.findEvent(&e.Events[i]); err != nil {
			return err // before any handler has acted on part of the entry
		}
	}
	for i := range e.Events {
		t := a.events.byName[e.Events[i].Name]
		if handler := s.handlers[t.goType]; handler != nil {
			if meta.Index = i; s.prelude != nil {
				s.prelude(c)
			}
			if err := handler(c, t, &e.Events[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// Meta is what a handler knows about an event, besides its values.
type Meta struct {
	Ref     Ref
	Version uint64 // the aggregate's, after the commit
	Index   int    // of the event in its commit
	Time    time.Time

	Principal Principal // who sent the command that began the chain
	RequestID string
	CommandID ID
	// CorrelationID is the CommandID of the command that began the chain.
	CorrelationID ID
	Trace         string // a W3C traceparent, if the caller gave one

	ctx          context.Context
	node         *Node
	subscription string
}

func (n *Node) meta(ctx context.Context, subscription string, e *store.Entry) Meta {
	ref := core.RefOf(n.app.context, e.Stream)
	return Meta{
		Ref: ref, Version: e.Version, Time: e.Time, Principal: Principal{Subject: e.Subject, Tenant: ref.Tenant, Roles: e.Roles},
		RequestID: e.RequestID, CommandID: e.ID, CorrelationID: core.CorrelationOf(e), Trace: e.Trace,
		ctx: ctx, node: n, subscription: subscription,
	}
}

// Context ends at the handler's [TimeLimit], or when the node gives up the aggregate.
func (m *Meta) Context() context.Context { return m.ctx }

// Key is an idempotency key: the same whenever this subscription handles this event, and
// different for any other, in any service.
func (m *Meta) Key() string {
	return core.DeriveID(m.CommandID, m.subscription+"#key", m.Index).String()
}

// Permanent marks a handler's error as one that no retry can cure. The aggregate is parked at
// once, and waits for an operator.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &subscription.Permanent{Err: err}
}

// Temporary marks a handler's error as not the event's fault, such as a database that is down.
// It is retried for as long as it lasts, and parks nothing.
func Temporary(err error) error {
	if err == nil {
		return nil
	}
	return &subscription.Hold{Err: err}
}

var handling = []definitionKind{ledger.View, ledger.Projection, ledger.Saga, ledger.Reactor, ledger.Publisher}

// Retry says how often a subscription calls a failing handler before it parks the aggregate, and
// how long it pauses in between: first, doubling up to longest. The default is 5, 100 ms and 5 s.
func Retry(attempts int, first, longest time.Duration) Option {
	return option("Retry", func(s *settings) { s.retry = subscription.Retry{Attempts: attempts, First: first, Most: longest} }, handling...)
}

// TimeLimit ends the context of a projection's, a saga's or a reactor's handler. The default is
// 30 s for a reactor, and none for the others.
func TimeLimit(d time.Duration) Option {
	return option("TimeLimit", func(s *settings) { s.timeout = d }, ledger.Projection, ledger.Saga, ledger.Reactor)
}

// FromBeginning has a new saga, reactor or publisher act on the events already in the log.
// By default it starts with those committed after its first deployment.
func FromBeginning() Option {
	return option("FromBeginning", func(s *settings) { s.fromEnd = false }, ledger.Saga, ledger.Reactor, ledger.Publisher)
}
