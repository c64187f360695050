package socket_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/baton-go/baton/socket"
)

func TestACallInACrowdEndsWithItsContextOrItsReply(t *testing.T) {
	withoutTime(t, func(t *rig) {
		const crowd, late = 50, 4 * time.Millisecond
		r, d := t.routerAndDealer()
		for _, waited := range []time.Duration{0, time.Millisecond, 3 * time.Millisecond, time.Second} {
			ctx, cancel := context.WithCancel(t.ctx)
			cancelled, answered := make(chan error, crowd), make(chan error, crowd)
			for range crowd {
				go func() {
					_, err := d.Call(ctx, []byte("cancel"))
					cancelled <- err
				}()
				go func() {
					reply, err := d.Call(t.ctx, []byte("answer"))
					if err == nil && string(reply.Parts[0]) != "answer" {
						err = errors.New("another reply came")
					}
					answered <- err
				}()
			}
			synctest.Wait()
			time.Sleep(waited)
			cancel()
			time.Sleep(max(late-waited, 0))
			synctest.Wait()
			equal(t, "cancelled Calls that have ended", len(cancelled), crowd)
			equal(t, "other Calls that have ended", len(answered), 0)
			for range 2 * crowd {
				m, err := r.Receive(t.ctx)
				t.ok(err)
				t.ok(r.Respond(m.Token, m.Parts...))
			}
			for range crowd {
				equal(t, "cancelled", errors.Is(<-cancelled, context.Canceled), true)
				t.ok(<-answered)
			}
		}
	})
}

func TestASlowDoneHoldsUpNoCall(t *testing.T) {
	const requests, calls = 10, 20
	for name, end := range map[string]func(*rig, *socket.Router, *socket.Dealer){
		"on Close": func(_ *rig, _ *socket.Router, d *socket.Dealer) { go func() { _ = d.Close() }() },
		"on replies": func(t *rig, r *socket.Router, _ *socket.Dealer) {
			for range requests + calls {
				m, err := r.Receive(t.ctx)
				t.ok(err)
				t.ok(r.Respond(m.Token, m.Parts...))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			withoutTime(t, func(t *rig) {
				r, d := t.routerAndDealer()
				release, ended := make(chan struct{}), make(chan error, calls)
				defer close(release)
				for range requests {
					_, err := d.Request(t.ctx, socket.RequestOptions{Done: func(socket.Completion) { <-release }}, []byte("request"))
					t.ok(err)
				}
				for range calls {
					go func() {
						_, err := d.Call(t.ctx, []byte("call"))
						ended <- err
					}()
				}
				synctest.Wait()
				end(t, r, d)
				time.Sleep(10 * time.Millisecond)
				synctest.Wait()
				equal(t, "Calls that have ended", len(ended), calls)
			})
		})
	}
}
