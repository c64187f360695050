package messaging

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/internal/pgtest"
)

func envelope(n int, from, id, command string) string {
	return fmt.Sprintf(`{"format":1,"id":"%032x","from":%q,"ref":{"context":"a","aggregate":"list","id":%q},"command":%q,"body":{"number":%d}}`,
		n, from, id, command, n)
}

func TestUnreadableMessagesAreKeptAndHoldUpNothing(t *testing.T) {
	url := memBroker()
	a, topic := newService("a", "b").open(t, baton.Config{Broker: url}), newTap(t, url, "baton.a.commands")
	bad := map[string]string{
		"not valid JSON":           "\x00\xffhello",
		"needs a format and an id": `{}`,
		"format must be":           `{"format":"one"}`,
		"no node of this store":    envelope(1, "a", "x", "private"),
		"control character":        strings.Replace(envelope(2, "b", "x", "add"), `"x"`, `"x\u0000"`, 1),
	}
	for _, body := range bad {
		topic.write("a.list/x", body)
	}
	topic.write("a.list/x", " \r\n"+strings.Replace(envelope(3, "B", "x", "ADD"), "list", "List", 1))
	a.gets("x", 3)

	a.stop()
	a = newService("a", "b").open(t, a.config)
	parked := a.parks(len(bad))
	for cause := range bad {
		if !slices.ContainsFunc(parked, func(p baton.Parked) bool { return p.Subscription == baton.Intake && strings.Contains(p.Error, cause) }) {
			t.Errorf("nothing is parked for %q: %+v", cause, parked)
		}
	}
	must(t, a.Retry(t.Context(), baton.Intake, parked[0].Ref))
	eventually(t, "the retry has failed", func() bool { return a.parks(len(bad))[0].Retries == 1 })
	for _, p := range parked {
		must(t, a.Skip(t.Context(), baton.Intake, p.Ref, p.RequestID))
	}
	a.parks(0)
	if err := a.Retry(t.Context(), baton.Intake, parked[0].Ref); !errors.Is(err, baton.ErrNotFound) {
		t.Fatalf("retrying what is gone: %v", err)
	}
	a.has("x", 3)
}

// G11, F19: a command that this build lacks is kept and reported, with its aggregate's later ones
// behind it, until a build that has it runs.
func TestAnUnknownCommandWaitsForABuildThatHasIt(t *testing.T) {
	t.Run("on a folder", func(t *testing.T) { testAnUnknownCommandWaits(t, t.TempDir()) })
	t.Run("in a cluster", func(t *testing.T) { testAnUnknownCommandWaits(t, pgtest.URL(t)) })
}

func testAnUnknownCommandWaits(t *testing.T, store string) {
	url := memBroker()
	a, topic := newService("a", "b").open(t, baton.Config{Store: store, Broker: url}), newTap(t, url, "baton.a.commands")
	topic.write("a.list/x", envelope(1, "b", "x", "novel"))
	topic.write("a.list/x", envelope(2, "b", "x", "add"))
	topic.write("a.list/x", envelope(3, "b", "y", "add")) // the key puts it after those
	a.gets("y", 3)
	if p := a.parks(1)[0]; p.Ref.ID != "x" || !strings.Contains(p.Error, `"novel"`) || p.Next.IsZero() {
		t.Fatalf("parked: %+v", p)
	}
	a.has("x")

	a.stop()
	a = newService("a", "b", func(s *service) {
		baton.DefineCommand(s.lists, "novel", add, baton.MayCreate(), baton.ExposeTo("b"))
	}).open(t, a.config)
	a.gets("x", 1, 2)
	a.parks(0)
}

func TestAFailingCommandIsParkedWithItsSuccessors(t *testing.T) {
	a := newService("a", "b").open(t, routed(memBroker()))
	a.broken.Store(true)
	for _, id := range []string{"fixed", "skipped"} {
		failed := a.send(a.fragile.To(id, Add{1}), "committed", baton.ErrFailed, baton.RequestID("first"))
		behind := a.send(a.add.To(id, Add{2}), "committed", baton.ErrParked)
		if failed.Committed != baton.CommittedUnknown || behind.Committed != baton.CommittedUnknown {
			t.Fatalf("commands that may yet run say committed: %s and %s", failed.Committed, behind.Committed)
		}
	}
	a.send(a.add.To("other", Add{3}), "committed", nil)
	a.parks(2)

	must(t, a.Skip(t.Context(), baton.Intake, a.lists.Ref("skipped"), "first"))
	a.gets("skipped", 2)
	a.broken.Store(false)
	must(t, a.Retry(t.Context(), baton.Intake, a.lists.Ref("fixed")))
	a.gets("fixed", 1, 2)
	a.parks(0)
	a.send(a.fragile.To("skipped", Add{1}), "committed", baton.ErrRequestIDReused, baton.RequestID("first"))
	if _, err := a.Follow(t.Context(), a.lists.Ref("skipped"), "first"); !errors.Is(err, baton.ErrCommandSkipped) {
		t.Fatalf("following a skipped command: %v", err)
	}
}

// What an early command waits for may be behind it on the topic.
func TestAnEarlyCommandLetsOthersPass(t *testing.T) {
	a := newService("a", "b").open(t, routed(memBroker()))
	a.send(a.follow.To("x", Add{2}), "committed", baton.NotYet("list.early"))
	a.send(a.add.To("x", Add{1}), "committed", nil)
	a.gets("x", 1, 2)
	a.parks(0)
}

func TestASkipTakesOnlyTheMessageThatItNames(t *testing.T) {
	a := newService("a", "b").open(t, routed(memBroker()))
	for _, id := range []string{"older", "newer"} {
		a.send(a.follow.To("x", Add{2}), "committed", baton.NotYet("list.early"), baton.RequestID(id))
	}
	a.parks(2)
	if err := a.Skip(t.Context(), baton.Intake, a.lists.Ref("x"), "other"); !errors.Is(err, baton.ErrVersionMismatch) {
		t.Fatalf("skipping a request that is not parked: %v", err)
	}
	must(t, a.Skip(t.Context(), baton.Intake, a.lists.Ref("x"), "newer"))
	if left := a.parks(1)[0]; left.RequestID != "older" {
		t.Fatalf("%q is left", left.RequestID)
	}
}

// G6: the sender of a skipped command compensates, so no repeat may run, even if the skip could
// not be put in the log.
func TestASkipHoldsThoughItsAggregateCouldNotBeLoaded(t *testing.T) {
	type piled Add
	var piles *baton.Aggregate[List]
	url := memBroker()
	a, topic := newService("a", "b", func(s *service) {
		piles = baton.NewAggregate[List](s.app, "pile", baton.NoSnapshots())
		baton.DefineEvent(piles, "piled", func(l *List, e piled) {
			if s.broken.Load() {
				panic("broken")
			}
			l.Numbers = append(l.Numbers, e.Number)
		})
		baton.DefineCommand(piles, "add", func(d *baton.Decision, _ List, c Add) error {
			d.Emit(piled(c))
			return nil
		}, baton.MayCreate(), baton.ExposeTo("b"))
	}).open(t, baton.Config{Broker: url}), newTap(t, url, "baton.a.commands")
	write := func(n int) { topic.write("a.pile/x", strings.Replace(envelope(n, "b", "x", "add"), "list", "pile", 1)) }
	through := func(n int) (numbers []int) {
		eventually(t, fmt.Sprint("the pile has ", n), func() bool {
			pile, _ := piles.Get(t.Context(), a.Node, "x")
			numbers = pile.Value.Numbers
			return slices.Contains(numbers, n)
		})
		return numbers
	}
	write(1)
	through(1)
	a.broken.Store(true)
	write(2)
	p := a.parks(1)[0]
	must(t, a.Skip(t.Context(), baton.Intake, p.Ref, p.RequestID))
	a.parks(0)

	a.broken.Store(false)
	write(2)
	write(3)
	if got := through(3); !slices.Equal(got, []int{1, 3}) {
		t.Fatalf("the pile is %v", got)
	}
}
