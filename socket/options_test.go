package socket_test

import (
	"crypto/tls"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/baton-go/baton/socket"
	"github.com/baton-go/baton/socket/internal/zmp"
)

func TestR1R2OptionsReadBackTypedWithTheirDefaults(test *testing.T) {
	t := newRig(test, "inproc")
	r, err := socket.NewRouter(socket.Options{SendHighWater: 123})
	t.ok(err)
	defer r.Close()
	o := r.Options()
	equal(t, "SendHighWater", o.SendHighWater, 123)
	equal(t, "DropUnroutable", o.DropUnroutable, false)
	equal(t, "Probe", o.Probe, false)
	equal(t, "RequestTimeout", o.RequestTimeout, 5*time.Second)
	equal(t, "MaxRecordSize", o.MaxRecordSize, 64<<20)
	equal(t, "weight", r.Status().Weight, 100)
	equal(t, "length of the id", len(r.ID()), 16)
}

func TestBadOptionsAndArgumentsAreRefusedByName(test *testing.T) {
	t := newRig(test, "tcp")
	for name, o := range map[string]socket.Options{
		"routing id":           {ID: strings.Repeat("x", 256)},
		"RequestTimeout":       {RequestTimeout: -1},
		"MaxReconnectInterval": {MaxReconnectInterval: time.Millisecond},
		"HeartbeatTimeout":     {HeartbeatTimeout: 5},
		"MaxRecordSize":        {MaxRecordSize: -1},
		"MemoryLimit":          {MemoryLimit: 512},
		"VerifyPeer":           {VerifyPeer: func(string, tls.ConnectionState) error { return nil }},
		"Handover":             {Handover: true},
	} {
		_, err := socket.NewDealer(o)
		t.fails(err, socket.ErrInvalidArgument, syscall.EINVAL)
		equal(t, err.Error()+" names "+name, strings.Contains(err.Error(), name), true)
	}

	r := t.router(socket.Options{})
	t.fails(r.SetWeight(10_001), socket.ErrInvalidArgument)
	t.fails(r.SetWeight(-1), socket.ErrInvalidArgument)
	t.fails(r.TrySend("", hi), socket.ErrInvalidArgument)
	t.fails(r.Connect("127.0.0.1:1"), socket.ErrInvalidArgument)
	t.fails(r.Connect("tcp://127.0.0.1:port"), socket.ErrInvalidArgument)
	t.fails(r.Connect("tcp://127.0.0.1:0"), socket.ErrInvalidArgument)
	t.fails(r.Connect("udp://127.0.0.1:1"), socket.ErrNotSupported, syscall.EPROTONOSUPPORT)
	t.fails(r.Disconnect("inproc://never"), socket.ErrNotFound)
	t.fails(r.DisconnectPeer("nobody"), socket.ErrNotFound)
	_, err := r.Bind("tls://127.0.0.1:0")
	t.fails(err, socket.ErrInvalidArgument)
	_, err = t.router(t.secured(t.authority(), "r")).Bind("tcp://127.0.0.1:0")
	t.fails(err, socket.ErrInvalidArgument)
}

func TestUnbindAndCloseFreeTheAddress(t *testing.T) {
	t.Parallel()
	onEach(t, []string{"inproc", "tcp", "ipc"}, func(t *rig) {
		a, b := t.router(socket.Options{}), t.router(socket.Options{})
		url := t.bind(a.Socket)
		_, err := b.Bind(url)
		t.fails(err, socket.ErrAddressInUse, syscall.EADDRINUSE)
		t.ok(a.Unbind(url))
		_, err = b.Bind(" " + strings.ToUpper(url[:3]) + url[3:] + "\r\n")
		t.ok(err)
		t.ok(b.Close())
		_, err = a.Bind(url)
		t.ok(err)
	})
}

func TestR3R32AnUnknownIDIsNotConnectedUnlessRoutingIsOptional(t *testing.T) {
	onBoth(t, func(t *rig) {
		r, _ := t.routerAndDealer()
		t.fails(r.Send(t.ctx, "nobody", hi), socket.ErrNotConnected, syscall.EHOSTUNREACH)
		token, err := r.Offer("nobody", 0, hi)
		t.fails(err, socket.ErrNotConnected, syscall.EHOSTUNREACH)
		equal(t, "token", token, 0)

		lax := t.router(socket.Options{DropUnroutable: true})
		token, err = lax.Offer("late", 0, hi)
		t.ok(err)
		equal(t, "token", token, 0)
		late := t.wireDealer(lax.Socket, "late")
		t.ok(lax.TrySend("late", parts("first")...))
		late.expect(zmp.Data, "first")
		t.noCompletion(lax.Socket)
	})
}

func TestR4AProbeTellsThePeerTheRoutingID(t *testing.T) {
	onBoth(t, func(t *rig) {
		r := t.router(socket.Options{})
		t.link(t.dealer(socket.Options{ID: "d", Probe: true}).Socket, r.Socket)
		equal(t, "sender", t.receives(r.Socket, "").From, "d")
		t.link(t.router(socket.Options{ID: "p", Probe: true}).Socket, r.Socket)
		equal(t, "sender", t.receives(r.Socket, "").From, "p")
	})
}

func TestR5AnAliasNamesAConnectionLocally(t *testing.T) {
	onBoth(t, func(t *rig) {
		a, b := t.router(socket.Options{ID: "a"}), t.router(socket.Options{ID: "b"})
		t.ok(a.ConnectAs(t.bind(b.Socket), "alias"))
		t.ok(a.Send(t.ctx, "alias", hi))
		equal(t, "sender", t.receives(b.Socket, "hi").From, "a")
		t.ok(b.Send(t.ctx, "a", hi))
		equal(t, "sender", t.receives(a.Socket, "hi").From, "alias")
		t.fails(a.TrySend("b", hi), socket.ErrNotConnected)
	})
}

func TestConnectToRefusesAnotherPeer(t *testing.T) {
	onBoth(t, func(t *rig) {
		a, b := t.router(socket.Options{}), t.router(socket.Options{ID: "b"})
		events, url := a.Monitor(), t.bind(b.Socket)
		t.ok(a.ConnectTo(url, "c"))
		t.fails(t.event(events, socket.HandshakeFailed).Err, socket.ErrRejected)
		t.fails(a.TrySend("c", hi), socket.ErrBackpressured)
		t.fails(a.Connect(url), socket.ErrConflict)
		t.ok(a.Disconnect(url))
		t.fails(a.TrySend("c", hi), socket.ErrNotConnected)
	})
}

func TestAPeerWithoutAnIDIsGivenOne(t *testing.T) {
	onBoth(t, func(t *rig) {
		r := t.router(socket.Options{})
		for _, want := range []string{"\x00\x00\x00\x00\x01", "\x00\x00\x00\x00\x02"} {
			t.wireDealer(r.Socket, "").send(zmp.Data, 0, "hi")
			equal(t, "sender", t.receives(r.Socket, "hi").From, want)
		}
	})
}
