package socket_test

import (
	"errors"
	"syscall"
	"testing"
	"time"

	"github.com/baton-go/baton/socket"
	"github.com/baton-go/baton/socket/internal/zmp"
)

func TestR28R29R43R49OnlyASuccessfulReplyUsesTheTokenUp(t *testing.T) {
	onBoth(t, func(t *rig) {
		r, d := t.router(socket.Options{}), t.dealer(socket.Options{ID: "d", MaxRecordSize: 10})
		t.link(d.Socket, r.Socket)
		token := t.pending(d, r).Token
		t.fails(r.Reply(t.ctx, "other", token, hi), socket.ErrNotFound, syscall.ENOENT)
		t.fails(r.Reply(t.ctx, "d", token+1, hi), socket.ErrNotFound)
		t.fails(r.Reply(t.ctx, "d", 0, hi), socket.ErrNotFound)
		t.fails(r.Reply(t.ctx, "d", token), socket.ErrInvalidArgument, syscall.EINVAL)
		t.fails(r.Reply(t.ctx, "d", token, []byte(block)), socket.ErrInvalidArgument, syscall.EMSGSIZE)
		t.ok(r.Reply(t.ctx, "d", token, hi))
		t.fails(r.Reply(t.ctx, "d", token, hi), socket.ErrNotFound)
		t.has(t.completion(d.Socket).Reply, "hi")
		t.noCompletion(r.Socket)
	})
}

func TestR44R50AReplyToADealerWaitsOutAPauseAndCanBeRetried(t *testing.T) {
	onBoth(t, func(t *rig) {
		r, d := t.paused(socket.Options{SendTimeout: 20 * time.Millisecond})
		token, events := t.pending(d, r).Token, r.Monitor()
		t.fails(r.Reply(t.ctx, "d", token, hi), socket.ErrBackpressured, syscall.EAGAIN)
		t.ok(d.Resume())
		t.event(events, socket.SendResumed)
		t.ok(r.Reply(t.ctx, "d", token, hi))
		t.has(t.completion(d.Socket).Reply, "hi")
	})
}

func TestR45ASecondReplyUnderWayIsBusyAndLeavesTheFirstAlone(t *testing.T) {
	onBoth(t, func(t *rig) {
		r, d := t.paused(socket.Options{})
		token := t.pending(d, r).Token
		results := make(chan error, 2)
		for range 2 {
			go func() { results <- r.Reply(t.ctx, "d", token, hi) }()
		}
		t.fails(<-results, socket.ErrInvalidState, syscall.EBUSY)
		t.ok(d.Resume())
		t.ok(<-results)
		t.has(t.completion(d.Socket).Reply, "hi")
	})
}

func TestR46ATokenOutlivesItsConnectionButNotItsPeerOrSocket(t *testing.T) {
	onBoth(t, func(t *rig) {
		r := t.router(socket.Options{})
		old, events := t.wireDealer(r.Socket, "w"), r.Monitor()
		old.send(zmp.Request, 7, "survives")
		old.send(zmp.Request, 8, "removed")
		survives, removed := t.next(r.Socket).Token, t.next(r.Socket).Token
		old.conn.Close()
		t.event(events, socket.Disconnected)
		t.fails(r.Reply(t.soon(), "w", survives, hi), socket.ErrBackpressured)
		replied := inBackground(func() error { return r.Reply(t.ctx, "w", survives, hi) })
		equal(t, "sequence", t.wireDealer(r.Socket, "w").expect(zmp.Reply, "hi"), 7)
		t.ok(replied())
		t.ok(r.DisconnectPeer("w"))
		t.fails(r.Reply(t.ctx, "w", removed, hi), socket.ErrNotFound, syscall.ENOENT)

		d := t.dealer(socket.Options{ID: "d"})
		t.link(d.Socket, r.Socket)
		_, err := d.Call(t.soon(), hi)
		t.fails(err, socket.ErrTimedOut)
		t.ok(r.Reply(t.ctx, "d", t.next(r.Socket).Token, hi))
		last := t.pending(d, r).Token
		t.ok(r.Close())
		t.fails(r.Reply(t.ctx, "d", last, hi), socket.ErrTerminated, syscall.ESHUTDOWN)
	})
}

func TestR47R48AtTheTokenLimitRequestsWaitAndFreedTokensGoInTurn(t *testing.T) {
	onBoth(t, func(t *rig) {
		r := t.router(socket.Options{})
		var flood []byte
		for sequence := range uint64(65_536) {
			flood = zmp.AppendRecord(flood, zmp.Request, sequence+1, parts(""))
		}
		hog := t.wireDealer(r.Socket, "hog")
		written := inBackground(func() error {
			_, err := hog.conn.Write(flood)
			return err
		})
		var held []socket.Token
		for range 65_536 {
			held = append(held, t.next(r.Socket).Token)
		}
		t.ok(written())

		for _, id := range []string{"a", "b"} {
			batch := zmp.AppendRecord(nil, zmp.Data, 0, parts(id+" ahead"))
			batch = zmp.AppendRecord(batch, zmp.Request, 1, parts(id+"1"))
			batch = zmp.AppendRecord(batch, zmp.Request, 2, parts(id+"2"))
			t.wireDealer(r.Socket, id).write(zmp.AppendRecord(batch, zmp.Data, 0, parts(id+" behind")))
			t.receives(r.Socket, id+" ahead")
		}
		equal(t, "PollIn", r.Readiness()&socket.PollIn, 0)
		hog.send(zmp.Data, 0, "data still flows")
		t.receives(r.Socket, "data still flows")

		for i, want := range [][]string{{"a1"}, {"b1"}, {"a2", "a behind"}, {"b2", "b behind"}} {
			t.noMessage(r.Socket)
			t.ok(r.Reply(t.ctx, "hog", held[i], hi))
			for _, text := range want {
				t.receives(r.Socket, text)
			}
		}
		equal(t, "tokens", r.Status().ReplyTokens, 65_536)
	})
}

func TestR50R53OnlyRepliesToADealerShareItsHighWaterMarkWhateverReadinessSays(t *testing.T) {
	onBoth(t, func(t *rig) {
		r := t.router(socket.Options{SendHighWater: 1000})
		application, completion := t.wireRouter(r, "router")
		events := r.Monitor()
		t.clog(r, "router", block)
		completion.flow(true, 1)
		t.event(events, socket.SendPaused)
		equal(t, "readiness", r.Readiness(), 0)
		for sequence := range uint64(200) {
			application.send(zmp.Request, sequence+1, "q")
			t.ok(r.Reply(t.ctx, "router", t.next(r.Socket).Token, []byte(block)))
		}
		completion.expect(zmp.Reply, block)

		dealer := t.wireDealer(r.Socket, "dealer")
		t.wireDealer(r.Socket, "idle")
		var err error
		for sequence := uint64(1); err == nil && sequence < 1000; sequence++ {
			dealer.send(zmp.Request, sequence, "q")
			err = r.Reply(t.soon(), "dealer", t.next(r.Socket).Token, []byte(block))
		}
		t.fails(err, socket.ErrBackpressured)
		equal(t, "readiness", r.Readiness(), socket.PollOut)
	})
}

func TestRespondAlwaysFreesTheToken(t *testing.T) {
	onBoth(t, func(t *rig) {
		r, d := t.router(socket.Options{}), t.dealer(socket.Options{MaxRecordSize: 10})
		t.link(d.Socket, r.Socket)
		t.fails(r.Respond(t.pending(d, r).Token, []byte(block)), syscall.EMSGSIZE)
		t.fails(t.completion(d.Socket).Err, socket.ErrInvalidArgument)

		token := t.pending(d, r).Token
		t.pause(d.Socket, r.Socket)
		responded := inBackground(func() error { return r.Respond(token, hi) })
		t.ok(d.Close())
		t.fails(responded(), socket.ErrNotConnected)
		equal(t, "tokens", r.Status().ReplyTokens, 0)
	})
}

func TestAPeerThatAsksAndNeverReadsIsDisconnected(t *testing.T) {
	onBoth(t, func(t *rig) {
		r := t.router(socket.Options{MemoryLimit: 4 << 20, SendTimeout: 20 * time.Millisecond})
		w, events := t.wireDealer(r.Socket, "w"), r.Monitor()
		var err error
		for sequence := uint64(1); !errors.Is(err, socket.ErrBackpressured); sequence++ {
			w.send(zmp.Request, sequence, "q")
			err = r.Respond(t.next(r.Socket).Token, []byte(block))
			equal(t, "memory is within the limit", r.Status().Memory < 1<<20, true)
		}
		t.event(events, socket.Disconnected)
		t.until("memory freed", func() bool { return r.Status().Memory == 0 })
	})
}

func TestRefusalsToAPeerThatNeverReadsCostBoundedMemory(test *testing.T) {
	test.Parallel()
	t := newRig(test, "inproc") // the kernel's buffers would take far longer to fill
	const limit = 1 << 20
	r := t.router(socket.Options{MemoryLimit: limit})
	w := t.wireDealer(r.Socket, "w")
	for sequence := uint64(1); sequence <= 50_000; sequence++ {
		w.send(zmp.Request, sequence, "q")
		t.fails(r.Respond(t.next(r.Socket).Token), socket.ErrInvalidArgument) // as for a reply over the peer's limit
	}
	equal(t, "memory is within the send queues' share", r.Status().Memory < limit/4, true)
}
