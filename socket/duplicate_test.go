package socket_test

import (
	"syscall"
	"testing"

	"github.com/baton-go/baton/socket"
)

func TestADuplicateIDIsRefusedUntilTheOldPeerHasGone(t *testing.T) {
	onBoth(t, func(t *rig) {
		r, old := t.routerAndDealer()
		second, events := t.dealer(socket.Options{ID: "d"}), r.Monitor()
		t.ok(second.Connect(t.bind(r.Socket)))
		sent := inBackground(func() error { return second.Send(t.ctx, parts("not lost")...) })
		t.fails(t.event(events, socket.HandshakeFailed).Err, socket.ErrConflict, syscall.EEXIST)
		t.ok(r.Send(t.ctx, "d", hi))
		t.receives(old.Socket, "hi")
		t.ok(old.Close())
		t.ok(sent())
		t.receives(r.Socket, "not lost")
	})
}

func TestF22UnderHandoverAReusedIDWorksAtOnceAndTheOldPeerIsTold(t *testing.T) {
	onBoth(t, func(t *rig) {
		r := t.router(socket.Options{Handover: true, ReceiveHighWater: 100})
		old, fresh := t.dealer(socket.Options{ID: "d"}), t.dealer(socket.Options{ID: "d"})
		events := old.Monitor()
		t.link(old.Socket, r.Socket)
		for range 10 { // the Router is not receiving, so it has stopped reading the old connection
			t.ok(old.Send(t.ctx, hi))
		}
		t.link(fresh.Socket, r.Socket)
		t.ok(r.TrySend("d", hi))
		t.receives(fresh.Socket, "hi")
		t.event(events, socket.Replaced)
		t.noMessage(old.Socket)
	})
}

func TestRequestsOnAPairThatLosesItsRouteEndAtOnce(t *testing.T) {
	onBoth(t, func(t *rig) {
		r := t.router(socket.Options{Handover: true, RequestTimeout: patience})
		t.wireRouter(r, "w")
		_, err := r.Request(t.ctx, "w", plain, hi)
		t.ok(err)
		t.wireRouter(r, "w")
		c, err := r.TryNextCompletion()
		t.ok(err)
		t.fails(c.Err, socket.ErrNotConnected)
	})
}

func TestRoutersThatDialEachOtherAgreeOnTheSmallerIDsPair(t *testing.T) {
	onBoth(t, func(t *rig) {
		for _, smallerFirst := range []bool{true, false} {
			a, b := t.router(socket.Options{ID: "a"}), t.router(socket.Options{ID: "b"})
			var dialledByA string
			if smallerFirst {
				dialledByA = t.link(a.Socket, b.Socket)
			}
			t.link(b.Socket, a.Socket)
			if !smallerFirst {
				dialledByA = t.link(a.Socket, b.Socket)
			}
			for _, peer := range append(a.Status().Peers, b.Status().Peers...) {
				equal(t, "standby", peer.Standby, peer.Endpoint != dialledByA)
			}

			events := b.Monitor()
			t.ok(a.Disconnect(dialledByA))
			t.event(events, socket.Disconnected)
			t.echo(a)
			_, err := b.Call(t.ctx, "a", hi)
			t.ok(err)
		}
	})
}
