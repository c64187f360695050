package batontest

import (
	"errors"
	"slices"
	"testing"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/ledger"
	"github.com/baton-go/baton/internal/subscription"
	"github.com/baton-go/baton/store"
)

// A SagaTest shows a saga a commit or a rejection, and checks the commands that it sends.
// They are not carried out.
type SagaTest struct {
	stage *stage
	saga  *subscription.Definition

	entry *store.Entry
	step  []ledger.Command // what the handlers sent for the entry
	sent  []ledger.Command // for the last When or WhenRejected
	err   error            // of that call, until a Then has looked at it
}

// Saga begins a test of the app's saga or reactor with a name.
func Saga(t testing.TB, app *baton.App, name string) *SagaTest {
	t.Helper()
	stage := openStage(t, app)
	i := slices.IndexFunc(stage.Subscriptions, func(d *subscription.Definition) bool { return d.Name == name && d.Derive != nil })
	if i < 0 {
		t.Fatalf("%s has no saga or reactor named %q", app.Context(), name)
	}
	s := &SagaTest{stage: stage, saga: stage.Subscriptions[i]}
	t.Cleanup(func() {
		if t.Helper(); s.err != nil && !t.Failed() {
			t.Errorf("%s failed, and no ThenFails expected it: %s", name, explain(s.err))
		}
	})
	return s
}

// Given adds events to the past of the aggregate that the next When names. The saga is not shown
// them, but [baton.Aggregate.StateAt] has them.
func (s *SagaTest) Given(events ...any) *SagaTest {
	s.stage.given = append(s.stage.given, events...)
	return s
}

// As has the events be the outcome of a principal's commands.
func (s *SagaTest) As(p baton.Principal) *SagaTest {
	s.stage.principal = p
	return s
}

// When commits events to an aggregate, together, and has the saga handle them.
func (s *SagaTest) When(ref baton.Ref, events ...any) *SagaTest {
	t := s.stage.t
	t.Helper()
	s.succeeded()
	s.stage.flush(ref)
	s.entry, s.sent = s.stage.commit(ref, events...), nil
	if slices.Contains(s.saga.Aggregates, ref.Aggregate) {
		s.sent, s.err = s.saga.Derive(t.Context(), s.entry)
	}
	s.step = s.sent
	return s
}

// WhenRejected tells the saga that a command which it sent for the last When was rejected.
// Why is an error from [baton.Reject], or one of the runtime's, such as [baton.ErrNotFound].
func (s *SagaTest) WhenRejected(command baton.Command, why error) *SagaTest {
	t := s.stage.t
	t.Helper()
	s.succeeded()
	rejection, ok := errors.AsType[*baton.Error](why)
	if !ok || rejection.Status() != core.Rejected {
		t.Fatalf("%v is not a rejection, so the runtime would send the command again", why)
	}
	shown := s.stage.showCommands(command)
	i := slices.IndexFunc(s.step, func(c ledger.Command) bool { return s.show(c) == shown })
	switch {
	case i < 0:
		compare(t, "the command to reject, which the saga did not send", s.show(s.step...), shown)
	case s.saga.Compensate == nil:
		s.sent, s.err = nil, baton.ErrParked.Withf("a rejection parks the aggregate")
	default:
		s.sent, s.err = s.saga.Compensate(t.Context(), s.entry, &s.step[i], rejection)
	}
	return s
}

// Then expects the saga to have sent exactly these commands, in order.
func (s *SagaTest) Then(commands ...baton.Command) *SagaTest {
	t := s.stage.t
	t.Helper()
	if s.succeeded(); s.entry == nil {
		t.Fatal("call When before any Then")
	}
	compare(t, "the commands", s.show(s.sent...), s.stage.showCommands(commands...))
	return s
}

// ThenFails expects the saga's handler to have returned an error that [errors.Is] want.
// For a rejection that parks the aggregate, that is [baton.ErrParked].
func (s *SagaTest) ThenFails(want error) *SagaTest {
	t := s.stage.t
	t.Helper()
	if s.err == nil || !errors.Is(s.err, want) {
		t.Fatalf("%s did not fail as expected\nwant: %v\n got: %v", s.saga.Name, want, s.err)
	}
	s.sent, s.err = nil, nil
	return s
}

func (s *SagaTest) succeeded() {
	if s.stage.t.Helper(); s.err != nil {
		s.stage.t.Fatalf("%s failed: %s", s.saga.Name, explain(s.err))
	}
}

func (s *SagaTest) show(sent ...ledger.Command) (text string) {
	s.stage.t.Helper()
	for _, c := range sent {
		text += s.stage.showCommands(baton.Command{Context: c.Context, Aggregate: c.Aggregate, ID: c.ID, Name: c.Name, Body: []byte(c.Body)})
	}
	return text
}
