package socket_test

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/baton-go/baton/socket"
	"github.com/baton-go/baton/socket/internal/transport"
	"github.com/baton-go/baton/socket/internal/zmp"
)

func TestF21NothingSentToASlowPeerIsDroppedSilently(t *testing.T) {
	onBoth(t, func(t *rig) {
		r := t.router(socket.Options{SendHighWater: 50_000})
		slow, other := t.dealer(socket.Options{ID: "slow", ReceiveHighWater: 50_000}), t.dealer(socket.Options{ID: "other"})
		t.link(slow.Socket, r.Socket)
		t.link(other.Socket, r.Socket)
		var accepted []string
		padding := block[:2000]
		for i := range 10_000 {
			if err := r.TrySend("slow", parts(strconv.Itoa(i), padding)...); err == nil {
				accepted = append(accepted, strconv.Itoa(i))
			} else {
				t.fails(err, socket.ErrBackpressured)
			}
		}
		equal(t, "some were refused", len(accepted) < 10_000, true)
		t.fails(r.TrySend("unknown", hi), socket.ErrNotConnected)
		t.ok(r.TrySend("other", hi))
		t.receives(other.Socket, "hi")
		for _, want := range accepted {
			t.receives(slow.Socket, want, padding).Release()
		}
	})
}

// A blackHole passes connections on to a target, and discards their traffic while it is open.
type blackHole struct {
	url  string
	open atomic.Bool
}

func (t *rig) blackHole(target string) *blackHole {
	front, err := transport.Parse(t.freshURL())
	t.ok(err)
	back, err := transport.Parse(target)
	t.ok(err)
	listener, front, err := front.Listen()
	t.ok(err)
	t.Cleanup(func() { listener.Close() })
	hole := &blackHole{url: front.String()}
	go func() {
		for {
			in, err := listener.Accept()
			if err != nil {
				return
			}
			context.AfterFunc(t.ctx, func() { in.Close() })
			if out, err := back.Dial(t.ctx); err == nil {
				context.AfterFunc(t.ctx, func() { out.Close() })
				go hole.pass(in, out)
				go hole.pass(out, in)
			}
		}
	}()
	return hole
}

func (h *blackHole) pass(to, from net.Conn) {
	buffer := make([]byte, 4096)
	for {
		n, err := from.Read(buffer)
		if !h.open.Load() && err == nil {
			_, err = to.Write(buffer[:n])
		}
		if err != nil {
			if !h.open.Load() {
				to.Close()
			}
			return
		}
	}
}

// halfOpen returns how long both ends took to notice a dead path.
func halfOpen(t *rig, o socket.Options) time.Duration {
	o.ID = "a"
	a := t.router(o)
	o.ID = "b"
	b := t.router(o)
	hole := t.blackHole(t.bind(b.Socket))
	t.echo(b)
	t.ok(a.ConnectTo(hole.url, "b"))
	_, err := a.Call(t.ctx, "b", hi)
	t.ok(err)

	here, there, start := a.Monitor(), b.Monitor(), time.Now()
	hole.open.Store(true)
	_, err = a.Call(t.ctx, "b", hi)
	t.fails(err, socket.ErrNotConnected)
	t.fails(t.event(here, socket.Disconnected).Err, socket.ErrTimedOut)
	t.fails(t.event(there, socket.Disconnected).Err, socket.ErrTimedOut)
	took := time.Since(start)

	hole.open.Store(false)
	_, err = a.Call(t.ctx, "b", hi)
	t.ok(err)
	return took
}

func TestF23BothEndsNoticeAHalfOpenConnectionAndRecover(t *testing.T) {
	t.Parallel()
	t.Run("inproc, with the default heartbeat", func(t *testing.T) {
		synctest.Test(t, func(test *testing.T) {
			t := newRig(test, "inproc")
			if took := halfOpen(t, socket.Options{}); took > 5*time.Second {
				t.Fatalf("it took %v", took)
			}
		})
	})
	t.Run("tcp", func(t *testing.T) {
		halfOpen(newRig(t, "tcp"), socket.Options{HeartbeatTimeout: time.Second, HandshakeTimeout: 2 * time.Second})
	})
}

func TestTheHeartbeatSparesBackpressureAndPeersThatDidNotOfferOne(t *testing.T) {
	synctest.Test(t, func(test *testing.T) {
		t := newRig(test, "inproc")
		o := socket.Options{HeartbeatTimeout: time.Second, SendHighWater: 1000, ReceiveHighWater: 1000}
		r, foreign := t.router(o), t.router(o)
		o.ID = "d"
		d := t.dealer(o)
		t.link(d.Socket, r.Socket)
		w := t.wireDealer(foreign.Socket, "w")
		queued := t.clog(r, "d", block)
		time.Sleep(10 * time.Second) // the clock is synctest's

		for range queued {
			t.receives(d.Socket, block)
		}
		t.ok(foreign.Send(t.ctx, "w", hi))
		w.expect(zmp.Data, "hi")
	})
}

func TestRedialsBackOffUpToTheMaximum(t *testing.T) {
	synctest.Test(t, func(test *testing.T) {
		t := newRig(test, "inproc")
		d := t.dealer(socket.Options{ReconnectInterval: 100 * time.Millisecond, MaxReconnectInterval: 500 * time.Millisecond})
		url, events := t.freshURL(), d.Monitor()
		t.ok(d.Connect(url))
		for _, want := range []uint64{100, 200, 400, 500, 500} {
			e := t.event(events, socket.Retrying)
			t.fails(e.Err, syscall.ECONNREFUSED)
			equal(t, "pause", e.Value, want)
		}
		_, err := t.router(socket.Options{}).Bind(url)
		t.ok(err)
		t.event(events, socket.Ready)
	})
}

func TestF24CloseWithABacklogReturnsReportsAndWakesEverybody(t *testing.T) {
	onEach(t, []string{"inproc", "tcp"}, func(t *rig) {
		before := goleak.IgnoreCurrent()
		r, err := socket.NewRouter(socket.Options{SendTimeout: socket.Unlimited})
		t.ok(err)
		application, _ := t.wireRouter(r, "w")
		outcome := make(chan error, 1)
		_, err = r.Request(t.ctx, "w", socket.RequestOptions{Done: func(c socket.Completion) { outcome <- c.Err }}, hi)
		t.ok(err)
		application.expect(zmp.Request, "hi")
		sent := t.clog(r, "w", block)
		t.ok(r.ConnectTo("inproc://absent", "absent"))
		blocked := []func() error{
			inBackground(func() error { return r.Send(t.ctx, "absent", hi) }),
			inBackground(func() error { _, err := r.Call(t.ctx, "absent", hi); return err }),
			inBackground(func() error { _, err := r.Receive(t.ctx); return err }),
			inBackground(func() error { _, err := r.NextCompletion(t.ctx); return err }),
			func() error { return <-outcome },
			r.Pause,
		}
		_, err = r.Receive(t.soon()) // by when the others are waiting
		t.fails(err, socket.ErrNoData)

		unsent, ok := errors.AsType[*socket.UnsentError](r.Close())
		equal(t, "Close reports a backlog", ok, true)
		for _, wait := range blocked {
			t.fails(wait(), socket.ErrTerminated, syscall.ESHUTDOWN)
		}
		t.ok(t.ctx.Err())
		for _, err := application.read(); err == nil; _, err = application.read() {
			sent--
		}
		equal(t, "unsent records", unsent.Records, sent)
		t.ok(r.Close())
		goleak.VerifyNone(t, before)
	})
}

func heapInUse() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc + stats.StackInuse)
}

// visit connects, sends one record and leaves. It gives up if it is not served by the deadline.
func visit(ctx context.Context, endpoint transport.Endpoint, n int, deadline time.Time) error {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	conn, err := endpoint.Dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	hello := zmp.Hello{Type: zmp.Dealer, ID: strconv.Itoa(n)}
	if err := conn.SetDeadline(deadline); err != nil {
		return err
	}
	if _, err := io.ReadFull(conn, make([]byte, 8+3+1)); err != nil {
		return err
	}
	greeting := append(hello.Frame(), zmp.Ready{Hello: hello, LaneCount: 1, Weight: zmp.DefaultWeight}.Frame()...)
	if _, err := conn.Write(greeting); err != nil {
		return err
	}
	if _, err := zmp.NewReader(0).ReadReady(conn, zmp.Hello{Type: zmp.Router, ID: "r"}, 1); err != nil {
		return err
	}
	_, err = conn.Write(zmp.AppendRecord(nil, zmp.Data, 0, parts(block[:4000])))
	return err
}

func TestF25DepartedPeersCountTowardTheMemoryLimit(t *testing.T) {
	onEach(t, []string{"inproc", "tcp"}, func(t *rig) {
		t.ctx = t.Context()
		const limit = 8 << 20
		visits := map[string]int{"inproc": 10_000, "tcp": 1000}[t.scheme] // each tcp visit uses a port up for a minute
		r := t.router(socket.Options{ID: "r", MemoryLimit: limit})
		endpoint, err := transport.Parse(t.bind(r.Socket))
		t.ok(err)
		before, served := heapInUse(), 0
		for ; served < visits; served++ {
			for r.Status().ReceiveRecords < served {
				runtime.Gosched()
			}
			wait := patience
			if r.Status().Memory >= limit/4 {
				wait = 50 * time.Millisecond
			}
			if visit(t.ctx, endpoint, served, time.Now().Add(wait)) != nil {
				break
			}
		}
		if grown := heapInUse() - before; grown > limit || served == visits {
			t.Fatalf("%d visits took %d bytes, and the limit is %d", served, grown, limit)
		}

		// Nothing was dropped to stay under it, and the other visitors get in as the backlog is read.
		for range served {
			t.receives(r.Socket, block[:4000]).Release()
		}
		for n := served + 1; n < visits; n++ {
			t.ok(visit(t.ctx, endpoint, n, time.Now().Add(patience)))
			t.receives(r.Socket, block[:4000]).Release()
		}
		if grown := heapInUse() - before; grown > limit/4 {
			t.Fatalf("departed peers left %d bytes behind", grown)
		}
	})
}

func TestRecordsThatNeverFinishArrivingCostBoundedMemory(test *testing.T) {
	t := newRig(test, "inproc")
	r := t.router(socket.Options{MemoryLimit: 8 << 20})
	header := binary.BigEndian.AppendUint32([]byte{0x5A, 1, 0, 0}, 60<<20)
	before := heapInUse()
	for i := range 20 {
		w := t.wireDealer(r.Socket, strconv.Itoa(i))
		t.ok(w.conn.SetWriteDeadline(time.Now().Add(20 * time.Millisecond)))
		_, _ = w.conn.Write(append(header, make([]byte, 1<<20)...)) // most are left waiting
	}
	if grown := heapInUse() - before; grown > 12<<20 {
		t.Fatalf("they took %d bytes", grown)
	}
}

func TestRecordsOverTheMemoryLimitPassOneAtATime(t *testing.T) {
	onBoth(t, func(t *rig) {
		r := t.router(socket.Options{MemoryLimit: 1 << 20})
		big := strings.Repeat("x", 2<<20)
		dealers := make([]*socket.Dealer, 3)
		for i := range dealers {
			dealers[i] = t.dealer(socket.Options{MemoryLimit: 1 << 20})
			t.link(dealers[i].Socket, r.Socket)
		}
		var sent []func() error
		for _, d := range dealers {
			sent = append(sent, inBackground(func() error {
				return errors.Join(d.Send(t.ctx, []byte(big)), d.Send(t.ctx, []byte(big)))
			}))
		}
		for range 6 {
			t.receives(r.Socket, big)
		}
		for _, wait := range sent {
			t.ok(wait())
		}
	})
}

func TestAPeerThatStopsInsideALargeRecordCannotHoldOthersUp(t *testing.T) {
	synctest.Test(t, func(test *testing.T) {
		t := newRig(test, "inproc")
		r, d := t.router(socket.Options{MemoryLimit: 1 << 20}), t.dealer(socket.Options{})
		t.link(d.Socket, r.Socket)
		big := strings.Repeat("x", 2<<20)
		t.wireDealer(r.Socket, "stopped").write(zmp.AppendRecord(nil, zmp.Data, 0, parts(big))[:1<<20])
		t.ok(d.Send(t.ctx, []byte(big)))
		t.receives(r.Socket, big)
	})
}

func TestLosingEitherLaneEndsTheOther(t *testing.T) {
	synctest.Test(t, func(test *testing.T) {
		t := newRig(test, "inproc")
		for lost := range 2 {
			lanes := t.wires(t.router(socket.Options{}).Socket, zmp.Router, "w", 2)
			lanes[lost].conn.Close()
			lanes[1-lost].expectEnd()
		}
	})
}
