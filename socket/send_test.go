package socket_test

import (
	"bytes"
	"context"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/baton-go/baton/socket"
	"github.com/baton-go/baton/socket/internal/zmp"
)

// writable checks that the next completion tells the holder of a wait token to try again.
func (t *rig) writable(s *socket.Socket, token socket.ID, tag uint64, peer string) {
	t.Helper()
	if c := t.completion(s); token == 0 || c.ID != token || c.Tag != tag || c.Peer != peer || !c.Writable || c.Err != nil {
		t.Fatalf("got %+v, want token %d with tag %d writable for %q", c, token, tag, peer)
	}
}

func TestR25R26R31ASubmitKeepsNothingOfTheCallersAndAFailedOneSendsNothing(t *testing.T) {
	onBoth(t, func(t *rig) {
		r, d := t.paused(socket.Options{})
		buffer := []byte("refused")
		token, err := r.Offer("d", 0, buffer, buffer)
		t.fails(err, socket.ErrBackpressured, syscall.EAGAIN)
		t.ok(d.Resume())
		t.writable(r.Socket, token, 0, "d")

		copy(buffer, "allowed")
		token, err = r.Offer("d", 0, buffer, buffer)
		t.ok(err)
		equal(t, "token", token, 0)
		clear(buffer)
		t.receives(d.Socket, "allowed", "allowed")
		t.noCompletion(r.Socket)
	})
}

func TestR30ABlockingSendWaitsUpToSendTimeoutAndLeavesNoCompletion(t *testing.T) {
	onBoth(t, func(t *rig) {
		hasty, _ := t.paused(socket.Options{SendTimeout: 30 * time.Millisecond})
		start := time.Now()
		t.fails(hasty.Send(t.ctx, "d", hi), socket.ErrBackpressured, syscall.EAGAIN)
		equal(t, "it waited", time.Since(start) >= 30*time.Millisecond, true)

		r, d := t.paused(socket.Options{})
		sent := inBackground(func() error { return r.Send(t.ctx, "d", hi) })
		ctx, cancel := context.WithCancel(t.ctx)
		time.AfterFunc(10*time.Millisecond, cancel)
		t.fails(r.Send(ctx, "d", parts("cancelled")...), socket.ErrTerminated, context.Canceled)
		t.ok(d.Resume())
		t.ok(sent())
		t.receives(d.Socket, "hi")
		t.noCompletion(r.Socket)
	})
}

func TestR33R52CreditWakesOnlyThatPeersTokenOnceAndHoldsReadinessUntilRead(t *testing.T) {
	onBoth(t, func(t *rig) {
		r := t.router(socket.Options{SendHighWater: 100_000})
		reading, events := t.wireDealer(r.Socket, "reading"), r.Monitor()
		full := func(id string, tag uint64) (token socket.ID, queued int) {
			for token == 0 {
				queued += t.clog(r, id, block)
				if token, _ = r.Offer(id, tag, []byte(block)); token == 0 {
					queued++
				}
			}
			return token, queued
		}
		t.wireDealer(r.Socket, "paused").flow(true, 1)
		t.event(events, socket.SendPaused)
		_, err := r.Offer("paused", 1, hi)
		t.fails(err, socket.ErrBackpressured)
		token, queued := full("reading", 2)

		for range queued {
			reading.expect(zmp.Data, block)
		}
		t.polls(r.Socket, socket.PollCompletion)
		reading.flow(true, 1) // now only the unread completion can hold PollOut
		t.event(events, socket.SendPaused)
		equal(t, "readiness", r.Readiness(), socket.PollOut|socket.PollCompletion)
		equal(t, "readiness again", r.Readiness(), socket.PollOut|socket.PollCompletion)
		t.writable(r.Socket, token, 2, "reading")
		t.noCompletion(r.Socket)
		equal(t, "readiness when drained", r.Readiness(), 0)
	})
}

func TestAHighWaterMarkCountsBytesAndSixtyFourForEachPart(test *testing.T) {
	t := newRig(test, "inproc")
	r := t.router(socket.Options{SendHighWater: 1000})
	t.wireDealer(r.Socket, "w")
	for r.Send(t.soon(), "w", make([]byte, 72), nil) == nil {
	}
	equal(t, "queued", [2]int{r.Status().SendRecords, r.Status().SendBytes}, [2]int{5, 1000})

	t.wireDealer(r.Socket, "empty")
	t.ok(r.TrySend("empty", make([]byte, 1<<20)))
	t.fails(r.TrySend("empty", nil), socket.ErrBackpressured)
}

func TestR34DisconnectingAPeerEndsItsTokensAndRequests(t *testing.T) {
	onBoth(t, func(t *rig) {
		a, b := t.twoRouters()
		request, err := a.Request(t.ctx, "b", plain, hi)
		t.ok(err)
		t.pause(b.Socket, a.Socket)
		token, _ := a.Offer("b", 8, hi)
		t.ok(a.DisconnectPeer("b"))
		writable := map[socket.ID]bool{}
		for range 2 {
			c := t.completion(a.Socket)
			t.fails(c.Err, socket.ErrNotFound, syscall.ENOENT)
			writable[c.ID] = c.Writable
		}
		equal(t, "kinds", [2]bool{writable[token], writable[request]}, [2]bool{true, false})
		t.fails(a.TrySend("b", hi), socket.ErrNotConnected)
	})
}

func TestR35R58ATokenFollowsItsIDToANewConnectionWhichInheritsNothing(t *testing.T) {
	onBoth(t, func(t *rig) {
		r := t.router(socket.Options{})
		old, events := t.wireDealer(r.Socket, "w"), r.Monitor()
		t.clog(r, "w", block)
		old.flow(true, 50)
		t.event(events, socket.SendPaused)
		token, _ := r.Offer("w", 3, hi)
		old.conn.Close()
		t.event(events, socket.Disconnected)
		t.wireDealer(r.Socket, "another")
		t.noCompletion(r.Socket)

		fresh := t.wireDealer(r.Socket, "w")
		t.writable(r.Socket, token, 3, "w")
		t.ok(r.TrySend("w", hi))
		fresh.expect(zmp.Data, "hi")
		fresh.flow(true, 1)
		equal(t, "epoch", t.event(events, socket.SendPaused).Value, 1)
	})
}

func TestR36ConcurrentRecordsArriveWholeOrNotAtAll(t *testing.T) {
	onBoth(t, func(t *rig) {
		r, d := t.router(socket.Options{ReceiveHighWater: 2000}), t.dealer(socket.Options{SendHighWater: 2000})
		t.link(d.Socket, r.Socket)
		const senders, each = 4, 300
		var running sync.WaitGroup
		defer running.Wait()
		for sender := range senders {
			running.Go(func() {
				part := bytes.Repeat([]byte{byte(sender)}, 100)
				for range each {
					if d.TrySend(part, part, part) != nil && d.Send(t.ctx, part, part, part) != nil {
						return
					}
				}
			})
		}
		for range senders * each {
			m := t.next(r.Socket)
			part := string(m.Parts[0])
			t.has(m, part, part, part)
		}
		t.noMessage(r.Socket)

		// Nor does a record that its connection cuts short appear.
		cut, events := t.wireDealer(r.Socket, "cut"), r.Monitor()
		cut.writeHex("5a01010000000001 61")
		cut.conn.Close()
		t.fails(t.event(events, socket.Disconnected).Err, socket.ErrProtocol)
		t.noMessage(r.Socket)
	})
}

func TestDisconnectStillSendsWhatIsQueued(t *testing.T) {
	onBoth(t, func(t *rig) {
		r, d := t.router(socket.Options{}), t.dealer(socket.Options{Linger: patience})
		url := t.link(d.Socket, r.Socket)
		for range 50 {
			t.ok(d.Send(t.ctx, []byte(block)))
		}
		t.ok(d.Disconnect(url))
		t.fails(d.TrySend(hi), socket.ErrBackpressured)
		for range 50 {
			t.receives(r.Socket, block)
		}
	})
}
