package socket_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/baton-go/baton/socket"
	"github.com/baton-go/baton/socket/internal/zmp"
)

// weighted returns a Dealer connected to echoing Routers "A", "B" and so on, and those.
func (t *rig) weighted(weights ...int) (*socket.Dealer, []*socket.Router) {
	d := t.dealer(socket.Options{ID: "d"})
	var routers []*socket.Router
	for i, weight := range weights {
		r := t.router(socket.Options{ID: string(rune('A' + i))})
		t.ok(r.SetWeight(weight))
		t.link(d.Socket, r.Socket)
		t.echo(r, r.ID())
		routers = append(routers, r)
	}
	return d, routers
}

// picks makes calls, and spells out who answered.
func (t *rig) picks(d *socket.Dealer, calls int) (answered string) {
	for range calls {
		reply, err := d.Call(t.ctx, hi)
		t.ok(err)
		answered += string(reply.Parts[1])
	}
	return answered
}

func TestR6WeightsSetBeforeConnectingApplyExactlyBothWays(t *testing.T) {
	onBoth(t, func(t *rig) {
		d, _ := t.weighted(100, 300, 0)
		equal(t, "picks", t.picks(d, 8), "BABBBABB")

		r, idle := t.router(socket.Options{}), t.dealer(socket.Options{ID: "idle"})
		t.ok(r.SetWeight(7))
		t.ok(idle.SetWeight(0))
		t.link(idle.Socket, r.Socket)
		equal(t, "weight", idle.Status().Peers[0].Weight, 7)
		t.fails(r.TrySend("idle", hi), socket.ErrBackpressured)
	})
}

func TestR7ALiveWeightChangeRaisesAnEventForTheApplicationLane(t *testing.T) {
	onBoth(t, func(t *rig) {
		a, b := t.router(socket.Options{ID: "a"}), t.router(socket.Options{ID: "b"})
		events := a.Monitor()
		t.link(a.Socket, b.Socket)
		application := t.event(events, socket.Connected).Connection
		e := t.setWeight(b.Socket, a.Socket, 250)
		equal(t, "event", [3]uint64{e.Value, uint64(e.Lane), e.Connection}, [3]uint64{250, 0, application})
		e = t.setWeight(a.Socket, b.Socket, 0)
		equal(t, "weight", e.Value, 0)
		equal(t, "peer", e.Peer, "a")
	})
}

func TestR8WeightAddsNoRecordAndARepeatAddsNoEvent(t *testing.T) {
	onBoth(t, func(t *rig) {
		r := t.router(socket.Options{})
		application, completion := t.wireRouter(r, "w")
		t.ok(r.SetWeight(5))
		application.expectSignal(zmp.Signal{Name: zmp.Weight, Weight: 5})
		t.ok(r.SetWeight(5))
		t.ok(r.Send(t.ctx, "w", hi))
		application.expect(zmp.Data, "hi")

		events := r.Monitor(socket.PeerWeightChanged)
		for _, weight := range []int{9, 9, 10_001, 11} {
			application.weight(weight)
		}
		application.send(zmp.Request, 1, "first")
		t.ok(r.Respond(t.receives(r.Socket, "first").Token, hi))
		completion.expect(zmp.Reply, "hi")
		equal(t, "first change", (<-events.Events).Value, 9)
		equal(t, "second change", (<-events.Events).Value, 11)
		t.noCompletion(r.Socket)
	})
}

func TestR9WeightChangesDoNotSplitARecordAndOnlyTheLastCounts(t *testing.T) {
	onBoth(t, func(t *rig) {
		r := t.router(socket.Options{})
		w := t.wireDealer(r.Socket, "w")
		big := strings.Repeat("x", 8<<20)
		t.ok(r.Send(t.ctx, "w", parts("a", big, "z")...))
		for weight := range 1000 {
			t.ok(r.SetWeight(weight))
		}
		w.expect(zmp.Data, "a", big, "z")
		for frames := 1; ; frames++ {
			record, err := w.read()
			t.ok(err)
			if signal, _ := zmp.ParseSignal(record.Body()); signal.Weight == 999 {
				equal(t, "waiting changes were merged", frames <= 2, true)
				return
			}
		}
	})
}

func TestR10R60ARecordAdmittedBeforeWeightZeroOrAPauseArrivesWhole(t *testing.T) {
	onBoth(t, func(t *rig) {
		for kind, stop := range map[socket.EventKind]func(*wire){
			socket.PeerWeightChanged: func(w *wire) { w.weight(0) },
			socket.SendPaused:        func(w *wire) { w.flow(true, 1) },
		} {
			d := t.dealer(socket.Options{SendHighWater: socket.Unlimited})
			first, events := t.wireDealer(d.Socket, "first"), d.Monitor()
			big := strings.Repeat("x", 8<<20)
			t.ok(d.Send(t.ctx, parts("a", big, "z")...))
			t.ok(d.Send(t.ctx, hi))
			stop(first)
			t.event(events, kind)
			t.fails(d.TrySend(hi), socket.ErrBackpressured)
			second := t.wireDealer(d.Socket, "second")
			t.ok(d.TrySend(parts("next")...))
			second.expect(zmp.Data, "next")
			first.expect(zmp.Data, "a", big, "z")
			first.expect(zmp.Data, "hi")
		}
	})
}

func TestR11WaitTokensOutlastWeightZeroAndWakeWhenItRises(t *testing.T) {
	onBoth(t, func(t *rig) {
		a, b := t.twoRouters()
		t.pause(b.Socket, a.Socket)
		send, _ := a.Offer("b", 1, hi)
		t.setWeight(b.Socket, a.Socket, 0)
		request, _ := a.OfferRequest("b", socket.RequestOptions{Tag: 2}, hi)
		events := a.Monitor()
		t.ok(b.Resume())
		equal(t, "writable at weight 0", t.event(events, socket.SendResumed).Writable, false)
		t.noCompletion(a.Socket)
		t.fails(a.Send(t.soon(), "b", hi), socket.ErrNotAdmitted, syscall.ECONNREFUSED)

		t.ok(b.SetWeight(1))
		t.writable(a.Socket, send, 1, "b")
		t.writable(a.Socket, request, 2, "b")
	})
}

func TestR12ATinySizeLimitBlocksNoControl(t *testing.T) {
	onBoth(t, func(t *rig) {
		a, b := t.router(socket.Options{ID: "a", MaxRecordSize: 1}), t.router(socket.Options{ID: "b", MaxRecordSize: 1})
		t.link(a.Socket, b.Socket)
		t.fails(a.TrySend("b", hi), socket.ErrInvalidArgument, syscall.EMSGSIZE)
		equal(t, "weight", t.setWeight(b.Socket, a.Socket, 3).Value, 3)
		t.pause(b.Socket, a.Socket)
	})
}

func TestR13ANewConnectionAndAPromotedStandbyHaveTheirOwnWeights(t *testing.T) {
	onBoth(t, func(t *rig) {
		d, routers := t.weighted(100, 100)
		t.setWeight(routers[1].Socket, d.Socket, 300)
		events := d.Monitor()
		t.ok(routers[1].DisconnectPeer("d"))
		t.event(events, socket.Ready)
		equal(t, "weight after reconnecting", t.event(events, socket.PeerWeightChanged).Value, 300)
		equal(t, "picks", t.picks(d, 4), "BABB")

		r := t.router(socket.Options{Handover: true})
		standby, active := t.wireDealer(r.Socket, "w"), t.wireDealer(r.Socket, "w")
		events = r.Monitor()
		standby.weight(0)
		t.event(events, socket.PeerWeightChanged)
		t.ok(r.TrySend("w", hi))
		active.expect(zmp.Data, "hi")
		active.conn.Close()
		t.event(events, socket.Disconnected)
		t.fails(r.TrySend("w", hi), socket.ErrBackpressured)
		standby.weight(1)
		t.ok(r.Send(t.ctx, "w", hi))
		standby.expect(zmp.Data, "hi")
	})
}

func TestRepliesFlowAtWeightZero(t *testing.T) {
	onBoth(t, func(t *rig) {
		r, d := t.routerAndDealer()
		request := t.pending(d, r)
		t.setWeight(d.Socket, r.Socket, 0)
		t.setWeight(r.Socket, d.Socket, 0)
		_, err := d.Call(t.soon(), hi)
		t.fails(err, socket.ErrNotAdmitted, syscall.ECONNREFUSED)
		t.ok(r.Reply(t.ctx, "d", request.Token, hi))
		t.has(t.completion(d.Socket).Reply, "hi")
	})
}

func TestADealerSendsRequestsOnlyToRouters(t *testing.T) {
	onBoth(t, func(t *rig) {
		d, other := t.dealer(socket.Options{}), t.dealer(socket.Options{ID: "0"})
		t.link(d.Socket, other.Socket)
		_, err := d.Call(t.soon(), hi)
		t.fails(err, socket.ErrNotConnected, syscall.ENOTCONN)
		token, _ := d.OfferRequest(plain, hi)
		t.setWeight(other.Socket, d.Socket, 500)
		t.noCompletion(d.Socket)

		r := t.router(socket.Options{})
		t.link(d.Socket, r.Socket)
		t.writable(d.Socket, token, 0, "")
		t.echo(r, "R")
		equal(t, "picks", t.picks(d, 3), "RRR")
	})
}
