package cluster

import (
	"slices"
	"testing"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/internal/pgtest"
)

// G3, F5: through PgBouncer, a killed node's partitions move, and no event takes effect twice.
// It measures the pause, so it has the machine to itself.
func TestAKilledNodeIsAPauseOfAtMostFiveSeconds(t *testing.T) {
	c := newCluster(t, pgtest.PooledURL(t), 1, 1, 1)
	victim, survivor := c.nodes[0], c.nodes[1]
	s, kept := c.dial(c.others(victim)...), survivor.held()
	w := c.startWorkload(s, true, 1)
	orphan := victim.own("parcel", "orphan")

	victim.kill()
	killed := time.Now()
	execute(t, s, app.scan.To(orphan, scanning{}), baton.Wait("committed"))
	pause := time.Since(killed)
	if t.Logf("the pause was %v", pause); pause > 5*time.Second {
		t.Error("that is too long")
	}
	c.settle()
	if now := survivor.held(); slices.ContainsFunc(kept, func(p int) bool { return !slices.Contains(now, p) }) {
		t.Errorf("a survivor had %v, and now has %v", kept, now)
	}
	w.audit()
}

// G9, G11: each node in turn is replaced by the next build.
func TestARollingRestartFailsNoCommand(t *testing.T) {
	t.Parallel()
	c := newCluster(t, pgtest.URL(t), 1, 1, 1)
	w := c.startWorkload(c.dial(c.nodes...), true, 2)
	for _, n := range c.nodes {
		n.stop()
		w.progress()
		n.Build = 2
		n.start()
		w.progress()
	}
	c.settle()
	w.audit()
}

// G5, F9: an owner is frozen with its partition's row locked, and thaws after it has been replaced.
func TestAFrozenOwnerIsReplacedAndThenFencedOut(t *testing.T) {
	t.Parallel()
	c := newCluster(t, pgtest.URL(t), 1, 1, 1)
	owner := c.nodes[0]
	s := c.dial(c.others(owner)...)
	w := c.startWorkload(c.dial(c.nodes...), false, 3)
	id := owner.own("parcel", "frozen")
	execute(t, s, app.scan.To(id, scanning{By: "first"}))

	sprung, release := owner.database.stallCommit(t, "stalled-request")
	stalled := begin(t.Context(), s, app.scan.To(id, scanning{By: "stalled"}), baton.RequestID("stalled-request"), baton.Wait("handled(trail)"))
	await(t, "the commit", sprung)
	thaw := owner.freeze()
	if r := succeed(t, stalled); r.Version != 2 || r.Duplicate {
		t.Errorf("the stalled command ended as %+v", r)
	}
	if c.logged("ended a stalled transaction") == 0 {
		t.Error("the frozen owner's transaction held no lock")
	}
	execute(t, s, app.scan.To(id, scanning{By: "meanwhile"}))

	release()
	thaw()
	execute(t, c.dial(owner), app.scan.To(id, scanning{By: "thawed"}), baton.Wait("handled(trail)"))
	c.settle()
	w.audit()
	wantTrail(t, s, id, "first", "stalled", "meanwhile", "thawed")
}

// G1, G2: the commit happens, and its owner never hears so.
func TestAConnectionCutDuringCommitLeavesOneOutcome(t *testing.T) {
	t.Parallel()
	c := newCluster(t, pgtest.URL(t), 1, 1, 1)
	w := c.startWorkload(c.dial(c.nodes...), true, 4)
	owner := c.nodes[0]
	id := owner.own("parcel", "cut")
	for i, n := range c.nodes[:2] { // on the owner, then forwarded to it
		requestID := "severed-" + n.Name
		sprung := owner.database.severCommit(requestID)
		r := execute(t, c.dial(n), app.scan.To(id, scanning{By: n.Name}), baton.RequestID(requestID), baton.Wait("handled(trail)"))
		if await(t, "the commit", sprung); r.Duplicate || r.Version != uint64(i+1) {
			t.Errorf("through %s: %+v", n.Name, r)
		}
	}
	for _, word := range []string{"credited", "transfer-started", "timer request"} {
		for _, n := range c.nodes[1:] {
			await(t, "a commit with "+word, n.database.severCommit(word))
		}
	}
	w.audit()
	wantTrail(t, w.service, id, "a", "b")
}

// G5: a node that cannot reach the database says so, and others do its work until it is back.
func TestANodeThatLosesTheDatabaseRecoversByItself(t *testing.T) {
	t.Parallel()
	c := newCluster(t, pgtest.URL(t), 1, 1, 1)
	lost := c.nodes[0]
	w := c.startWorkload(c.dial(c.nodes...), false, 5)
	id, s := lost.own("parcel", "lost"), c.dial(c.others(lost)...)

	heal := cut(t, lost.database)
	execute(t, s, app.scan.To(id, scanning{}))
	if status := lost.ask("status"); status.NotReady == "" {
		t.Error("its partitions were taken while it claimed to be ready")
	}
	heal()
	c.settle()
	w.audit()
}

// F1: while one node's commit stays open, others commit. When it ends, its subscriptions get it.
func TestALateCommitReachesItsSubscriptions(t *testing.T) {
	t.Parallel()
	c := newCluster(t, pgtest.URL(t), 1, 1)
	slow, quick := c.nodes[0], c.nodes[1]
	s, late, to := c.dial(quick), slow.own("parcel", "late"), quick.own("parcel", "to")
	sprung, release := slow.database.stallCommit(t, late)
	shipping := begin(t.Context(), s, app.ship.To(late, shipment{To: to}), baton.Wait(shipChain))
	await(t, "the commit", sprung)
	execute(t, s, app.scan.To(to, scanning{By: "early"}), baton.Wait("settled"))
	release()
	succeed(t, shipping)
	wantTrail(t, s, to, "early", "delivery")
}

func wantTrail(t *testing.T, s baton.Service, id string, want ...string) {
	t.Helper()
	got, err := app.trails.Get(t.Context(), s, id)
	if err != nil || !slices.Equal(got.Value.Steps, want) {
		t.Errorf("the trail of %s is %q, %v; want %q", id, got.Value.Steps, err, want)
	}
}
