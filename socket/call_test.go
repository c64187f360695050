package socket_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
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
