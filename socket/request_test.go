package socket_test

import (
	"context"
	"encoding/binary"
	"errors"
	"syscall"
	"testing"
	"time"

	"github.com/baton-go/baton/socket"
	"github.com/baton-go/baton/socket/internal/zmp"
)

func admitted(err error) bool {
	failure, ok := errors.AsType[*socket.Error](err)
	return ok && failure.Admitted
}

func TestR27R29AFailedRequestHasNoIDAndNoCompletion(t *testing.T) {
	onBoth(t, func(t *rig) {
		a, b := t.twoRouters()
		t.link(t.dealer(socket.Options{ID: "d"}).Socket, a.Socket)
		options := socket.RequestOptions{Done: func(c socket.Completion) { t.Errorf("got completion %+v", c) }}
		refused := func(to string, parts [][]byte, want ...error) {
			t.Helper()
			id, err := a.Request(t.ctx, to, options, parts...)
			t.fails(err, want...)
			equal(t, "id", id, 0)
			equal(t, "admitted", admitted(err), false)
		}
		refused("b", nil, socket.ErrInvalidArgument, syscall.EINVAL)
		refused("nobody", parts("x"), socket.ErrNotFound, syscall.ENOENT)
		refused("d", parts("x"), socket.ErrNotAdmitted, syscall.EPROTOTYPE)
		t.ok(a.Send(t.ctx, "d", hi))
		t.ok(a.Send(t.ctx, "b", hi))
		t.receives(b.Socket, "hi")
		equal(t, "requests", a.Status().Requests, 0)
	})
}

func TestR37AnAdmittedRequestHasExactlyOneCompletion(t *testing.T) {
	onBoth(t, func(t *rig) {
		r := t.router(socket.Options{})
		application, completion := t.wireRouter(r, "w")
		_, stranger := t.wireRouter(r, "stranger")
		id, err := r.Request(t.ctx, "w", socket.RequestOptions{Tag: 42}, hi)
		t.ok(err)
		sequence := application.expect(zmp.Request, "hi")

		events := r.Monitor()
		stranger.send(zmp.Reply, sequence, "from another peer")
		stranger.flow(true, 1)
		t.event(events, socket.SendPaused)
		completion.send(zmp.Reply, sequence+1, "unknown")
		completion.send(zmp.Reply, sequence, "a", "b")
		completion.send(zmp.Reply, sequence, "repeat")
		completion.conn.Close()
		t.event(events, socket.Disconnected)

		c := t.completion(r.Socket)
		t.ok(c.Err)
		t.has(c.Reply, "a", "b")
		if id == 0 || c.ID != id || c.Tag != 42 || c.Peer != "w" || c.Writable {
			t.Fatalf("got %+v for request %d", c, id)
		}
		t.noCompletion(r.Socket)
	})
}

func TestR38AnOfferedRequestGetsATokenIfBlockedOrUnreadyButNotIfUnroutable(t *testing.T) {
	onBoth(t, func(t *rig) {
		a, b := t.router(socket.Options{}), t.router(socket.Options{ID: "b"})
		token, err := a.OfferRequest("b", plain, hi)
		t.fails(err, socket.ErrNotConnected, syscall.EHOSTUNREACH)
		equal(t, "token", token, 0)

		url := t.bind(b.Socket)
		t.ok(b.SetWeight(0))
		t.ok(a.ConnectTo(url, "b"))
		token, err = a.OfferRequest("b", socket.RequestOptions{Tag: 6}, parts("refused")...)
		t.fails(err, socket.ErrBackpressured, syscall.EAGAIN)
		t.ok(b.SetWeight(1))
		t.writable(a.Socket, token, 6, "b")
		id, err := a.OfferRequest("b", plain, hi)
		t.ok(err)
		equal(t, "ids differ", id != token, true)
		t.receives(b.Socket, "hi")
	})
}

func TestR39ARequestWithoutATimeoutTakesTheSockets(t *testing.T) {
	onBoth(t, func(t *rig) {
		d := t.dealer(socket.Options{RequestTimeout: 30 * time.Millisecond})
		t.link(d.Socket, t.router(socket.Options{}).Socket)
		start := time.Now()
		for _, timeout := range []time.Duration{patience, 0} {
			_, err := d.Request(t.ctx, socket.RequestOptions{Timeout: timeout, Tag: uint64(timeout)}, hi)
			t.ok(err)
		}
		c := t.completion(d.Socket)
		t.fails(c.Err, socket.ErrTimedOut, syscall.ETIMEDOUT)
		equal(t, "tag", c.Tag, 0)
		equal(t, "it waited", time.Since(start) >= 30*time.Millisecond, true)

		_, err := d.Call(context.Background(), hi)
		t.fails(err, socket.ErrTimedOut)
		t.noCompletion(d.Socket)
	})
}

func TestR40AnErrorReplyGivesItsResultAndRemainingParts(t *testing.T) {
	onBoth(t, func(t *rig) {
		d := t.dealer(socket.Options{})
		w := t.wires(d.Socket, zmp.Router, "w", 1)[0]
		errno := func(n uint32) string { return string(binary.BigEndian.AppendUint32(nil, n)) }
		for first, want := range map[string]socket.Result{
			errno(2): socket.ErrNotFound, errno(13): socket.ErrRejected, errno(16): socket.ErrBusy,
			errno(17): socket.ErrConflict, errno(110): socket.ErrTimedOut, errno(156384765): socket.ErrTerminated,
			errno(5): socket.ErrInternal, errno(0): socket.ErrProtocol, "bad": socket.ErrProtocol,
		} {
			_, err := d.Request(t.ctx, plain, hi)
			t.ok(err)
			w.send(zmp.ErrorReply, w.expect(zmp.Request, "hi"), first, "why")
			c := t.completion(d.Socket)
			if t.fails(c.Err, want); want == socket.ErrProtocol {
				t.has(c.Reply)
			} else {
				t.has(c.Reply, "why")
			}
		}
	})
}

func TestR41TheTimeoutStartsAtAdmissionAndALostPairEndsItAtOnce(t *testing.T) {
	onBoth(t, func(t *rig) {
		a, b := t.twoRouters()
		t.pause(b.Socket, a.Socket)
		brief := socket.RequestOptions{Timeout: 10 * time.Millisecond}
		token, _ := a.OfferRequest("b", brief, hi)
		_, err := a.NextCompletion(t.soon())
		t.fails(err, socket.ErrNoData)
		t.ok(b.Resume())
		t.writable(a.Socket, token, 0, "b")

		for lost := range 2 {
			id := string(rune('0' + lost))
			lanes := t.wires(a.Socket, zmp.Router, id, 2)
			_, err = a.Request(t.ctx, id, socket.RequestOptions{Timeout: time.Hour}, hi)
			t.ok(err)
			lanes[0].expect(zmp.Request, "hi")
			lanes[lost].conn.Close()
			err = t.completion(a.Socket).Err
			t.fails(err, socket.ErrNotConnected, syscall.EHOSTUNREACH)
			equal(t, "admitted", admitted(err), true)
		}
	})
}

func TestR42WithNoSlotFreeARequestIsRefusedAtOnce(t *testing.T) {
	onBoth(t, func(t *rig) {
		a, b := t.twoRouters()
		_, err := a.Request(t.ctx, "b", socket.RequestOptions{Timeout: 1}, hi)
		t.ok(err)
		t.polls(a.Socket, socket.PollCompletion) // an unread completion keeps its slot
		t.link(t.dealer(socket.Options{ID: "d"}).Socket, a.Socket)
		t.pause(b.Socket, a.Socket)
		for range 65_535 {
			if token, _ := a.Offer("b", 0, hi); token == 0 {
				t.Fatal("no token")
			}
		}
		t.link(t.router(socket.Options{ID: "free"}).Socket, a.Socket)

		id, err := a.Request(t.ctx, "free", plain, hi)
		t.fails(err, socket.ErrBackpressured, syscall.EAGAIN)
		t.ok(t.ctx.Err())
		token, err := a.OfferRequest("free", plain, hi)
		t.fails(err, socket.ErrBackpressured, syscall.EAGAIN)
		equal(t, "ids", id|token, 0)
		_, err = a.Offer("b", 0, hi)
		t.fails(err, socket.ErrOutOfMemory, syscall.ENOMEM)
		t.ok(a.TrySend("d", hi))

		t.fails(t.completion(a.Socket).Err, socket.ErrTimedOut)
		_, err = a.TryRequest("free", plain, hi)
		t.ok(err)
	})
}

func TestACallEndsWithItsContextAndFreesItsSlot(t *testing.T) {
	onBoth(t, func(t *rig) {
		r, d := t.routerAndDealer()
		ctx, cancel := context.WithCancel(t.ctx)
		called := inBackground(func() error {
			_, err := d.Call(ctx, hi)
			return err
		})
		abandoned := t.next(r.Socket)
		cancel()
		err := called()
		t.fails(err, socket.ErrTerminated, context.Canceled)
		equal(t, "admitted", admitted(err), true)
		equal(t, "requests", d.Status().Requests, 0)

		_, err = d.Call(t.soon(), hi)
		t.fails(err, socket.ErrTimedOut, context.DeadlineExceeded)
		t.ok(r.Respond(abandoned.Token, parts("late")...))
		t.echo(r)
		reply, err := d.Call(t.ctx, parts("fresh")...)
		t.ok(err)
		t.has(reply, "fresh")
	})
}

func TestTwoSocketsDoNotStartAtOneSequence(test *testing.T) {
	t := newRig(test, "inproc")
	var first [2]uint64
	for i := range first {
		d := t.dealer(socket.Options{ID: "same"})
		w := t.wires(d.Socket, zmp.Router, "w", 1)[0]
		_, err := d.Request(t.ctx, plain, hi)
		t.ok(err)
		first[i] = w.expect(zmp.Request, "hi")
	}
	equal(t, "sequences differ", first[0] != first[1], true)
}
