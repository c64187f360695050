package baton

import (
	"context"
	"errors"
	"time"

	"github.com/baton-go/baton/internal/ledger"
	"github.com/baton-go/baton/internal/subscription"
	"github.com/baton-go/baton/store"
)

// A Step is a saga's or a reactor's handling of one commit.
type Step struct {
	Meta
	commands []ledger.Command
	err      error
}

// Send has a command sent once the handler has returned nil. It is stored first, so it takes
// effect exactly once. Commands to one aggregate keep their order.
func (s *Step) Send(command Command) {
	stored, err := s.node.app.store(command)
	s.commands, s.err = append(s.commands, stored), errors.Join(s.err, Permanent(err))
}

// A Rejection is a step's command that was refused, and why.
type Rejection struct {
	Command Command
	Error   *Error
}

// NewSaga adds a subscription that turns events into commands. It keeps no state: one that needs
// some keeps it in an aggregate. It must say what a rejection does, with [OnRejected],
// [IgnoreRejections] or [ParkOnRejection]. Other options: [Retry], [TimeLimit], [FromBeginning].
func NewSaga(app *App, name string, options ...Option) *Subscription[*Step] {
	s := newStepper(app, name, ledger.Saga, settings{fromEnd: true}, options)
	if s.onRejected == nil && !s.parks {
		app.check(s.culprit(), errors.New("say what a rejected command does, with baton.OnRejected, baton.IgnoreRejections or baton.ParkOnRejection"))
	}
	return s
}

// NewReactor adds a subscription that acts on the outside world, at least once for each event.
// Give [Meta.Key] to whatever it calls, and report the answer with [Step.Send]. A rejection of that
// parks the aggregate, unless an option says otherwise. Options: those of [NewSaga].
func NewReactor(app *App, name string, options ...Option) *Subscription[*Step] {
	return newStepper(app, name, ledger.Reactor, settings{fromEnd: true, timeout: 30 * time.Second}, options)
}

// OnRejected has compensate called for each of a step's commands that is rejected. What it sends
// is stored too; if that is rejected in turn, the aggregate is parked.
func OnRejected(compensate func(*Step, Rejection) error) Option {
	return option("OnRejected", func(s *settings) { s.onRejected, s.parks = compensate, false }, ledger.Saga, ledger.Reactor)
}

// IgnoreRejections has a saga go on as if a rejected command had not been sent.
func IgnoreRejections() Option { return OnRejected(func(*Step, Rejection) error { return nil }) }

// ParkOnRejection has a rejected command park the aggregate whose event caused it, for an operator.
func ParkOnRejection() Option {
	return option("ParkOnRejection", func(s *settings) { s.onRejected, s.parks = nil, true }, ledger.Saga, ledger.Reactor)
}

func newStepper(app *App, name string, kind ledger.Kind, defaults settings, options []Option) *Subscription[*Step] {
	s := newSubscription[*Step](app, name, kind, defaults, options)
	s.define = func(n *Node, d *subscription.Definition) {
		d.Wants = s.wants
		d.Derive = func(ctx context.Context, e *store.Entry) ([]ledger.Command, error) {
			step := &Step{Meta: n.meta(ctx, name, e)}
			err := s.handle(step, &step.Meta, e)
			return step.commands, errors.Join(err, step.err)
		}
		if s.onRejected == nil {
			return
		}
		d.Compensate = func(ctx context.Context, e *store.Entry, c *ledger.Command, why *Error) ([]ledger.Command, error) {
			step := &Step{Meta: n.meta(ctx, name, e)}
			err := s.onRejected(step, Rejection{commandOf(c), why})
			return step.commands, errors.Join(err, step.err)
		}
	}
	return s
}
