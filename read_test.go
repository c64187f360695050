package baton_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/baton-go/baton"
)

func TestThePast(t *testing.T) {
	l, c := newLab(), &clock{}
	node := open(t, l.app, baton.Config{Now: c.now})
	var times []time.Time
	for n := 1; n <= 5; n++ {
		c.advance(time.Hour)
		times = append(times, do(t, node, l.add.To("a", add{N: n}), nil, committed, baton.RequestID(fmt.Sprint("r", n))).Time)
		do(t, node, l.add.To("a", add{Do: "refuse"}), errRefused)
	}
	catchUp(t, node)
	item, err := l.counters.GetVersion(t.Context(), node, "a", 3)
	must(t, err)
	same(t, "at version 3", item, baton.Item[counter]{ID: "a", Version: 3, Value: counter{Sum: 6}})
	item, err = l.counters.GetAt(t.Context(), node, "a", times[1])
	must(t, err)
	same(t, "at the second's time", item.Value.Sum, 3)
	_, err = l.counters.GetAt(t.Context(), node, "a", times[0].Add(-time.Microsecond))
	is(t, err, baton.ErrNotFound)
	_, err = l.counters.GetVersion(t.Context(), node, "a", 6)
	is(t, err, baton.ErrNotFound)

	var pages []string
	for from := uint64(2); from > 0; {
		page, err := node.Read(t.Context(), baton.Query{Kind: baton.QueryEvents, Name: "counter", ID: "a", From: from, Limit: 2})
		must(t, err)
		pages, from = append(pages, fmt.Sprintf("%s %s", page.Events[0].RequestID, page.Events[1].Data)), 0
		_, _ = fmt.Sscan(page.Next, &from)
	}
	same(t, "pages", pages, []string{`r2 {"N":3}`, `r4 {"N":5}`})
}

func (l *lab) pages(t *testing.T, s baton.Service, selection baton.Selection, between func()) (pages []string) {
	t.Helper()
	for {
		items, next, err := l.totals.List(t.Context(), s, selection)
		must(t, err)
		var ids []string
		for _, item := range items {
			ids = append(ids, item.ID)
		}
		if pages, selection.After = append(pages, strings.Join(ids, " ")), next; next == "" {
			return pages
		}
		if between != nil {
			between()
		}
	}
}

func TestIndexesAndPaging(t *testing.T) {
	onBothStores(t, func(t *testing.T, config baton.Config) {
		l := newLab()
		node := open(t, l.app, config)
		ann, totals := node.As(baton.Principal{Subject: "ann"}), baton.Wait("handled(totals)")
		for id, n := range map[string]int{"a": 30, "b": -5, "c": 200, "d": 30} {
			do(t, ann, l.add.To(id, add{N: n}), nil, totals)
		}
		do(t, node.As(baton.Principal{Subject: "anna"}), l.add.To("e", add{N: 1}), nil, totals)
		do(t, node, l.add.To("unowned", add{N: 1}), nil, totals)

		hers := baton.Selection{Index: "by-owner", Key: "ann", Limit: 2}
		same(t, "by id", l.pages(t, node, baton.Selection{Limit: 4}, nil), []string{"a b c d", "e unowned"})
		same(t, "by index", l.pages(t, node, hers, nil), []string{"b a", "d c"})
		same(t, "every key", l.pages(t, node, baton.Selection{Index: "By-Owner", Descending: true}, nil), []string{"e c d a b"})
		same(t, "a new first row moves no page", l.pages(t, node, hers, func() { do(t, ann, l.add.To("f", add{N: -9}), nil, totals) }), []string{"b a", "d c"})
		do(t, ann, l.add.To("c", add{N: -300}), nil, totals)
		same(t, "a document that moved", l.pages(t, node, hers, nil), []string{"c f", "b a", "d"})

		for _, bad := range []baton.Selection{{Index: "nope"}, {Key: "ann"}, {After: "junk"}, {Limit: -1}} {
			_, _, err := l.totals.List(t.Context(), node, bad)
			is(t, err, baton.ErrMalformedRequest)
		}
	})
}

// G10: from outside, only what is exposed is reachable, only for whom its policy permits, and only
// within the caller's tenant. That goes for duplicates and Follow too.
func TestClosedByDefault(t *testing.T) {
	l, ctx := newLab(), t.Context()
	baton.On(baton.NewView[total](l.counters, "private"), func(*baton.Doc[total], added) error { return nil })
	node := open(t, l.app, baton.Config{})
	ann, bob := node.Outside(baton.Principal{Subject: "ann", Tenant: "t"}), node.Outside(baton.Principal{Subject: "bob", Tenant: "t"})
	abroad := node.Outside(baton.Principal{Subject: "ann", Tenant: "u"})
	created := do(t, ann, l.create.To("a", add{N: 1}), nil, settled, baton.RequestID("create"))
	do(t, ann, l.bump.To("a", add{N: 1}), nil, settled, baton.RequestID("bump"))
	do(t, bob, l.create.To("b", add{N: 50}), nil, settled)

	do(t, ann, l.add.To("a", add{}), baton.ErrUnhandled)
	_, err := ann.Read(ctx, baton.Query{Kind: baton.QueryDocument, Name: "private", ID: "a"})
	is(t, err, baton.ErrNotFound)
	for stranger, want := range map[*baton.Caller]*baton.Error{&bob: baton.ErrForbidden, &abroad: baton.ErrNotFound} {
		same(t, "the version shown", do(t, stranger, l.bump.To("a", add{N: 1}), want, baton.ExpectVersion(9)).Version, 0)
		do(t, stranger, l.bump.To("a", add{N: 1}), want, baton.RequestID("bump"))
		for _, q := range []baton.Query{
			{Kind: baton.QueryState, Name: "counter"}, {Kind: baton.QueryState, Name: "counter", Version: 1},
			{Kind: baton.QueryEvents, Name: "counter"}, {Kind: baton.QueryDocument, Name: "totals"},
		} {
			q.ID = "a"
			_, err := stranger.Read(ctx, q)
			is(t, err, want)
		}
		for _, id := range []string{"create", "bump"} {
			if r, err := stranger.Follow(ctx, created.Ref, id); err == nil || len(r.Results) > 0 {
				t.Fatalf("a stranger followed %s: %+v", id, r)
			}
		}
	}
	do(t, bob, l.create.To("a", add{N: 1}), baton.ErrForbidden, baton.RequestID("create"))
	same(t, "lists", [][]string{l.pages(t, bob, baton.Selection{}, nil), l.pages(t, abroad, baton.Selection{}, nil), l.pages(t, bob, baton.Selection{Index: "by-owner", Key: "ann"}, nil)},
		[][]string{{"b"}, {""}, {""}})
	states, _, err := l.counters.List(ctx, ann, baton.Selection{})
	must(t, err)
	same(t, "her states", len(states), 1)

	r := do(t, ann, l.bump.To("a", add{N: 1, Pass: []string{"b"}}), nil, baton.Wait("handled(relay) > committed"))
	same(t, "another's results, by way of a saga", []any{r.Ref.String(), r.Results.String(), r.Version}, []any{"lab.counter/t/b", "{}", uint64(0)})
	l.decide.set(func(id string, _ int) error {
		if id == "b" {
			return errRefused
		}
		return nil
	})
	for _, plan := range []string{"settled", "handled(relay)"} {
		if r := do(t, ann, l.bump.To("a", add{Pass: []string{"b"}}), errRefused, baton.Wait(plan)); strings.Contains(r.Error.Message, "rather not") {
			t.Fatalf("%s: she was told %q", plan, r.Error.Message)
		}
	}
}

// G4: a tail misses nothing, and resumes from any entry's cursor.
func TestTail(t *testing.T) {
	l := newLab()
	node := open(t, l.app, baton.Config{})
	go func() {
		for i := range 200 {
			_, _ = node.Execute(t.Context(), l.add.To(fmt.Sprint(i%10), add{N: 1}), committed)
		}
	}()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	versions, cursor := map[string]uint64{}, baton.TailFromStart
	for seen := 0; seen < 200; must(t, ctx.Err()) {
		for e, err := range node.Tail(ctx, cursor) {
			must(t, err)
			same(t, "version", e.Version, versions[e.Ref.ID]+1)
			versions[e.Ref.ID], cursor = e.Version, e.Cursor
			if seen++; seen%8 == 0 {
				break
			}
		}
	}
	_, err := node.Cursor(ctx, cursor+"x")
	is(t, err, baton.ErrMalformedRequest)
}
