package socket_test

import (
	"encoding/hex"
	"errors"
	"net"
	"os"
	"strings"
	"time"

	"github.com/baton-go/baton/socket"
	"github.com/baton-go/baton/socket/internal/transport"
	"github.com/baton-go/baton/socket/internal/zmp"
)

// A wire is a connection that a test drives by hand, as a peer with none of our extensions.
type wire struct {
	t       *rig
	conn    net.Conn
	decoder *zmp.Reader
}

func (t *rig) dial(url string) *wire {
	t.Helper()
	endpoint, err := transport.Parse(url)
	t.ok(err)
	conn, err := endpoint.Dial(t.ctx)
	t.ok(err)
	t.Cleanup(func() { conn.Close() })
	t.ok(conn.SetDeadline(time.Now().Add(patience)))
	return &wire{t, conn, zmp.NewReader(0)}
}

// hello exchanges HELLOs.
func (w *wire) hello(kind zmp.SocketType, id string) (ours, theirs zmp.Hello) {
	w.t.Helper()
	ours = zmp.Hello{Type: kind, ID: id}
	w.write(ours.Frame())
	theirs, err := w.decoder.ReadHello(w.conn)
	w.t.ok(err)
	return ours, theirs
}

func (t *rig) lane(url string, kind zmp.SocketType, id string, lane int) *wire {
	t.Helper()
	w := t.dial(url)
	ours, theirs := w.hello(kind, id)
	count := zmp.LaneCount(kind, theirs.Type)
	w.write(zmp.Ready{Hello: ours, LaneCount: count, Lane: lane, Weight: zmp.DefaultWeight}.Frame())
	_, err := w.decoder.ReadReady(w.conn, theirs, count)
	t.ok(err)
	return w
}

// wires connects by hand to a new endpoint of s, and waits until s is ready.
func (t *rig) wires(s *socket.Socket, kind zmp.SocketType, id string, count int) (lanes []*wire) {
	t.Helper()
	url, events := t.bind(s), s.Monitor(socket.Ready)
	defer events.Close()
	for lane := range count {
		lanes = append(lanes, t.lane(url, kind, id, lane))
	}
	t.event(events, socket.Ready)
	return lanes
}

func (t *rig) wireDealer(s *socket.Socket, id string) *wire {
	t.Helper()
	return t.wires(s, zmp.Dealer, id, 1)[0]
}

func (t *rig) wireRouter(r *socket.Router, id string) (application, completion *wire) {
	t.Helper()
	lanes := t.wires(r.Socket, zmp.Router, id, 2)
	return lanes[0], lanes[1]
}

func (w *wire) write(bytes []byte) {
	w.t.Helper()
	_, err := w.conn.Write(bytes)
	w.t.ok(err)
}

func (w *wire) writeHex(text string) {
	w.t.Helper()
	bytes, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	w.t.ok(err)
	w.write(bytes)
}

func (w *wire) send(kind zmp.Kind, sequence uint64, texts ...string) {
	w.t.Helper()
	w.write(zmp.AppendRecord(nil, kind, sequence, parts(texts...)))
}

func (w *wire) flow(paused bool, epoch uint64) {
	w.t.Helper()
	w.write(zmp.Signal{Name: zmp.FlowState, Paused: paused, Epoch: epoch}.Frame())
}

func (w *wire) weight(weight int) {
	w.t.Helper()
	w.write(zmp.Signal{Name: zmp.Weight, Weight: weight}.Frame())
}

func (w *wire) read() (*zmp.Record, error) {
	for {
		record, err := w.decoder.Next()
		if record == nil && err == nil {
			_, err = w.decoder.Fill(w.conn)
		}
		if record != nil || err != nil {
			return record, err
		}
	}
}

// expect reads the very next record, and returns its sequence.
func (w *wire) expect(kind zmp.Kind, texts ...string) uint64 {
	w.t.Helper()
	record, err := w.read()
	w.t.ok(err)
	w.t.has(socket.Message{Parts: record.Parts()}, texts...)
	equal(w.t, "kind", record.Kind, kind)
	return record.Sequence
}

func (w *wire) expectSignal(want zmp.Signal) {
	w.t.Helper()
	w.expect(zmp.Control, string(want.Frame()[8:]))
}

// expectError reads an ERROR frame, and then the end of the connection.
func (w *wire) expectError(code zmp.Code) {
	w.t.Helper()
	record, err := w.read()
	w.t.ok(err)
	_, err = zmp.ParseSignal(record.Body())
	breach, ok := errors.AsType[*zmp.Error](err)
	if !ok || !breach.Remote || breach.Code != code {
		w.t.Fatalf("got %q, want an ERROR with code 0x%02x", record.Body(), code)
	}
	w.expectEnd()
}

func (w *wire) expectEnd() {
	w.t.Helper()
	if record, err := w.read(); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		w.t.Fatalf("got %v and %v, want the end of the connection", record, err)
	}
}

// clog sends to a peer that does not read until its queue stays full, and returns how many records it took.
func (t *rig) clog(r *socket.Router, to string, body string) (sent int) {
	t.Helper()
	for {
		if err := r.Send(t.soon(), to, []byte(body)); err != nil {
			t.fails(err, socket.ErrBackpressured)
			return sent
		}
		sent++
	}
}

// paused returns a Router and its peer "d", which has paused it.
func (t *rig) paused(o socket.Options) (*socket.Router, *socket.Dealer) {
	t.Helper()
	r, d := t.router(o), t.dealer(socket.Options{ID: "d"})
	t.link(d.Socket, r.Socket)
	t.pause(d.Socket, r.Socket)
	return r, d
}

// pause pauses receiver, and waits until sender knows.
func (t *rig) pause(receiver, sender *socket.Socket) {
	t.Helper()
	events := sender.Monitor()
	defer events.Close()
	t.ok(receiver.Pause())
	t.event(events, socket.SendPaused)
}

// setWeight waits until sender knows of receiver's new weight.
func (t *rig) setWeight(receiver, sender *socket.Socket, weight int) socket.Event {
	t.Helper()
	events := sender.Monitor()
	defer events.Close()
	t.ok(receiver.SetWeight(weight))
	return t.event(events, socket.PeerWeightChanged)
}

// pending sends a request from a Dealer, and returns it as its Router receives it.
func (t *rig) pending(d *socket.Dealer, r *socket.Router) socket.Message {
	t.Helper()
	_, err := d.Request(t.ctx, socket.RequestOptions{Timeout: patience}, parts("question")...)
	t.ok(err)
	return t.receives(r.Socket, "question")
}

// inBackground returns a function that waits for call's result.
func inBackground(call func() error) (wait func() error) {
	result := make(chan error, 1)
	go func() { result <- call() }()
	return func() error { return <-result }
}

var (
	hi    = []byte("hi")
	block = strings.Repeat("b", 64<<10)
	plain = socket.RequestOptions{}
)
