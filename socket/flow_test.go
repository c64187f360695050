package socket_test

import (
	"syscall"
	"testing"
	"time"

	"github.com/baton-go/baton/socket"
	"github.com/baton-go/baton/socket/internal/zmp"
)

func TestR54SettingTheCurrentFlowStateSendsNothing(t *testing.T) {
	onBoth(t, func(t *rig) {
		r := t.router(socket.Options{})
		w := t.wireDealer(r.Socket, "w")
		t.ok(r.Resume())
		t.ok(r.Send(t.ctx, "w", hi))
		w.expect(zmp.Data, "hi")
		t.ok(r.Pause())
		w.expectSignal(zmp.Signal{Name: zmp.FlowState, Paused: true, Epoch: 1})
		t.ok(r.Pause())
		t.ok(r.Send(t.ctx, "w", hi))
		w.expect(zmp.Data, "hi")
	})
}

func TestR55R56OneCallReachesEveryPeerOnItsLaneWithOnlyAnEpoch(t *testing.T) {
	onBoth(t, func(t *rig) {
		r := t.router(socket.Options{})
		dealer := t.wireDealer(r.Socket, "dealer")
		_, completion := t.wireRouter(r, "router")
		t.ok(r.Pause())
		_, lateCompletion := t.wireRouter(r, "late router")
		for _, w := range []*wire{dealer, completion, lateCompletion, t.wireDealer(r.Socket, "late dealer")} {
			w.expect(zmp.Control, "FLOWSTATE\x01\x01\x00\x00\x00\x00\x00\x00\x00\x01")
		}
	})
}

func TestR56R57StaleFlowFramesAreCountedAndNotApplied(t *testing.T) {
	onBoth(t, func(t *rig) {
		r := t.router(socket.Options{Handover: true})
		replaced, current := t.wireDealer(r.Socket, "w"), t.wireDealer(r.Socket, "w")
		events := r.Monitor()
		replaced.flow(true, 9)
		replaced.send(zmp.Data, 0, "read")
		t.receives(r.Socket, "read")
		equal(t, "stale frames", r.Status().StaleFlowFrames, 1)
		equal(t, "events", len(events.Events), 0)

		current.flow(false, 5)
		for _, epoch := range []uint64{5, 4} {
			current.flow(true, epoch)
			equal(t, "epoch", t.event(events, socket.FlowStateStale).Value, epoch)
		}
		equal(t, "stale frames", r.Status().StaleFlowFrames, 3)
		t.ok(r.TrySend("w", hi))
	})
}

func TestR59APauseBlocksOnlyThatPeerAndLiftingItGuaranteesNothing(t *testing.T) {
	onBoth(t, func(t *rig) {
		r, d := t.paused(socket.Options{})
		t.link(t.dealer(socket.Options{ID: "other"}).Socket, r.Socket)
		t.fails(r.TrySend("d", hi), socket.ErrBackpressured, syscall.EAGAIN)
		t.ok(r.TrySend("other", hi))

		t.setWeight(d.Socket, r.Socket, 0)
		events := r.Monitor()
		t.ok(d.Resume())
		t.event(events, socket.SendResumed)
		t.fails(r.TrySend("d", hi), socket.ErrBackpressured, syscall.EAGAIN)
	})
}

func TestR61TheStatusCountsPausesAndTimesTheLast(t *testing.T) {
	onBoth(t, func(t *rig) {
		r, d := t.paused(socket.Options{})
		counts := func() [3]uint64 {
			s := r.Status()
			return [3]uint64{uint64(s.PausedPeers), s.Pauses, s.Resumes}
		}
		equal(t, "paused", counts(), [3]uint64{1, 1, 0})
		equal(t, "last pause", r.Status().LastPause, 0)
		start, events := time.Now(), r.Monitor()
		t.fails(r.Send(t.soon(), "d", hi), socket.ErrBackpressured)
		atLeast := time.Since(start)
		t.ok(d.Resume())
		equal(t, "writable", t.event(events, socket.SendResumed).Writable, true)
		equal(t, "resumed", counts(), [3]uint64{0, 1, 1})
		equal(t, "the pause was timed", r.Status().LastPause >= atLeast, true)

		t.pause(d.Socket, r.Socket)
		t.ok(d.Close())
		t.event(events, socket.Disconnected)
		equal(t, "gone while paused", counts(), [3]uint64{0, 2, 1})
	})
}
