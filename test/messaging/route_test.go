package messaging

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/baton-go/baton"
)

func routed(url string) baton.Config { return baton.Config{Broker: url, TopicRoute: []string{"list"}} }

// W36: the command goes to the topic with its wait. W37: accepted is the broker's confirm.
// W38, W39: the intake runs it, and signals the later hops. W41: a saga's command goes direct.
func TestTopicRouteSignalsEveryHop(t *testing.T) {
	url := memBroker()
	topic := newTap(t, url, "baton.a.commands")
	a := newService("a", "b", forwarding).open(t, routed(url))

	const plan = "accepted > committed > handled(forwards) > committed > snapshot"
	hops, results := a.hops(a.forward.To("x", Forward{"y", 1}), plan)
	if want := "a:accepted a:committed a:handled(forwards) a:committed a:handled(snapshot)"; hops != want || !results[0].Durable {
		t.Fatalf("got %s, durable %v; want %s", hops, results[0].Durable, want)
	}
	a.has("y", 1)
	if sent := topic.through("a.list/x", `"route":"forwards>snapshot"`); len(sent) != 1 || sent[0].ID != results[0].CommandID.String() {
		t.Fatalf("the topic has %v", sent)
	}

	r := a.send(a.add.To("y", Add{2}), "", nil)
	if r.Results.String() != `{"length":2}` || r.Version != 2 {
		t.Fatalf("the default wait gave %+v", r)
	}
	if sent := topic.through("a.list/y", r.CommandID.String()); len(sent) != 1 {
		t.Fatalf("the topic has %d commands for the saga's target, want only the caller's", len(sent))
	}
	if r := a.send(a.add.To("y", Add{-1}), "committed", errNegative); r.Committed != baton.CommittedNo {
		t.Fatalf("a rejection says committed: %s", r.Committed)
	}
}

// G2: one request id has one outcome, and a guard's refusal is recorded, as it may be delivered again.
func TestTopicRouteRecordsEachOutcomeOnce(t *testing.T) {
	a := newService("a", "b").open(t, routed(memBroker()))
	a.send(a.append.To("x", Add{9}), "committed", baton.ErrNotFound, baton.RequestID("early"))
	a.send(a.add.To("x", Add{1}), "committed", nil, baton.RequestID("first"))
	a.send(a.append.To("x", Add{9}), "committed", baton.ErrNotFound, baton.RequestID("early"))
	if r := a.send(a.add.To("x", Add{1}), "committed", nil, baton.RequestID("first")); !r.Duplicate {
		t.Fatalf("a repeat is not marked: %+v", r)
	}
	a.send(a.add.To("x", Add{2}), "committed", baton.ErrRequestIDReused, baton.RequestID("first"))
	a.send(a.add.To("x", Add{2}), "committed", baton.ErrVersionMismatch, baton.ExpectVersion(0))

	accepted, err := a.Accept(t.Context(), a.add.To("x", Add{3}))
	if err != nil || !accepted.Durable || accepted.Committed != baton.CommittedUnknown {
		t.Fatalf("accept gave %+v, %v", accepted, err)
	}
	_, err = a.Follow(t.Context(), accepted.Ref, accepted.RequestID, baton.Wait("snapshot"))
	must(t, err)
	a.has("x", 1, 3)
}

// G10: the topic is no way round a policy, for a new command or for another's outcome.
func TestTopicRouteAppliesThePolicy(t *testing.T) {
	a := newService("a", "b").open(t, routed(memBroker()))
	as := func(subject string, c baton.Command, id string, want error) {
		t.Helper()
		if _, err := a.Outside(baton.Principal{Subject: subject}).Execute(t.Context(), c, baton.RequestID(id)); !errors.Is(err, want) {
			t.Fatalf("%s's %s: got %v, want %v", subject, id, err, want)
		}
	}
	as("alice", a.add.To("x", Add{1}), "one", nil)
	as("mallory", a.add.To("x", Add{2}), "two", baton.ErrForbidden)
	as("mallory", a.add.To("x", Add{1}), "one", baton.ErrForbidden)
	as("alice", a.private.To("x", Add{3}), "three", baton.ErrUnhandled)
	a.has("x", 1)
}

// G9: a stop answers every wait that it had admitted, and what was only accepted runs after the
// next start, even if that no longer uses the topic route.
func TestStopLosesNothingOnTheEmbeddedBroker(t *testing.T) {
	running := goleak.IgnoreCurrent()
	a := newService("a", "b", publishing).open(t, routed("embedded"))
	const callers = 16
	var (
		all      sync.WaitGroup
		admitted [callers]int
		begun    = make(chan struct{}, callers)
	)
	for i := range callers {
		all.Go(func() {
			plan := []string{"accepted", "handled(published)"}[i%2]
			for {
				_, err := a.Execute(context.Background(), a.add.To(fmt.Sprint(i), Add{admitted[i] + 1}), baton.Wait(plan))
				if err != nil {
					if !errors.Is(err, baton.ErrClosing) {
						t.Errorf("waiting for %s during the stop: %v", plan, err)
					}
					return
				}
				if admitted[i]++; admitted[i] == 3 {
					begun <- struct{}{}
				}
			}
		})
	}
	for range callers {
		<-begun
	}
	a.stop()
	all.Wait()
	goleak.VerifyNone(t, running)

	a = newService("a", "b", publishing).open(t, baton.Config{Store: a.config.Store, Broker: " Embedded "})
	for i, count := range admitted {
		a.gets(fmt.Sprint(i), upTo(count)...)
	}
}

func TestOpenSaysWhatIsWrongWithTheBroker(t *testing.T) {
	for _, c := range []struct {
		service *service
		config  baton.Config
		want    string
	}{
		{newService("a", "b"), baton.Config{TopicRoute: []string{"list"}}, "the topic route needs a broker"},
		{newService("a", "b"), baton.Config{Broker: memBroker(), TopicRoute: []string{"lost"}}, `"lost", which is not an aggregate`},
		{newService("a", "b", publishing), baton.Config{}, "needs a broker to publish"},
		{newService("a", "b", relaying("b", "add")), baton.Config{}, "needs a broker to reach b"},
		{newService("a", "b", relaying("A", "add")), baton.Config{Broker: memBroker()}, "this service's own"},
		{newService("a", "b"), baton.Config{Broker: "embedded", Store: "postgres://127.0.0.1/none"}, "a cluster's other nodes could not reach it"},
		{newService("a", "b"), baton.Config{Broker: "carrier://user:secret@pigeon"}, "must start with kafka://"},
	} {
		if c.config.Store == "" {
			c.config.Store = t.TempDir()
		}
		_, err := baton.Open(t.Context(), c.service.app, c.config)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

// G7: a command that was refused with "committed: no" does not run when the broker repeats it,
// though the policy now permits it. Its request id stays free.
func TestAForbiddenCommandStaysForbidden(t *testing.T) {
	url := memBroker()
	topic := newTap(t, url, "baton.a.commands")
	var (
		permitted atomic.Bool
		guarded   *baton.CommandType[Add]
	)
	a := newService("a", "b", func(s *service) {
		guarded = baton.DefineCommand(s.lists, "guarded", add, baton.MayCreate(), baton.Expose(func(baton.Principal, List) bool { return permitted.Load() }))
	}).open(t, routed(url))
	bob := a.Outside(baton.Principal{Subject: "bob"})
	r, err := bob.Execute(t.Context(), guarded.To("x", Add{1}), baton.RequestID("one"))
	if !errors.Is(err, baton.ErrForbidden) || r.Committed != baton.CommittedNo || r.RequestID != "one" {
		t.Fatalf("got %+v, %v", r, err)
	}

	permitted.Store(true)
	must(t, topic.Publish(t.Context(), topic.through("a.list/x", `"number":1`)[0]))
	_, err = bob.Execute(t.Context(), guarded.To("x", Add{2}), baton.RequestID("one"))
	must(t, err)
	a.has("x", 2)
}
