package baton

import (
	"errors"
	"reflect"

	"github.com/baton-go/baton/broker"
	"github.com/baton-go/baton/internal/codec"
	"github.com/baton-go/baton/internal/ledger"
	"github.com/baton-go/baton/internal/schema"
	"github.com/baton-go/baton/internal/topic"
)

// A Publisher sends chosen events from the log to the service's events topic, as CloudEvents: at
// least once, and in order for each aggregate. A repeat has the same id. While the broker is down
// the events wait in the log, and commands go on.
type Publisher struct{ of *Subscription[*Meta] }

// NewPublisher adds a publisher to an app. A wait for handled(name) ends with the broker's confirm.
// Options: [FromBeginning], [Retry].
func NewPublisher(app *App, name string, options ...Option) *Publisher {
	// One event of an aggregate is under way at a time, or a later one could pass one that failed.
	return &Publisher{entryByEntry(newSubscription[*Meta](app, name, ledger.Publisher, settings{fromEnd: true}, options))}
}

// Name is the publisher's stored name, which handled(...) in a plan refers to.
func (p *Publisher) Name() string { return p.of.name }

// Publish has each event of type E published under a name, with what public makes of it as its
// data. That is a contract with other services, which the stored event need not be.
func Publish[E, P any](p *Publisher, name string, public func(*Meta, E) P) {
	s := p.of
	s.app.check(s.culprit(), checkName(name), schema.CheckStorable(reflect.TypeFor[P]()))
	if public == nil {
		s.app.check(s.culprit(), errors.New("the function given to Publish is nil"))
	}
	On(s, func(m *Meta, e E) error {
		data, err := codec.Marshal(public(m, e))
		if err != nil {
			return Permanent(err)
		}
		err = m.node.bus.Publish(m.ctx, &topic.Event{
			ID: m.Key(), Ref: m.Ref, Name: name, Version: m.Version, Index: m.Index, Time: m.Time,
			Correlation: m.CorrelationID, Trace: m.Trace, Data: data,
		})
		if errors.Is(err, broker.ErrInvalid) {
			return Permanent(err)
		}
		return Temporary(err)
	})
}
