package baton_test

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/internal/ledger"
	"github.com/baton-go/baton/internal/view"
	"github.com/baton-go/baton/store"
)

type (
	paidEuros struct{ Euros int }
	paidCents struct{ Cents int }
	purse     struct{ Sum int }
)

// A till is one build of a small service, whose event is an E.
type till[E any] struct {
	app     *baton.App
	purses  *baton.Aggregate[purse]
	sums    *baton.View[purse]
	pay     *baton.CommandType[E]
	fold    hook
	project hook
	derived atomic.Int32
}

type build struct {
	event                    string
	onEvent, onState, onView []baton.Option
}

func newTill[E any](amount func(E) int, b build) *till[E] {
	l := &till[E]{app: baton.NewApp("till")}
	l.purses = baton.NewAggregate[purse](l.app, "purse", b.onState...)
	baton.DefineEvent(l.purses, b.event, func(p *purse, e E) { p.Sum += amount(e) }, b.onEvent...)
	l.pay = baton.DefineCommand(l.purses, "pay", func(d *baton.Decision, _ purse, e E) error { d.Emit(e); return nil }, baton.MayCreate())
	l.sums = baton.NewView[purse](l.purses, "sums", b.onView...)
	baton.On(l.sums, func(d *baton.Doc[purse], e E) error {
		d.Value.Sum += amount(e)
		return l.fold.call(d.Ref.ID, amount(e))
	})
	baton.On(baton.NewProjection(l.app, "report"), func(m *baton.Meta, e E) error { return l.project.call(m.Ref.ID, amount(e)) })
	baton.On(baton.NewSaga(l.app, "audit", baton.IgnoreRejections()), func(*baton.Step, E) error { l.derived.Add(1); return nil })
	return l
}

func euros(e paidEuros) int { return e.Euros }
func cents(e paidCents) int { return e.Cents }

var (
	firstBuild  = build{event: "paid"}
	secondBuild = build{
		event:   "paid-in",
		onEvent: []baton.Option{baton.Formerly("paid"), baton.Revision(2), baton.Upcast(1, func(e paidEuros) paidCents { return paidCents{100 * e.Euros} })},
		onState: []baton.Option{baton.Version(2)}, onView: []baton.Option{baton.Version(2)},
	}
)

func (l *till[E]) sumsOf(t *testing.T, node *baton.Node, id string) (sums [2]int) {
	t.Helper()
	state, err := l.purses.Get(t.Context(), node, id)
	must(t, err)
	document, err := l.sums.Get(t.Context(), node, id)
	must(t, err)
	return [2]int{state.Value.Sum, document.Value.Sum}
}

// F17: loads, lists, rebuilds, history and a parked event's retry all see the upcast event, and the
// stored bytes stay. F18: a snapshot of another state version is not used. F15: no saga runs again.
func TestUpcastingEverywhere(t *testing.T) {
	onBothStores(t, func(t *testing.T, config baton.Config) {
		old := newTill(euros, firstBuild)
		old.project.set(func(string, int) error { return baton.Permanent(errInjected) })
		node := open(t, old.app, config)
		do(t, node, old.pay.To("a", paidEuros{2}), nil)
		catchUp(t, node)
		must(t, node.Stop(t.Context()))

		l, j := newTill(cents, secondBuild), &journal{}
		l.project.set(j.note)
		node = open(t, l.app, config)
		states, _, err := l.purses.List(t.Context(), node, baton.Selection{})
		must(t, err)
		same(t, "listed", states[0].Value.Sum, 200)
		must(t, node.Retry(t.Context(), "report", l.purses.Ref("a")))
		catchUp(t, node)
		do(t, node, l.pay.To("a", paidCents{5}), nil, settled)
		same(t, "state, view, projection and saga calls", []any{l.sumsOf(t, node, "a"), j.of("a"), l.derived.Load()}, []any{[2]int{205, 205}, []int{200, 5}, int32(1)})

		events, err := l.purses.Events(t.Context(), node, "a", 1)
		must(t, err)
		stored, err := baton.StoreOf(node).ReadStream(t.Context(), store.NewStream("purse", "", "a"), 0, 1)
		must(t, err)
		same(t, "read, and stored", fmt.Sprintf("%s %s, %s %s", events[0].Name, events[0].Data, stored[0].Events[0].Name, stored[0].Events[0].Data),
			`paid-in {"Cents":200}, paid {"Euros":2}`)
	})
}

// F18: a damaged snapshot is found unreadable, and the state equals a replay.
func TestDamagedSnapshot(t *testing.T) {
	onBothStores(t, func(t *testing.T, config baton.Config) {
		l := newTill(euros, firstBuild)
		key := view.Key(ledger.SpaceOf("snapshot", 1), store.NewStream("purse", "", "a"))
		for round, damage := range []func([]byte) []byte{
			func(b []byte) []byte { return b[:len(b)-1] },
			func([]byte) []byte { return []byte("junk") },
			func(b []byte) []byte { return []byte(strings.Replace(string(b), `"Sum":`, `"Sum":9`, 1)) },
		} {
			node := open(t, l.app, config)
			do(t, node, l.pay.To("a", paidEuros{1}), nil, settled)
			stored, err := baton.StoreOf(node).Get(t.Context(), key)
			must(t, err)
			if document, err := view.Decode(stored[0]); err != nil || string(document.Value) != fmt.Sprintf(`{"Sum":%d}`, round+1) {
				t.Fatalf("the snapshot was not mended: %s, %v", document.Value, err)
			}
			_, err = baton.StoreOf(node).Swap(t.Context(), key, stored[0], damage(stored[0]))
			must(t, err)
			same(t, "sums", l.sumsOf(t, node, "a"), [2]int{round + 1, round + 1})
			must(t, node.Stop(t.Context()))
		}
	})
}

// A load skips the log only when the snapshot has every version, in this tenure or an earlier one.
func TestAStaleSnapshotIsBroughtUpToDate(t *testing.T) {
	onBothStores(t, func(t *testing.T, config baton.Config) {
		config.Partitions, config.CacheBytes = 1, 1
		l, sum := newLab(), 0
		key := view.Key(ledger.SpaceOf("snapshot", 1), store.NewStream("counter", "", "a"))
		var first []byte
		for range 2 {
			node := open(t, l.app, config)
			for range 20 {
				sum++
				same(t, "version", do(t, node, l.add.To("a", add{N: 1}), nil, settled).Version, uint64(sum))
				stored, err := baton.StoreOf(node).Get(t.Context(), key)
				must(t, err)
				if first == nil {
					first = stored[0]
				}
				_, err = baton.StoreOf(node).Swap(t.Context(), key, stored[0], first)
				must(t, err)
				do(t, node, l.add.To("evicts-a", add{N: 1}), nil, settled)
			}
			must(t, node.Stop(t.Context()))
		}
	})
}

// G11, F19: a build that meets an event that it does not know holds the work, and says so.
// It neither drops nor parks it, and a build that knows the event finishes it.
func TestAnOlderBuildHoldsWhatItDoesNotKnow(t *testing.T) {
	type paidWithTip struct{ Euros, Tip int }
	d := newDisk(t)
	newer := newTill(func(e paidWithTip) int { return e.Euros + e.Tip }, firstBuild)
	entered, _ := newer.project.hold(t, "a")
	node := open(t, newer.app, baton.Config{Store: d.url})
	do(t, node, newer.pay.To("untipped", paidWithTip{Euros: 1}), nil, committed)
	do(t, node, newer.pay.To("a", paidWithTip{2, 1}), nil, committed, baton.RequestID("r"))
	receive(t, entered)

	older, j, config := newTill(euros, firstBuild), &journal{}, baton.Config{Store: d.crash(t).url}
	older.project.set(j.note)
	node = open(t, older.app, config)
	do(t, node, older.pay.To("untipped", paidEuros{1}), nil, settled)
	until(t, "the report of trouble", func() bool { return strings.Contains(status(t, node).Subscriptions[1].Trouble, `the field "Tip"`) })
	same(t, "parked, and projected", []int{len(parked(t, node)), len(j.of("a"))}, []int{0, 0})
	must(t, node.Stop(t.Context()))

	newer.project.set(j.note)
	node = open(t, newer.app, config)
	_, err := node.Follow(t.Context(), newer.purses.Ref("a"), "r", settled)
	must(t, err)
	same(t, "projected", j.of("a"), []int{3})
	must(t, node.Stop(t.Context()))

	for _, s := range status(t, open(t, baton.NewApp("till"), config)).Subscriptions {
		same(t, s.Name+" is reported as not run", s.Unrun, s.Name != "snapshot")
	}
}

// F14: through a rebuild and a stop half-way, readers see the whole old view until the whole new one
// replaces it, and no wait ends before its commit can be read.
func TestRebuildWhileServing(t *testing.T) {
	onBothStores(t, func(t *testing.T, config baton.Config) {
		old := newTill(euros, firstBuild)
		node := open(t, old.app, config)
		for i := range 20 {
			do(t, node, old.pay.To(fmt.Sprint(i), paidEuros{1}), nil, settled)
		}
		must(t, node.Stop(t.Context()))

		l, tries := newTill(cents, secondBuild), make(chan struct{}, 1000)
		l.fold.set(func(id string, _ int) error {
			if id != "7" {
				return nil
			}
			tries <- struct{}{}
			return baton.Temporary(errInjected)
		})
		listed := func() (sum int) {
			documents, _, err := l.sums.List(t.Context(), node, baton.Selection{})
			must(t, err)
			for _, d := range documents {
				sum += d.Value.Sum
			}
			return sum
		}
		node = open(t, l.app, config)
		receive(t, tries)
		do(t, node, l.pay.To("3", paidCents{5}), nil, committed, baton.RequestID("r"))
		_, err := node.Follow(t.Context(), l.purses.Ref("3"), "r", baton.Wait("handled(sums)"), briefly)
		is(t, err, baton.ErrTimeout)
		same(t, "the old view", listed(), 20)
		must(t, node.Stop(t.Context()))

		node = open(t, l.app, config)
		waiting := later(t, node, l.pay.To("4", paidCents{5}), baton.Wait("handled(sums)"))
		until(t, "the commit", func() bool { return status(t, node).Entries == 22 })
		same(t, "the old view, and answers", []int{listed(), len(waiting)}, []int{20, 0})
		l.fold.set(nil)
		must(t, receive(t, waiting).Err())
		same(t, "the new view", listed(), 2010)

		must(t, node.Rebuild(t.Context(), "Sums"))
		until(t, "the old generations' removal", func() bool {
			same(t, "the view", listed(), 2010)
			records, err := baton.StoreOf(node).Scan(t.Context(), store.Range{Prefix: "g/sums/", Limit: 1})
			must(t, err)
			return strings.HasPrefix(records[0].Key, "g/sums/3/")
		})
		is(t, node.Rebuild(t.Context(), "audit"), baton.ErrMalformedRequest)
	})
}

func TestANewIndexNeedsANewVersion(t *testing.T) {
	config := baton.Config{Store: t.TempDir()}
	old := newTill(euros, firstBuild)
	node := open(t, old.app, config)
	do(t, node, old.pay.To("a", paidEuros{1}), nil, settled)
	must(t, node.Stop(t.Context()))
	indexed := build{event: "paid", onView: []baton.Option{baton.Index("all", func(purse) (string, string) { return "all", "" })}}
	if _, err := baton.Open(t.Context(), newTill(euros, indexed).app, config); err == nil || !strings.Contains(err.Error(), "baton.Version(2)") {
		t.Fatal(err)
	}

	indexed.onView = append(indexed.onView, baton.Version(2))
	l, all := newTill(euros, indexed), baton.Selection{Index: "all"}
	_, release := l.fold.hold(t, "a")
	node = open(t, l.app, config)
	_, _, err := l.sums.List(t.Context(), node, all)
	is(t, err, baton.ErrUnavailable)
	release()
	catchUp(t, node)
	documents, _, err := l.sums.List(t.Context(), node, all)
	same(t, "the index once it is built", fmt.Sprint(documents, err), "[{a 1 {1}}] <nil>")
}

type paidWithMore struct {
	Euros int
	Notes []string
	Payer *string `json:",omitempty"`
}

func (p paidWithMore) Validate() error {
	if p.Euros > 100 {
		return errors.New("the limit is now 100")
	}
	return nil
}

// G2: a retry gets its first outcome from a build that has more fields and stricter rules.
func TestARetryAcrossBuilds(t *testing.T) {
	old, config := newTill(euros, firstBuild), baton.Config{Store: t.TempDir()}
	node := open(t, old.app, config)
	do(t, node, old.pay.To("a", paidEuros{500}), nil, baton.RequestID("r"))
	must(t, node.Stop(t.Context()))

	l := newTill(func(p paidWithMore) int { return p.Euros }, firstBuild)
	node = open(t, l.app, config)
	same(t, "retry", brief(do(t, node, l.pay.To("a", paidWithMore{Euros: 500}), nil, baton.RequestID("r"), committed)), "a committed succeeded v1 yes duplicate")
	do(t, node, l.pay.To("a", paidWithMore{Euros: 500}), baton.ErrInvalidCommand, baton.RequestID("s"))

	do(t, node, l.pay.To("b", paidWithMore{Payer: new("")}), nil)
	events, err := l.purses.Events(t.Context(), node, "b", 1)
	must(t, err)
	same(t, "a pointer to an empty value", string(events[0].Data), `{"Euros":0,"Notes":[],"Payer":""}`)
}
