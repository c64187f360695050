package socket_test

import (
	"syscall"
	"testing"

	"github.com/baton-go/baton/socket"
)

// polls waits for a condition.
func (t *rig) polls(s *socket.Socket, want socket.Readiness) {
	t.Helper()
	poller := socket.NewPoller()
	t.ok(poller.Add(s, want))
	defer poller.Remove(s)
	ready, err := poller.Wait(t.ctx, nil)
	t.ok(err)
	equal(t, "polled", ready[0], socket.Polled{Socket: s, Ready: want})
}

func TestR51PollInMeansAWholeRecordAndPollOutOnlyAChance(t *testing.T) {
	onBoth(t, func(t *rig) {
		r, _ := t.paused(socket.Options{})
		equal(t, "readiness", r.Readiness(), 0)
		w := t.wireDealer(r.Socket, "w")
		t.polls(r.Socket, socket.PollOut)
		t.fails(r.TrySend("d", hi), socket.ErrBackpressured)

		poller := socket.NewPoller()
		t.ok(poller.Add(r.Socket, socket.PollIn))
		w.writeHex("5a01010000000001 61")
		_, err := poller.Wait(t.soon(), nil)
		t.fails(err, socket.ErrNoData)
		w.writeHex("5a01000000000001 62")
		t.polls(r.Socket, socket.PollIn)
		t.polls(r.Socket, socket.PollIn)
		t.receives(r.Socket, "a", "b")
		equal(t, "readiness", r.Readiness(), socket.PollOut)
	})
}

func TestOnePollerHoldsCompletionsAndAClosedSocketIsReportedOnce(test *testing.T) {
	t := newRig(test, "inproc")
	a, b := t.twoRouters()
	first, second := socket.NewPoller(), socket.NewPoller()
	t.ok(first.Add(a.Socket, socket.PollCompletion))
	t.fails(second.Add(a.Socket, socket.PollCompletion), socket.ErrInvalidState, syscall.EBUSY)
	first.Remove(a.Socket)
	t.ok(second.Add(a.Socket, socket.PollCompletion))
	t.ok(second.Add(b.Socket, socket.PollIn))

	closed := inBackground(b.Close)
	ready, err := second.Wait(t.ctx, nil)
	t.ok(err)
	equal(t, "polled", ready[0], socket.Polled{Socket: b.Socket, Ready: socket.PollClosed})
	_, err = second.Wait(t.soon(), nil)
	t.fails(err, socket.ErrNoData)
	t.ok(closed())
}

func TestAFullMonitorDropsNewEventsAndHoldsNothingUp(test *testing.T) {
	t := newRig(test, "inproc")
	r := t.router(socket.Options{})
	w, events := t.wireDealer(r.Socket, "w"), r.Monitor(socket.PeerWeightChanged)
	for weight := range 5000 {
		w.weight(weight)
	}
	w.writeHex("5a01000000000002 6869")
	t.receives(r.Socket, "hi")
	t.ok(r.Close())
	var count uint64
	for e := range events.Events {
		equal(t, "weight", e.Value, count)
		count++
	}
	equal(t, "events", count, 4096)
}
