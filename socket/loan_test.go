package socket_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/baton-go/baton/socket"
)

// lent returns a Dealer that has just made enough Calls for its reader to leave. The Router echoes
// every request but "hold", which it passes on unanswered.
func (t *rig) lent() (r *socket.Router, d *socket.Dealer, held chan socket.Message) {
	r, d = t.routerAndDealer()
	held = make(chan socket.Message, 1)
	t.serve(r.Socket, func(m socket.Message) {
		if string(m.Parts[0]) == "hold" {
			held <- m
		} else {
			_ = r.Respond(m.Token, m.Parts...)
		}
	})
	for lent := false; !lent; lent, _ = d.Loan() {
		t.calls(d, "again")
	}
	return r, d, held
}

func (t *rig) calls(d *socket.Dealer, text string) {
	t.Helper()
	reply, err := d.Call(t.ctx, []byte(text))
	t.ok(err)
	t.has(reply, text)
}

func (t *rig) holding(d *socket.Dealer) <-chan error {
	outcome := make(chan error, 1)
	go func() {
		_, err := d.Call(t.ctx, []byte("hold"))
		outcome <- err
	}()
	return outcome
}

// withoutTime runs a test on a clock that stands still, so that the watchdog ends no loan.
func withoutTime(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) { test(newRig(t, "inproc")) })
}

func TestACallThatReadsRunsNoOtherCallback(t *testing.T) {
	withoutTime(t, func(t *rig) {
		r, d, held := t.lent()
		outcome := t.holding(d)
		m := <-held
		synctest.Wait()
		_, borrowed := d.Loan()
		equal(t, "the Call is reading", borrowed, true)

		release := make(chan struct{})
		_, err := d.TryRequest(socket.RequestOptions{Done: func(socket.Completion) { <-release }}, []byte("other"))
		t.ok(err)
		synctest.Wait()
		t.ok(r.Respond(m.Token, m.Parts...))
		t.ok(<-outcome)
		close(release)
	})
}

func TestARouterLendsItsLaneForRepliesAndStillReceives(t *testing.T) {
	withoutTime(t, func(t *rig) {
		a, b := t.twoRouters()
		t.echo(b)
		for range 3 {
			reply, err := a.Call(t.ctx, "b", []byte("again"))
			t.ok(err)
			t.has(reply, "again")
			synctest.Wait()
		}
		began := time.Now()
		t.ok(b.Send(t.ctx, "a", []byte("news")))
		t.receives(a.Socket, "news")
		lent, _ := a.Loan()
		equal(t, "the lane is lent", lent, true)
		equal(t, "the delay", time.Since(began), 0)
	})
}

func TestADealerThatGetsDataKeepsItsReader(t *testing.T) {
	withoutTime(t, func(t *rig) {
		r, d, _ := t.lent()
		t.ok(r.Send(t.ctx, "d", []byte("first")))
		t.receives(d.Socket, "first")
		for range 3 {
			t.calls(d, "again")
			synctest.Wait()
		}
		began := time.Now()
		t.ok(r.Send(t.ctx, "d", []byte("second")))
		t.receives(d.Socket, "second")
		equal(t, "the delay", time.Since(began), 0)
	})
}

func TestAfterASeriesOfCalls(t *testing.T) {
	hold := []byte("hold")
	for name, test := range map[string]func(*rig){
		"data is received": func(t *rig) {
			r, d, _ := t.lent()
			t.ok(r.Send(t.ctx, "d", []byte("news")))
			t.receives(d.Socket, "news")
		},
		"a request completes": func(t *rig) {
			_, d, _ := t.lent()
			_, err := d.TryRequest(socket.RequestOptions{}, []byte("queued"))
			t.ok(err)
			t.has(t.completion(d.Socket).Reply, "queued")
		},
		"a reply of many reads is whole": func(t *rig) {
			_, d, _ := t.lent()
			t.calls(d, strings.Repeat("large", 200_000))
		},
		"a slow reply comes": func(t *rig) {
			r, d, held := t.lent()
			outcome := t.holding(d)
			m := <-held
			t.until("a reader is back", func() bool { lent, _ := d.Loan(); return !lent })
			t.ok(r.Respond(m.Token, m.Parts...))
			t.ok(<-outcome)
		},
		"a call is cancelled, and the connection lasts": func(t *rig) {
			r, d, held := t.lent()
			ctx, cancel := context.WithCancel(t.ctx)
			go func() {
				m := <-held
				cancel()
				held <- m
			}()
			_, err := d.Call(ctx, hold)
			t.fails(err, context.Canceled)
			t.ok(r.Respond((<-held).Token, hold))
			t.calls(d, "next")
		},
		"a call times out": func(t *rig) {
			_, d, _ := t.lent()
			ctx, cancel := context.WithTimeout(t.ctx, 10*time.Millisecond)
			defer cancel()
			_, err := d.Call(ctx, hold)
			t.fails(err, context.DeadlineExceeded)
		},
		"Close ends a call": func(t *rig) {
			_, d, held := t.lent()
			go func() { <-held; d.Close() }()
			_, err := d.Call(t.ctx, hold)
			t.fails(err, socket.ErrTerminated)
		},
		"the peer's end fails a call": func(t *rig) {
			r, d, held := t.lent()
			go func() { <-held; r.Close() }()
			_, err := d.Call(t.ctx, hold)
			t.fails(err, socket.ErrNotConnected)
		},
		"the peer's end is noticed": func(t *rig) {
			r, d, _ := t.lent()
			events := d.Monitor(socket.Disconnected)
			t.ok(r.Close())
			t.event(events, socket.Disconnected)
		},
	} {
		t.Run(name, func(t *testing.T) { onBoth(t, test) })
	}
}
