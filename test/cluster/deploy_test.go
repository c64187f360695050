package cluster

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/internal/pgtest"
)

// G11: what a build does not know is held for one that does.
func TestAnOldBuildHoldsWorkForANewOne(t *testing.T) {
	t.Parallel()
	c := newCluster(t, pgtest.URL(t), 1, 2)
	older, newer := c.nodes[0], c.nodes[1]
	s, id := c.dial(newer), older.own("parcel", "held")
	committed, brief := baton.Wait("committed"), baton.Timeout(time.Second)

	// An unknown command.
	held := begin(t.Context(), s, app.insure.To(id, insurance{}), committed)
	_, err := s.Accept(t.Context(), app.insure.To(id, insurance{}))
	check(t, err)
	if _, err := s.Execute(t.Context(), app.insure.To(id, insurance{}), committed, brief); !errors.Is(err, baton.ErrTimeout) {
		t.Errorf("a new command, on an old owner: %v", err)
	}
	older.stop()
	succeed(t, held)
	eventually(t, "the accepted command has run", func() bool {
		p, err := app.parcels.Get(t.Context(), s, id)
		return err == nil && p.Value.Events == 2
	})

	// An unknown event, after a rollback. Its partition is the last, which goes to a node that joins.
	id = idIn("parcel", "rolled-back", partitions-1)
	execute(t, s, app.insure.To(id, insurance{}), committed)
	newer.stop()
	older.start()
	s = c.dial(older)
	held = begin(t.Context(), s, app.scan.To(id, scanning{By: "patient"}), committed)
	if _, err := s.Execute(t.Context(), app.scan.To(id, scanning{By: "hasty"}), committed, brief); !errors.Is(err, baton.ErrTimeout) {
		t.Errorf("an old command, after a new event: %v", err)
	}
	newer.start()
	if r := succeed(t, held); r.Version != 2 {
		t.Errorf("the held command made version %d", r.Version)
	}
	for _, sub := range newer.ask("status").Subscriptions {
		if sub.Parked > 0 {
			t.Errorf("%s has parked %d aggregates", sub.Name, sub.Parked)
		}
	}
}

// F15: a build with a new view version, a new saga and a changed one repeats nothing for old events.
func TestANewBuildRepeatsNoEffect(t *testing.T) {
	t.Parallel()
	c := newCluster(t, pgtest.URL(t), 1, 1)
	s := c.dial(c.nodes[:2]...)
	const parcels = 16
	for i := range parcels {
		execute(t, s, app.ship.To(fmt.Sprint("old", i), shipment{To: fmt.Sprint("to", i)}), baton.Wait("settled"))
	}
	before := c.nodes[0].ask("catch-up").Entries
	for _, n := range c.nodes[:2] {
		n.stop()
		n.Build = 2
		n.start()
	}
	if after := c.nodes[0].ask("catch-up").Entries; after != before || c.logged("mailed old") != parcels {
		t.Errorf("%d entries became %d, and %d parcels got %d mails", before, after, parcels, c.logged("mailed old"))
	}
	wantTrail(t, s, "old3", "shipped", "billing")
	execute(t, s, app.ship.To("new", shipment{To: "new-to"}), baton.Wait("settled"))
	wantTrail(t, s, "new", "shipped", "rebilling")
	if to, err := app.parcels.Get(t.Context(), s, "new-to"); err != nil || to.Value.Events != 2 || c.logged("mailed new.") != 1 {
		t.Errorf("a new parcel got %d scans and %d mails, %v", to.Value.Events, c.logged("mailed new."), err)
	}
}

// F14: a node dies half-way through a rebuild.
func TestReadersSeeAWholeViewDuringARebuild(t *testing.T) {
	t.Parallel()
	c := newCluster(t, pgtest.URL(t), 1, 1)
	survivor, doomed := c.nodes[0], c.nodes[1]
	s := c.dial(survivor)
	ids := []string{doomed.own("parcel", "slow")}
	for i := range 24 {
		ids = append(ids, fmt.Sprint("parcel", i))
	}
	scanAll := func(by, plan string) {
		var calls []<-chan outcome
		for _, id := range ids {
			calls = append(calls, begin(t.Context(), s, app.scan.To(id, scanning{By: by}), baton.Wait(plan)))
		}
		for _, call := range calls {
			succeed(t, call)
		}
	}
	rebuilding := func() bool {
		page, _, err := app.trails.List(t.Context(), s, baton.Selection{})
		check(t, err)
		if len(page) != len(ids) || slices.ContainsFunc(page, func(d baton.Item[trail]) bool { return len(d.Value.Steps) < 2 }) {
			t.Fatalf("a reader saw part of the view: %v", page)
		}
		return slices.ContainsFunc(survivor.ask("status").Subscriptions, func(s baton.SubscriptionStatus) bool { return s.Rebuilding })
	}
	scanAll("one", "committed")
	scanAll("two", "handled(trail)")

	doomed.ask("hold?trail")
	survivor.ask("rebuild?trail")
	eventually(t, "the rebuild is stuck", func() bool { return rebuilding() && c.logged("stuck in trail") > 0 })
	scanAll("three", "committed")
	doomed.kill()
	eventually(t, "the rebuild is complete", func() bool { return !rebuilding() })
	survivor.ask("catch-up")
	for _, id := range ids {
		wantTrail(t, s, id, "one", "two", "three")
	}
}
