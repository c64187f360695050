package cluster

import (
	"context"
	"crypto/tls"
	"log/slog"
	"testing"
	"time"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/wire"
	"github.com/baton-go/baton/socket"
	"github.com/baton-go/baton/store"
	_ "github.com/baton-go/baton/store/pebble"
)

// Package test/cluster has the tests of whole nodes.

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func openStore(t *testing.T) store.Store {
	s := must(store.Open(t.Context(), "memory://", store.Options{Partitions: 1}))
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// openPort returns the port of a node that holds no partition, and takes owner for their holder.
func openPort(t *testing.T, s store.Store, node, owner string) *port {
	r := newRouter(Config{Node: node, Store: s, Logger: slog.Default()})
	r.peers = &port{router: r, owner: func(int) string { return owner }, refresh: func() {}}
	if err := r.peers.open(t.Context()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.peers.close)
	return r.peers
}

// G10: only the cluster's own authority lets a node in, and only under the id that it certified.
func TestAPeerNeedsACertificateForItsRoutingID(t *testing.T) {
	s := openStore(t)
	own := must(credentials(t.Context(), s, "b"))
	foreign, anonymous := must(credentials(t.Context(), openStore(t), "b")), own.Clone()
	foreign.RootCAs, anonymous.Certificates = own.RootCAs, nil
	for name, c := range map[string]struct {
		id   string
		tls  *tls.Config
		want socket.EventKind
	}{
		"its own":           {"b", own, socket.Ready},
		"another node's":    {"c", own, socket.HandshakeFailed},
		"another cluster's": {"b", foreign, socket.HandshakeFailed},
		"none":              {"b", anonymous, socket.HandshakeFailed},
	} {
		p := openPort(t, s, "a", "")
		events := p.socket.Monitor(socket.Ready, socket.HandshakeFailed).Events
		peer := must(socket.NewRouter(socket.Options{ID: c.id, TLS: c.tls}))
		if err := peer.Connect("tls://" + p.address); err != nil {
			t.Fatal(err)
		}
		if event := <-events; event.Kind != c.want {
			t.Errorf("with %s certificate: %s, %v", name, event.Kind, event.Err)
		}
		_ = peer.Close()
	}
}

// W25: a command whose deadline passes before any owner has run it is withdrawn. It is in doubt only
// if a forward went unanswered.
func TestAWithdrawnCommandSaysWhetherItMayHaveRun(t *testing.T) {
	for name, c := range map[string]struct {
		answer []byte
		want   core.Commitment
	}{
		"sent back":          {wire.Return(false).Bytes(), core.No},
		"sent back in doubt": {wire.Return(true).Bytes(), core.Unknown},
		"unreadable":         {[]byte("?"), core.Unknown},
		"outdated (G11)":     {wire.Result(new(new(core.Command).Refusal(core.Committed, core.ErrOutdated))).Bytes(), core.No},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := openStore(t)
			p := openPort(t, s, "a", "b")
			events := p.socket.Monitor(socket.Ready).Events
			owner := must(socket.NewRouter(socket.Options{ID: "b", TLS: must(credentials(t.Context(), s, "b"))}))
			defer owner.Close()
			go func() {
				_ = owner.Serve(context.Background(), func(m socket.Message) { _ = owner.Respond(m.Token, c.answer) })
			}()
			if err := owner.Connect("tls://" + p.address); err != nil {
				t.Fatal(err)
			}
			<-events

			replied := make(chan core.Result, 1)
			command := &core.Command{Deadline: time.Now().Add(300 * time.Millisecond), Reply: core.ReplyFunc(func(r core.Result) { replied <- r })}
			if err := p.router.Route(command); err != nil {
				t.Fatal(err)
			}
			if r := <-replied; r.Error != core.ErrTimeout || r.Committed != c.want {
				t.Errorf("got %v, committed %s", r.Error, r.Committed)
			}
		})
	}
}

// W44: a node's address is set once its port is bound, before it joins, so signals reach a port
// that the system chose.
func TestASignalReachesTheAddressThatWasBound(t *testing.T) {
	s, delivered := openStore(t), make(chan uint64, 1)
	r := newRouter(Config{Node: "a", Store: s, Logger: slog.Default(), Peer: "127.0.0.1:0", Deliver: func(wait uint64, _ *core.Result) { delivered <- wait }})
	origin := &port{router: r, refresh: func() {}}
	if err := origin.open(t.Context()); err != nil {
		t.Fatal(err)
	}
	defer origin.close()

	owner := openPort(t, s, "b", "")
	events := owner.socket.Monitor(socket.Ready).Events
	owner.connect([]store.Member{{Node: "a", Address: origin.address}})
	<-events
	owner.router.Signal(store.Wait{Node: "a", ID: 7}, &core.Result{})
	if wait := <-delivered; wait != 7 {
		t.Errorf("the signal went to the wait %d", wait)
	}
}

func TestTheAdvertisedAddress(t *testing.T) {
	for _, c := range []struct{ bound, advertise, want string }{
		{"127.0.0.1:7000", "", "127.0.0.1:7000"},
		{":7000", "node-1.example", "node-1.example:7000"},
		{":7000", "10.0.0.1:9", "10.0.0.1:9"},
		{":7000", "fd00::1", "[fd00::1]:7000"},
		{":7000", "[fd00::1]", "[fd00::1]:7000"},
		{":7000", "", ""},
		{"0.0.0.0:7000", "", ""},
		{":7000", "tls://node-1:7000", ""},
		{":7000", "node-1:70000", ""},
	} {
		if got, err := advertised(c.bound, c.advertise); got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%q and %q gave %q, %v", c.bound, c.advertise, got, err)
		}
	}
}
