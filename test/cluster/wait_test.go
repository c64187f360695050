package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/examples/bank"
	"github.com/baton-go/baton/internal/pgtest"
)

func TestWaitsAcrossNodes(t *testing.T) {
	t.Parallel()
	c := newCluster(t, pgtest.URL(t), 1, 1, 1)
	origin, owner, third := c.nodes[0], c.nodes[1], c.nodes[2]
	s := c.dial(origin)

	t.Run("a command runs on its owner, and its wait stays where it arrived (W33, W35)", func(t *testing.T) {
		id := owner.own("parcel", "slow-forwarded")
		owner.ask("hold?trail")
		defer owner.ask("hold")
		var hops []string
		for r, err := range s.Stream(t.Context(), app.scan.To(id, scanning{}), baton.Wait("committed > handled(trail)"), patient) {
			check(t, err)
			if hops = append(hops, r.Hop.String()); len(hops) > 1 {
				continue
			}
			eventually(t, "the owner's view has the commit", func() bool { return strings.Contains(owner.log(), "stuck in trail") })
			if here, there := origin.ask("status").Waits, owner.ask("hold").Waits; here != 1 || there != 0 {
				t.Errorf("the origin has %d waits, and the owner %d", here, there)
			}
		}
		if !slices.Equal(hops, []string{"committed", "handled(trail)"}) {
			t.Errorf("the hops were %q", hops)
		}
	})

	// A wait first looks in the store after a second, so one that ends sooner was signalled.
	t.Run("later hops are signalled to the origin (W35)", func(t *testing.T) {
		from, to := owner.own("parcel", "signalled"), third.own("parcel", "to")
		eventually(t, "a chain ends by signals alone", func() bool {
			_, err := s.Execute(t.Context(), app.ship.To(from, shipment{To: to}), baton.Wait(shipChain), baton.Timeout(900*time.Millisecond))
			return err == nil
		})
	})

	// W34: the owner runs a forward with its wait, and replies with the outcome. W53: a command runs
	// with the wait that came with it, and settles committed. W56: so does one that was not forwarded.
	t.Run("a command settles alike, forwarded or not (W34, W53, W56)", func(t *testing.T) {
		for _, runner := range []*node{origin, owner} {
			id := runner.own("account", "alike")
			opened := execute(t, s, app.Open.To(id, bank.Open{Owner: "x"}), baton.Wait("committed"))
			if opened.Hop.Stage != baton.Committed || opened.Committed != baton.CommittedYes || opened.Version != 1 {
				t.Errorf("%s settled with %+v", id, opened)
			}
			eventually(t, "the view signals the command's wait", func() bool {
				_, err := s.Execute(t.Context(), app.Deposit.To(id, bank.Deposit{Amount: 1}), baton.Wait("handled(statement)"), baton.Timeout(900*time.Millisecond))
				return err == nil
			})
		}
	})

	t.Run("the owner's reply has the results, and the hops of a command that changed nothing (W9, W54)", func(t *testing.T) {
		id := owner.own("account", "replied")
		execute(t, s, app.Open.To(id, bank.Open{Owner: "x", Balance: 1}))
		if r := execute(t, s, app.Deposit.To(id, bank.Deposit{Amount: 2})); r.Results.String() != `{"balance":3}` {
			t.Errorf("the results are %s", r.Results)
		}
		execute(t, s, app.Freeze.To(id, bank.Freeze{}))
		if r := execute(t, s, app.Freeze.To(id, bank.Freeze{}), baton.Wait("handled(statement)")); !r.Unchanged || r.Hop.Subscription != "statement" {
			t.Errorf("got %+v", r)
		}
	})

	t.Run("a request has one outcome through every node (F8)", func(t *testing.T) {
		var calls []<-chan outcome
		for _, n := range c.nodes {
			calls = append(calls, begin(t.Context(), c.dial(n), app.scan.To("repeated", scanning{By: "once"}), baton.RequestID("same"), baton.Wait("settled")))
		}
		firsts := 0
		for _, call := range calls {
			if !succeed(t, call).Duplicate {
				firsts++
			}
		}
		if wantTrail(t, s, "repeated", "once"); firsts != 1 {
			t.Errorf("%d callers were told that they were first", firsts)
		}
	})

	t.Run("a chain through two sagas and three nodes ends when every node shows it (F10)", func(t *testing.T) {
		from, to := owner.own("parcel", "whole"), third.own("parcel", "whole-to")
		execute(t, s, app.ship.To(from, shipment{To: to}), baton.Wait(shipChain))
		for _, n := range c.nodes {
			wantTrail(t, c.dial(n), from, "shipped", "billing")
			wantTrail(t, c.dial(n), to, "delivery")
		}
		r, err := s.Execute(t.Context(), app.ship.To(from, shipment{To: "nowhere"}), baton.Wait(shipChain), patient)
		if !errors.Is(err, errNowhere) || r.Ref.ID != "nowhere" || r.Committed != baton.CommittedYes {
			t.Errorf("a refused step gave %+v, %v", r, err)
		}
	})
}

// F6, W25, G9: two nodes both reach the database, but not each other.
func TestACutLink(t *testing.T) {
	t.Parallel()
	c := newCluster(t, pgtest.URL(t), 1, 1, 1)
	origin, owner, beyond := c.nodes[0], c.nodes[1], c.nodes[2]
	s := c.dial(origin)
	w := c.startWorkload(c.dial(c.nodes...), false, 6)
	far := beyond.own("parcel", "far")
	execute(t, s, app.scan.To(far, scanning{By: "before"}))
	heal := cut(t, link(origin, beyond)...)

	// This forward leaves, so nobody here can know what became of it.
	r, err := s.Execute(t.Context(), app.scan.To(beyond.own("parcel", "doubted"), scanning{}), baton.Timeout(500*time.Millisecond))
	if !errors.Is(err, baton.ErrTimeout) || r.Committed != baton.CommittedUnknown {
		t.Errorf("a forward into the cut gave %+v, %v", r, err)
	}

	// The last hop's signal is lost.
	to := beyond.own("parcel", "to")
	execute(t, s, app.ship.To(owner.own("parcel", "from"), shipment{To: to}), baton.Wait(shipChain))
	wantTrail(t, s, to, "delivery")

	// With the link known to be down, a command is held here. One is withdrawn; one has no deadline.
	eventually(t, "the origin reports the link", func() bool { return strings.Contains(origin.log(), "cannot be reached") })
	r, err = s.Execute(t.Context(), app.scan.To(far, scanning{By: "withdrawn"}), baton.Timeout(100*time.Millisecond))
	if !errors.Is(err, baton.ErrTimeout) || len(r.Pending) == 0 {
		t.Errorf("a command that could not leave gave %+v, %v", r, err)
	}
	accepted, err := s.Accept(t.Context(), app.scan.To(far, scanning{By: "accepted"}))
	check(t, err)

	heal()
	eventually(t, "the accepted command has run", func() bool {
		_, err := s.Follow(t.Context(), accepted.Ref, accepted.RequestID, baton.Wait("handled(trail)"))
		return err == nil
	})
	w.audit()
	wantTrail(t, s, far, "before", "accepted")
}

// F11: the node that runs a step dies in it.
func TestAChainOutlivesTheNodeOfItsStep(t *testing.T) {
	t.Parallel()
	c := newCluster(t, pgtest.URL(t), 1, 1)
	origin, doomed := c.nodes[0], c.nodes[1]
	s := c.dial(origin)
	doomed.ask("hold?delivery")
	ship := func(ctx context.Context, name string, timeout time.Duration) (baton.Ref, <-chan outcome) {
		id := doomed.own("parcel", "slow-"+name)
		return baton.Ref{Aggregate: "parcel", ID: id},
			begin(ctx, s, app.ship.To(id, shipment{To: name}), baton.Wait(shipChain), baton.RequestID(name), baton.Timeout(timeout))
	}
	ctx, hangUp := context.WithCancel(t.Context())
	_, staying := ship(t.Context(), "staying", patience)
	leftRef, leaving := ship(ctx, "leaving", patience)
	hastyRef, hasty := ship(t.Context(), "hasty", 2*time.Second)
	eventually(t, "the three steps are under way", func() bool { return c.logged("stuck in delivery") == 3 })

	hangUp()
	if o := await(t, "the caller who hung up", leaving); !errors.Is(o.err, baton.ErrCanceled) {
		t.Errorf("hanging up gave %v", o.err)
	}
	if o := await(t, "the hasty caller", hasty); !errors.Is(o.err, baton.ErrTimeout) || o.Status != baton.Failed || o.Committed != baton.CommittedYes {
		t.Errorf("the deadline gave %+v, %v", o.Result, o.err)
	}
	doomed.kill()
	succeed(t, staying)
	for requestID, ref := range map[string]baton.Ref{"leaving": leftRef, "hasty": hastyRef} {
		_, err := s.Follow(t.Context(), ref, requestID, baton.Wait(shipChain), patient)
		check(t, err)
		wantTrail(t, s, requestID, "delivery")
	}
	eventually(t, "no wait is left", func() bool { return origin.ask("status").Waits == 0 })
}

// G9: a stopping node's waits still get their replies and signals.
func TestAStoppingNodeFinishesItsWaits(t *testing.T) {
	t.Parallel()
	c := newCluster(t, pgtest.URL(t), 1, 1)
	origin, owner := c.nodes[0], c.nodes[1]
	owner.ask("hold?delivery")
	waiting := begin(t.Context(), c.dial(origin), app.ship.To(owner.own("parcel", "slow"), shipment{To: origin.own("parcel", "to")}), baton.Wait(shipChain))
	eventually(t, "the step is under way", func() bool { return c.logged("stuck in delivery") == 1 })
	origin.signal(syscall.SIGTERM)
	eventually(t, "the origin is stopping", func() bool { return origin.ask("status").NotReady != "" })
	owner.ask("hold")
	succeed(t, waiting)
	origin.stop()
	c.settle()
}

// F4: text that PostgreSQL dislikes fails no command beside it.
func TestAwkwardTextSpoilsNoBatch(t *testing.T) {
	t.Parallel()
	c := newCluster(t, pgtest.URL(t), 1, 1)
	s := c.dial(c.running()...)
	calls := map[string]<-chan outcome{}
	for i := range 100 {
		by := map[int]string{40: `\u0000`, 60: `\ud800`}[i]
		command := baton.Command{Aggregate: "parcel", ID: fmt.Sprint(i), Name: "scan", Body: []byte(`{"by":"` + by + `"}`)}
		calls[command.ID] = begin(t.Context(), s, command, baton.Wait("handled(trail)"))
	}
	if o := await(t, "the lone surrogate", calls["60"]); !errors.Is(o.err, baton.ErrMalformedCommand) {
		t.Errorf("a lone surrogate gave %v", o.err)
	}
	delete(calls, "60")
	for _, call := range calls {
		succeed(t, call)
	}
	wantTrail(t, s, "40", "\x00")
}
