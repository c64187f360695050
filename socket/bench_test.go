package socket_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/baton-go/baton/socket"
)

// onEachLink runs a benchmark between two Routers, "a" and "b", for each transport and size.
func onEachLink(b *testing.B, sizes []int, run func(t *rig, b *testing.B, from, to *socket.Router, payload []byte)) {
	for _, scheme := range []string{"inproc", "ipc", "tcp", "tls", "ws"} {
		for _, size := range sizes {
			b.Run(fmt.Sprintf("%s/%d", scheme, size), func(b *testing.B) {
				t := &rig{b, scheme, b.Context()}
				ours, theirs := socket.Options{ID: "a"}, socket.Options{ID: "b"}
				if scheme == "tls" {
					ca := t.authority()
					ours, theirs = t.secured(ca, "a"), t.secured(ca, "b")
				}
				from, to := t.router(ours), t.router(theirs)
				t.link(from.Socket, to.Socket)
				payload := make([]byte, size)
				b.ReportAllocs()
				b.SetBytes(int64(size))
				b.ResetTimer()
				run(t, b, from, to, payload)
			})
		}
	}
}

func callers(count int) func(*rig, *testing.B, *socket.Router, *socket.Router, []byte) {
	return func(t *rig, b *testing.B, from, to *socket.Router, payload []byte) {
		t.echo(to)
		var running sync.WaitGroup
		for first := range count {
			running.Go(func() {
				for i := first; i < b.N; i += count {
					reply, err := from.Call(t.ctx, "b", payload)
					if err != nil {
						b.Error(err)
						return
					}
					reply.Release()
				}
			})
		}
		running.Wait()
	}
}

func BenchmarkOneCaller(b *testing.B) { onEachLink(b, []int{64, 1 << 20, 60 << 20}, callers(1)) }

func BenchmarkManyCallers(b *testing.B) { onEachLink(b, []int{64, 4000}, callers(256)) }

func BenchmarkSendAndReceive(b *testing.B) {
	onEachLink(b, []int{64, 4000}, func(t *rig, b *testing.B, from, to *socket.Router, payload []byte) {
		sent := inBackground(func() (err error) {
			for i := 0; i < b.N && err == nil; i++ {
				err = from.Send(t.ctx, "b", payload)
			}
			return err
		})
		for range b.N {
			m, err := to.Receive(t.ctx)
			if err != nil {
				b.Fatal(err)
			}
			m.Release()
		}
		t.ok(sent())
	})
}
