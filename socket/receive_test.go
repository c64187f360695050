package socket_test

import (
	"context"
	"strconv"
	"syscall"
	"testing"

	"github.com/baton-go/baton/socket"
	"github.com/baton-go/baton/socket/internal/zmp"
)

func TestR14R15R22OneReceiveGivesEveryPartTheSenderAndATokenForARequest(t *testing.T) {
	onBoth(t, func(t *rig) {
		r := t.router(socket.Options{})
		w := t.wireDealer(r.Socket, "w")
		w.send(zmp.Data, 0, "a", "", "c")
		w.send(zmp.Request, 777, "d", "e")
		data, request := t.receives(r.Socket, "a", "", "c"), t.receives(r.Socket, "d", "e")
		equal(t, "senders", data.From+request.From, "ww")
		equal(t, "token of data", data.Token, 0)
		equal(t, "a request has a token", request.Token != 0, true)
		t.ok(r.Reply(t.ctx, "w", request.Token, hi))
		equal(t, "sequence", w.expect(zmp.Reply, "hi"), 777)
	})
}

func TestR16R17AReplyIsACompletionAndLeavesReceiveWithNoData(t *testing.T) {
	onBoth(t, func(t *rig) {
		a, b := t.twoRouters()
		t.echo(b)
		_, err := a.Request(t.ctx, "b", plain, hi)
		t.ok(err)
		t.has(t.completion(a.Socket).Reply, "hi")
		_, err = a.TryReceive()
		t.fails(err, socket.ErrNoData, syscall.EAGAIN)
		_, err = a.Receive(t.soon())
		t.fails(err, socket.ErrNoData, syscall.EAGAIN, context.DeadlineExceeded)
	})
}

func TestR18AMessageIsTheReceiversUntilReleasedAndReleasingTwiceIsHarmless(t *testing.T) {
	onBoth(t, func(t *rig) {
		r, d := t.routerAndDealer()
		var kept []socket.Message
		for i := range 200 {
			t.ok(d.Send(t.ctx, hi))
			released := t.next(r.Socket)
			released.Release()
			t.ok(d.Send(t.ctx, parts(strconv.Itoa(i))...))
			kept = append(kept, t.next(r.Socket))
			released.Release()
		}
		for i, m := range kept {
			t.has(m, strconv.Itoa(i))
		}
		failed, err := r.TryReceive()
		t.fails(err, socket.ErrNoData)
		t.has(failed)
		failed.Release()
	})
}

func TestR19ReceiveHasRoomForAnyNumberOfParts(t *testing.T) {
	onBoth(t, func(t *rig) {
		r, d := t.routerAndDealer()
		most := make([][]byte, zmp.MaxParts+1)
		t.fails(d.Send(t.ctx, most...), socket.ErrInvalidArgument)
		t.ok(d.Send(t.ctx, most[1:]...))
		equal(t, "parts", len(t.next(r.Socket).Parts), zmp.MaxParts)
	})
}

func TestR20AReplyOnARoutersApplicationLaneEndsTheConnection(t *testing.T) {
	onBoth(t, func(t *rig) {
		r := t.router(socket.Options{})
		events := r.Monitor()
		fromRouter, completion := t.wireRouter(r, "router")
		for kind, w := range map[zmp.Kind]*wire{zmp.Reply: fromRouter, zmp.ErrorReply: t.wireDealer(r.Socket, "dealer")} {
			w.send(kind, 1, "stray")
			w.expectError(zmp.Other)
			t.fails(t.event(events, socket.Disconnected).Err, socket.ErrProtocol, syscall.EPROTO)
		}
		completion.expectEnd()
		t.noMessage(r.Socket)
	})
}

func TestR21TheSentOnPartsOfARequestArePlainData(t *testing.T) {
	onBoth(t, func(t *rig) {
		r := t.router(socket.Options{})
		w := t.wireDealer(r.Socket, "w")
		w.send(zmp.Request, 5, "a", "b")
		t.ok(r.Send(t.ctx, "w", t.next(r.Socket).Parts...))
		equal(t, "sequence", w.expect(zmp.Data, "a", "b"), 0)
	})
}

func TestR23OneSequenceOnTwoConnectionsOfOneIDGivesTwoTokens(t *testing.T) {
	onBoth(t, func(t *rig) {
		r := t.router(socket.Options{Handover: true})
		older, newer := t.wireDealer(r.Socket, "w"), t.wireDealer(r.Socket, "w")
		older.send(zmp.Request, 1, "older")
		first := t.receives(r.Socket, "older")
		newer.send(zmp.Request, 1, "newer")
		second := t.receives(r.Socket, "newer")
		t.ok(r.Reply(t.ctx, "w", second.Token, second.Parts...))
		t.ok(r.Reply(t.ctx, "w", first.Token, first.Parts...))
		older.expect(zmp.Reply, "older")
		newer.expect(zmp.Reply, "newer")
	})
}

func TestR24ALiveSequenceRepeatedEndsTheConnection(t *testing.T) {
	onBoth(t, func(t *rig) {
		r := t.router(socket.Options{})
		w, events := t.wireDealer(r.Socket, "w"), r.Monitor()
		for _, answered := range []uint64{9, 9, 3, 3} {
			w.send(zmp.Request, answered, "again")
			t.ok(r.Respond(t.receives(r.Socket, "again").Token, hi))
			w.expect(zmp.Reply, "hi")
		}
		w.send(zmp.Request, 4, "first")
		w.send(zmp.Request, 4, "repeat")
		w.expectError(zmp.Other)
		t.fails(t.event(events, socket.Disconnected).Err, syscall.EPROTO)
		t.receives(r.Socket, "first")
		t.noMessage(r.Socket)
	})
}

func TestReceiveTakesPeersInTurn(t *testing.T) {
	onBoth(t, func(t *rig) {
		r := t.router(socket.Options{})
		for i, id := range []string{"a", "b", "c"} {
			w := t.wireDealer(r.Socket, id)
			for n := range 3 {
				w.send(zmp.Data, 0, id+strconv.Itoa(n))
			}
			t.until("all queued", func() bool { return r.Status().ReceiveRecords == 3*(i+1) })
		}
		for _, want := range []string{"a0", "b0", "c0", "a1", "b1", "c1", "a2", "b2", "c2"} {
			t.receives(r.Socket, want)
		}
	})
}

func TestADealersReplyWaitsForTheDataAheadOfIt(t *testing.T) {
	onBoth(t, func(t *rig) {
		r, d := t.routerAndDealer()
		request := t.pending(d, r)
		t.ok(r.Send(t.ctx, "d", parts("progress")...))
		t.ok(r.Respond(request.Token, hi))
		_, err := d.NextCompletion(t.soon())
		t.fails(err, socket.ErrNoData)
		t.receives(d.Socket, "progress")
		t.has(t.completion(d.Socket).Reply, "hi")
	})
}

func TestABlockedHandlerHoldsUpOnlyItsPeersNextMessages(t *testing.T) {
	onBoth(t, func(t *rig) {
		r, stuck := t.routerAndDealer()
		release, handled := make(chan struct{}), make(chan string, 2)
		t.serve(r.Socket, func(m socket.Message) {
			if m.Token != 0 {
				_ = r.Respond(m.Token, hi)
			}
			if m.From == "d" {
				<-release
				handled <- string(m.Parts[0])
			}
		})
		// The reply goes out, and controls come in, while the handler is still running.
		_, err := stuck.Call(t.ctx, parts("one")...)
		t.ok(err)
		t.ok(stuck.Send(t.ctx, parts("two")...))
		t.setWeight(stuck.Socket, r.Socket, 1)

		other := t.dealer(socket.Options{})
		t.link(other.Socket, r.Socket)
		_, err = other.Call(t.ctx, hi)
		t.ok(err)
		close(release)
		equal(t, "order", <-handled+<-handled, "onetwo")
	})
}

func TestAHandlerCanCallItsPeerBackAndCloseTheSocket(t *testing.T) {
	onBoth(t, func(t *rig) {
		a, b := t.twoRouters()
		t.echo(a, "from a")
		served := inBackground(func() error {
			return b.Serve(t.ctx, func(m socket.Message) {
				reply, _ := b.Call(t.ctx, m.From, m.Parts...)
				_ = b.Respond(m.Token, reply.Parts...)
				b.Close()
			})
		})
		reply, err := a.Call(t.ctx, "b", hi)
		t.ok(err)
		t.has(reply, "hi", "from a")
		t.ok(served())
	})
}

func TestServeAndReceiveTakeOverFromEachOther(t *testing.T) {
	onBoth(t, func(t *rig) {
		r, d := t.routerAndDealer()
		const count = 5000
		sent := inBackground(func() (err error) {
			for i := 0; i < count && err == nil; i++ {
				err = d.Send(t.ctx, parts(strconv.Itoa(i))...)
			}
			return err
		})
		var got []socket.Message
		for len(got) < count {
			ctx, stop := context.WithCancel(t.ctx)
			t.ok(r.Serve(ctx, func(m socket.Message) {
				got = append(got, m)
				stop()
			}))
			stop()
			if len(got) < count {
				got = append(got, t.next(r.Socket))
			}
		}
		t.ok(sent())
		for i, m := range got {
			t.has(m, strconv.Itoa(i))
		}
	})
}
