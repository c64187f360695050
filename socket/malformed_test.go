package socket_test

import (
	"crypto/tls"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/baton-go/baton/socket"
	"github.com/baton-go/baton/socket/internal/zmp"
)

func TestAMalformedFrameEndsOnlyItsConnectionWithItsCode(t *testing.T) {
	onBoth(t, func(t *rig) {
		r, d := t.routerAndDealer()
		t.echo(r)
		events := r.Monitor(socket.Disconnected)
		for frame, code := range map[string]zmp.Code{
			"5b01000000000000":                     zmp.BadMagic,
			"5a02000000000000":                     zmp.BadVersion,
			"5a01200000000000":                     zmp.BadFlags,
			"5a01000400000000":                     zmp.UnknownKind,
			"5a01000100000000 0000000000000000":    zmp.ZeroSequence,
			"5a01010000000001 61 5a01020000000000": zmp.BadMultipart,
			"5a01020000001001":                     zmp.TooLarge,
			"5a01000004000001":                     zmp.TooLarge,
			"5a01020000000000":                     zmp.Other,
			"5a01020000000001 04":                  zmp.Other,
		} {
			w := t.wireDealer(r.Socket, frame)
			w.writeHex(frame)
			w.expectError(code)
			e := t.event(events, socket.Disconnected)
			t.fails(e.Err, socket.ErrProtocol, syscall.EPROTO)
			equal(t, "peer", e.Peer, frame)
			_, err := d.Call(t.ctx, hi)
			t.ok(err)
		}
	})
}

func TestARecordOnALaneThatDoesNotCarryItIsFatal(t *testing.T) {
	onBoth(t, func(t *rig) {
		_, completion := t.wireRouter(t.router(socket.Options{}), "w")
		completion.send(zmp.Data, 0, "x")
		completion.expectError(zmp.Other)

		w := t.wires(t.dealer(socket.Options{}).Socket, zmp.Router, "w", 1)[0]
		w.send(zmp.Request, 1, "x")
		w.expectError(zmp.Other)
	})
}

func TestUnknownAndMisplacedControlsAreSkipped(t *testing.T) {
	onBoth(t, func(t *rig) {
		r := t.router(socket.Options{})
		application, _ := t.wireRouter(r, "w")
		application.writeHex("5a01020000000003 414243 5a01040000000001 61")
		application.flow(true, 1)
		application.send(zmp.Data, 0, "hi")
		t.receives(r.Socket, "hi")
		t.ok(r.TrySend("w", hi))
	})
}

func TestABadHandshakeIsToldWhy(t *testing.T) {
	onBoth(t, func(t *rig) {
		r := t.router(socket.Options{})
		url, events := t.bind(r.Socket), r.Monitor()
		refused := func(w *wire, code zmp.Code) {
			t.Helper()
			w.expectError(code)
			t.fails(t.event(events, socket.HandshakeFailed).Err, socket.ErrProtocol)
		}
		w := t.dial(url)
		w.hello(1, "publisher")
		refused(w, zmp.BadSocketType)

		w = t.dial(url)
		w.hello(zmp.Dealer, "early")
		w.send(zmp.Data, 0, "x")
		refused(w, zmp.Other)

		w = t.dial(url)
		w.hello(zmp.Dealer, "one")
		w.write(zmp.Ready{Type: zmp.Dealer, ID: "another", LaneCount: 1}.Frame())
		refused(w, zmp.Other)

		first, second := t.lane(url, zmp.Router, "twice", 0), t.lane(url, zmp.Router, "twice", 0)
		refused(first, zmp.Other)
		refused(second, zmp.Other)
	})
}

func TestAnUnfinishedHandshakeTimesOut(t *testing.T) {
	onBoth(t, func(t *rig) {
		url := t.bind(t.router(socket.Options{HandshakeTimeout: 500 * time.Millisecond}).Socket)
		mute := t.dial(url)
		mute.hello(zmp.Dealer, "mute")
		half := t.lane(url, zmp.Router, "half", 0)
		mute.expectError(zmp.HandshakeTimeout)
		half.expectError(zmp.HandshakeTimeout)
	})
}

func TestSilentConnectionsCannotLockOthersOut(test *testing.T) {
	t := newRig(test, "inproc")
	r := t.router(socket.Options{HandshakeTimeout: time.Hour})
	url := t.bind(r.Socket)
	oldest := t.dial(url)
	oldest.hello(zmp.Dealer, "oldest")
	for range 1024 {
		t.dial(url)
	}
	oldest.expectEnd()
	t.link(t.dealer(socket.Options{}).Socket, r.Socket)
}

func TestAnUntrustedCertificateFailsTheHandshake(test *testing.T) {
	t := newRig(test, "tls")
	r := t.router(t.secured(t.authority(), "r"))
	d := t.dealer(socket.Options{TLS: &tls.Config{RootCAs: t.secured(t.authority(), "d").TLS.RootCAs}})
	events := d.Monitor()
	t.ok(d.Connect(t.bind(r.Socket)))
	err := t.event(events, socket.HandshakeFailed).Err
	t.fails(err, socket.ErrRejected)
	equal(t, err.Error()+" names the cause", strings.Contains(err.Error(), "unknown authority"), true)
}

func TestWebSocketMessageBoundariesMeanNothingAndTextIsFatal(test *testing.T) {
	t := newRig(test, "ws")
	r := t.router(socket.Options{})
	url, events := t.bind(r.Socket), r.Monitor()
	ws, _, err := websocket.Dial(t.ctx, url, nil)
	t.ok(err)
	defer ws.CloseNow() //nolint:errcheck // the Router has closed it
	hello := zmp.Hello{Type: zmp.Dealer, ID: "browser"}
	stream := append(hello.Frame(), zmp.Ready{Hello: hello, LaneCount: 1, Weight: zmp.DefaultWeight}.Frame()...)
	stream = zmp.AppendRecord(stream, zmp.Data, 0, parts("hi"))
	for _, message := range [][]byte{stream[:3], nil, stream[3:]} {
		t.ok(ws.Write(t.ctx, websocket.MessageBinary, message))
	}
	t.receives(r.Socket, "hi")
	t.ok(ws.Write(t.ctx, websocket.MessageText, hi))
	for err == nil {
		_, _, err = ws.Read(t.ctx)
	}
	t.event(events, socket.Disconnected)
}
