package batontest

import (
	"context"
	"crypto/rand"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/internal/core"
)

// A Service is a whole app, running in memory, whose clock stands still until the test moves it.
// It is a [baton.Service], so reads take it as they take a node.
type Service struct {
	*baton.Node
	t   testing.TB
	now atomic.Pointer[time.Time]
}

// Start runs an app until the test ends, with its clock at [Epoch]. It has a store and a broker of its
// own. Adjust may change the node's configuration, but for its clock.
func Start(t testing.TB, app *baton.App, adjust ...func(*baton.Config)) *Service {
	t.Helper()
	s := &Service{t: t}
	s.now.Store(new(Epoch))
	config := inMemory(t, nil)
	config.Broker = "mem://" + rand.Text()
	for _, f := range adjust {
		f(&config)
	}
	config.Now = s.Now
	var err error
	s.Node, err = baton.Open(t.Context(), app, config)
	check(t, err)
	stopAtEnd(t, s.Node)
	s.catchUp()
	return s
}

// Now is the time on the service's clock.
func (s *Service) Now() time.Time { return *s.now.Load() }

// Send commits a command, and returns once nothing is left to do: views show it, sagas have run and
// compensated, and timers that are due have fired. It ends the test if the command is refused or
// any work is parked. To expect either, call Execute and CatchUp.
func (s *Service) Send(command baton.Command, options ...baton.CallOption) baton.Result {
	s.t.Helper()
	before := s.parked()
	result, err := s.Execute(s.t.Context(), command, append([]baton.CallOption{baton.Wait("committed")}, options...)...)
	if err != nil {
		s.t.Fatalf("%s to %s failed: %s", command.Name, result.Ref, explain(err))
	}
	s.catchUp()
	s.refuseParked(before)
	return result
}

// Advance moves the clock forward. It stops at the time of each timer on the way, and of each retry
// of parked work, until all that follows from it is done. It ends the test if more work is parked.
func (s *Service) Advance(d time.Duration) {
	s.t.Helper()
	if d < 0 {
		s.t.Fatalf("the clock cannot advance by %v", d)
	}
	s.catchUp()
	before := s.parked()
	for end := s.Now().Add(d); s.Now().Before(end); s.catchUp() {
		s.now.Store(new(s.nextStop(end)))
	}
	s.refuseParked(before)
}

// nextStop is when something is next to happen, or else end.
func (s *Service) nextStop(end time.Time) time.Time {
	s.t.Helper()
	timers, err := s.Timers(s.t.Context(), 1)
	check(s.t, err)
	stops := []time.Time{end}
	for _, timer := range timers {
		stops = append(stops, timer.Next)
	}
	for _, p := range s.parked() {
		stops = append(stops, p.Next)
	}
	return slices.MinFunc(slices.DeleteFunc(stops, func(at time.Time) bool { return !at.After(s.Now()) }), time.Time.Compare)
}

func (s *Service) catchUp() {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	due := func(p baton.Parked) bool { return !p.Next.IsZero() && !p.Next.After(s.Now()) }
	for slices.ContainsFunc(s.parked(), due) {
		check(s.t, s.CatchUp(ctx)) // it has the node look at its parked work
		if !core.Sleep(ctx, time.Millisecond) {
			s.t.Fatal("parked work that is due was not tried again")
		}
	}
	check(s.t, s.CatchUp(ctx))
}

func (s *Service) parked() []baton.Parked {
	s.t.Helper()
	parked, err := s.Parked(s.t.Context())
	check(s.t, err)
	return parked
}

func (s *Service) refuseParked(before []baton.Parked) {
	s.t.Helper()
	for _, p := range s.parked() {
		if !slices.ContainsFunc(before, func(old baton.Parked) bool { return old.Subscription == p.Subscription && old.Ref == p.Ref }) {
			s.t.Fatalf("%s parked %s at version %d: %s", p.Subscription, p.Ref, p.Version, p.Error)
		}
	}
}

// State returns an aggregate's state, and ends the test if it has none.
func State[S any](s *Service, aggregate *baton.Aggregate[S], id string) S {
	s.t.Helper()
	item, err := aggregate.Get(s.t.Context(), s, id)
	check(s.t, err)
	return item.Value
}

// Document returns a view's document, and ends the test if there is none.
func Document[V any](s *Service, view *baton.View[V], id string) V {
	s.t.Helper()
	item, err := view.Get(s.t.Context(), s, id)
	check(s.t, err)
	return item.Value
}
