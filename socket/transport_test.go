package socket_test

import (
	"crypto/tls"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/baton-go/baton/socket"
)

func TestEveryTransportCarriesCallsAndData(t *testing.T) {
	t.Parallel()
	onEach(t, []string{"inproc", "tcp", "ipc", "tls", "ws", "wss"}, func(t *rig) {
		ca := t.authority()
		options := func(id string) socket.Options {
			o := socket.Options{ID: id}
			if t.scheme == "tls" || t.scheme == "wss" {
				o = t.secured(ca, id)
			}
			o.Linger = patience
			return o
		}
		server, router, dealer := t.router(options("server")), t.router(options("router")), t.dealer(options("dealer"))
		url := t.bind(server.Socket)
		t.ok(router.ConnectTo(url, "server"))
		t.ok(dealer.Connect(url))
		t.echo(server)

		var callers sync.WaitGroup
		for _, size := range []int{0, 1, 100, 5000, 70_000, 5 << 20} {
			body := strings.Repeat("x", size)
			callers.Go(func() {
				reply, err := router.Call(t.ctx, "server", parts("r", body)...)
				t.ok(err)
				t.has(reply, "r", body)
				reply, err = dealer.Call(t.ctx, parts(body, "", "d")...)
				t.ok(err)
				t.has(reply, body, "", "d")
			})
		}
		callers.Wait()

		last := strings.Repeat("y", 1<<20)
		t.ok(server.Send(t.ctx, "router", parts(last)...))
		t.ok(server.Send(t.ctx, "dealer", parts(last)...))
		t.ok(server.Close())
		equal(t, "sender", t.receives(router.Socket, last).From, "server")
		equal(t, "sender on a dealer", t.receives(dealer.Socket, last).From, "")
	})
}

func TestVerifyPeerRefusesAnIDThatTheCertificateDoesNotName(t *testing.T) {
	t.Parallel()
	onEach(t, []string{"tls", "wss"}, func(t *rig) {
		ca := t.authority()
		for _, impostorDials := range []bool{true, false} {
			options := t.secured(ca, "mallory")
			options.ID = "alice"
			honest, impostor := t.router(t.secured(ca, "bob")), t.router(options)
			events := honest.Monitor()
			if impostorDials {
				t.ok(impostor.Connect(t.bind(honest.Socket)))
			} else {
				t.ok(honest.Connect(t.bind(impostor.Socket)))
			}
			t.fails(t.event(events, socket.HandshakeFailed).Err, socket.ErrRejected, syscall.EACCES)
			t.fails(honest.TrySend("alice", nil), socket.ErrNotConnected)
			impostor.Close()
			honest.Close()
		}
	})
}

func TestDealerFailsOverToAnotherRouter(t *testing.T) {
	onBoth(t, func(t *rig) {
		a, b, d := t.router(socket.Options{ID: "a"}), t.router(socket.Options{ID: "b"}), t.dealer(socket.Options{})
		t.link(d.Socket, a.Socket)
		t.link(d.Socket, b.Socket)
		t.echo(b, "b")
		_, err := d.Request(t.ctx, socket.RequestOptions{}, parts("lost")...)
		t.ok(err)
		t.receives(a.Socket, "lost")
		t.ok(a.Close())
		t.fails(t.completion(d.Socket).Err, socket.ErrNotConnected)
		for range 4 {
			reply, err := d.Call(t.ctx, parts("x")...)
			t.ok(err)
			t.has(reply, "x", "b")
		}
	})
}

func TestVerifyPeerRefusesAPeerWithoutACertificate(test *testing.T) {
	t := newRig(test, "tls")
	options := t.secured(t.authority(), "r")
	options.TLS.ClientAuth = tls.NoClientCert
	r := t.router(options)
	events := r.Monitor()
	t.ok(t.dealer(socket.Options{TLS: &tls.Config{RootCAs: options.TLS.RootCAs}}).Connect(t.bind(r.Socket)))
	t.fails(t.event(events, socket.HandshakeFailed).Err, socket.ErrRejected)
}

// A connection that is closed too soon answers the peer's next bytes with a reset, which drops what was still on its way.
func TestCloseDeliversToAPeerThatIsBehindAndStillSending(t *testing.T) {
	t.Parallel()
	onEach(t, []string{"tcp", "ws"}, func(t *rig) {
		const records = 24 // more than d takes unread, and less than the two kernels do
		r, d := t.router(socket.Options{Linger: patience}), t.dealer(socket.Options{ID: "d", ReceiveHighWater: 1})
		t.link(d.Socket, r.Socket)
		for range records {
			t.ok(r.Send(t.ctx, "d", []byte(block)))
		}
		closed := inBackground(r.Close)
		for range records {
			_ = d.Send(t.soon(), hi) // fails once d has seen the end
			t.receives(d.Socket, block)
		}
		t.ok(closed())
	})
}
