package batontest

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/internal/codec"
	"github.com/baton-go/baton/store"
)

// An AggregateTest gives an aggregate a past, sends it a command, and checks the outcome.
// When may be called again, to go on from there.
type AggregateTest[S any] struct {
	stage     *stage
	aggregate *baton.Aggregate[S]
	caller    baton.Caller

	result baton.Result
	err    error
	// unchecked says that a command has failed, and that no Then has looked at that yet.
	unchecked bool
}

// Aggregate begins a test of one of an app's aggregates. Commands are validated, guarded and decided
// as on any node, at the time [Epoch], but no subscription runs and no timer fires.
func Aggregate[S any](t testing.TB, app *baton.App, aggregate *baton.Aggregate[S]) *AggregateTest[S] {
	t.Helper()
	s := openStage(t, app)
	a := &AggregateTest[S]{stage: s, aggregate: aggregate, caller: s.node.Caller}
	t.Cleanup(func() {
		if t.Helper(); a.unchecked && !t.Failed() {
			t.Errorf("%s failed, and no ThenRejected expected it: %s", a.result.Command, explain(a.err))
		}
	})
	return a
}

// Given adds events to the past of the aggregate that the next command is for.
func (a *AggregateTest[S]) Given(events ...any) *AggregateTest[S] {
	a.stage.given = append(a.stage.given, events...)
	return a
}

// As has the commands come from outside, sent by a principal, so that [baton.Expose] applies.
func (a *AggregateTest[S]) As(p baton.Principal) *AggregateTest[S] {
	a.stage.principal, a.caller = p, a.stage.node.Outside(p)
	return a
}

// When sends a command.
func (a *AggregateTest[S]) When(command baton.Command, options ...baton.CallOption) *AggregateTest[S] {
	t := a.stage.t
	t.Helper()
	if a.unchecked {
		a.succeeded()
	}
	if command.Aggregate != a.aggregate.Name() {
		t.Fatalf("%s is a command for %s, not for %s", command.Name, command.Aggregate, a.aggregate.Name())
	}
	a.stage.flush(a.aggregate.Ref(command.ID))
	a.result, a.err = a.caller.Execute(t.Context(), command, append([]baton.CallOption{baton.Wait("committed")}, options...)...)
	a.unchecked = a.err != nil
	return a
}

// Then expects the command to have emitted exactly these events; with none, to have changed nothing.
func (a *AggregateTest[S]) Then(events ...any) *AggregateTest[S] {
	t := a.stage.t
	t.Helper()
	a.succeeded()
	compare(t, "the events", showEvents(t, a.emitted()), showEvents(t, a.stage.encode(a.aggregate.Name(), events)))
	return a
}

// ThenRejected expects the command to have been refused with an error that [errors.Is] want.
func (a *AggregateTest[S]) ThenRejected(want error) *AggregateTest[S] {
	t := a.stage.t
	t.Helper()
	a.sent()
	switch a.unchecked = false; {
	case a.err == nil:
		t.Fatalf("%s succeeded, but want it rejected with %v\n%s", a.result.Command, want, showEvents(t, a.emitted()))
	case !errors.Is(a.err, want):
		t.Fatalf("%s was refused for another reason\nwant: %v\n got: %s", a.result.Command, want, explain(a.err))
	}
	return a
}

// ThenResult expects the decision to have given the caller a named value.
func (a *AggregateTest[S]) ThenResult(name string, want any) *AggregateTest[S] {
	t := a.stage.t
	t.Helper()
	a.succeeded()
	var results map[string]codec.Raw
	check(t, codec.Unmarshal([]byte(show(t, a.result.Results)), &results))
	if results[name] == nil {
		t.Fatalf("%s has no result named %q, only %s", a.result.Command, name, show(t, results))
	}
	compare(t, fmt.Sprintf("the result %q", name), show(t, results[name]), show(t, want))
	return a
}

// ThenState expects the aggregate to be in a state.
func (a *AggregateTest[S]) ThenState(want S) *AggregateTest[S] {
	t := a.stage.t
	t.Helper()
	a.sent()
	state, err := a.aggregate.Get(t.Context(), a.stage.node.As(a.stage.principal), a.result.Ref.ID)
	check(t, err)
	compare(t, "the state", show(t, state.Value), show(t, want))
	return a
}

// ThenScheduled expects the aggregate to have a timer that sends a command at a time.
func (a *AggregateTest[S]) ThenScheduled(at time.Time, command baton.Command) *AggregateTest[S] {
	t := a.stage.t
	t.Helper()
	var all string
	want := a.showTimer(at, command)
	for _, timer := range a.timers() {
		if timer == want {
			return a
		}
		all += timer
	}
	compare(t, "the timers", all, want)
	return a
}

// ThenNothingScheduled expects the aggregate to have no timer.
func (a *AggregateTest[S]) ThenNothingScheduled() *AggregateTest[S] {
	a.stage.t.Helper()
	for _, timer := range a.timers() {
		compare(a.stage.t, "the timers", timer, "")
	}
	return a
}

func (a *AggregateTest[S]) timers() (shown []string) {
	t := a.stage.t
	t.Helper()
	a.sent()
	timers, err := a.stage.node.Timers(t.Context(), baton.MaxPage)
	check(t, err)
	for _, timer := range timers {
		if timer.Ref == a.result.Ref {
			shown = append(shown, a.showTimer(timer.At, timer.Command))
		}
	}
	return shown
}

func (a *AggregateTest[S]) showTimer(at time.Time, command baton.Command) string {
	a.stage.t.Helper()
	return "at " + at.UTC().Format(time.RFC3339Nano) + "\n" + a.stage.showCommands(command)
}

func (a *AggregateTest[S]) emitted() []store.Event {
	a.stage.t.Helper()
	if a.result.Duplicate {
		return nil
	}
	return a.stage.entry(a.result.Ref, a.result.RequestID).Events
}

func (a *AggregateTest[S]) sent() {
	if a.stage.t.Helper(); a.result.Status == "" {
		a.stage.t.Fatal("call When before any Then")
	}
}

func (a *AggregateTest[S]) succeeded() {
	a.stage.t.Helper()
	if a.sent(); a.err != nil {
		a.stage.t.Fatalf("%s was refused: %s", a.result.Command, explain(a.err))
	}
}
