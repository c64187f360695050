package socket

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/baton-go/baton/socket/internal/transport"
	"github.com/baton-go/baton/socket/internal/zmp"
)

// maxHandshakes bounds the accepted connections that are not ready yet.
// The oldest makes way for a new one, so that silent connections cannot lock others out.
const maxHandshakes = 1024

// A handshake is a connection until it is attached or has failed.
type handshake struct {
	*conn
	endpoint transport.Endpoint
	dialer   *dialer // nil if accepted
	deadline time.Time
	ctx      context.Context // closes the connection when it ends
	cancel   context.CancelFunc
	keep     func() bool // stops that, and reports whether it was in time
	joined   chan error  // the outcome for a lane that waits for its other half
}

func (s *Socket) newHandshake(ctx context.Context, raw net.Conn, endpoint transport.Endpoint, d *dialer) *handshake {
	s.lastConnID++
	h := &handshake{endpoint: endpoint, dialer: d, deadline: time.Now().Add(s.options.HandshakeTimeout)}
	h.conn = &conn{socket: s, raw: raw, decoder: zmp.NewReader(s.options.MaxRecordSize), announcedWeight: s.weight}
	h.origin = Event{Endpoint: endpoint.String(), RemoteAddress: raw.RemoteAddr().String(), Connection: s.lastConnID}
	h.ctx, h.cancel = context.WithCancel(ctx)
	h.keep = context.AfterFunc(h.ctx, func() { raw.Close() })
	return h
}

// dial sets up one pair: the first lane tells whether a second is needed.
func (s *Socket) dial(d *dialer) (*pair, error) {
	var lanes []*handshake
	for len(lanes) == 0 || len(lanes) < lanes[0].peer.LaneCount {
		ctx, cancel := context.WithTimeout(d.ctx, s.options.HandshakeTimeout)
		raw, err := d.endpoint.Dial(ctx)
		cancel()
		if err != nil {
			return nil, err
		}
		s.mu.Lock()
		s.awaitMemory(d.ctx)
		h := s.newHandshake(d.ctx, raw, d.endpoint, d)
		h.lane = len(lanes)
		h.emit(Connected, 0, nil)
		s.mu.Unlock()
		defer h.cancel()

		lanes = append(lanes, h)
		if err = h.shake(); err == nil && h.peer.Hello != lanes[0].peer.Hello {
			err = zmp.Errorf(zmp.Other, "the two lanes reached different peers")
		}
		if err != nil {
			return nil, h.fail(err)
		}
	}
	p, err := s.finish(lanes...)
	if err != nil {
		return nil, lanes[0].fail(err)
	}
	return p, nil
}

func (s *Socket) beginHandshake(l *listener, raw net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.awaitMemory(l.ctx)
	if len(s.handshakes) == maxHandshakes {
		s.handshakes[0].cancel()
		s.handshakes = without(s.handshakes, s.handshakes[0])
	}
	h := s.newHandshake(l.ctx, raw, l.endpoint, nil)
	s.handshakes = append(s.handshakes, h)
	h.emit(Accepted, 0, nil)
	s.connecting.Go(func() {
		defer h.cancel()
		err := h.shake()
		if err == nil {
			err = h.join()
		}
		if err != nil {
			_ = h.fail(err) // the monitors have it
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.handshakes = without(s.handshakes, h)
	})
}

// shake opens the transport's layers, and exchanges HELLO and READY.
func (h *handshake) shake() (err error) {
	s, dialled := h.socket, h.dialer != nil
	if err := h.raw.SetDeadline(h.deadline); err != nil {
		return err
	}
	if h.stream, err = h.endpoint.Open(h.raw, cmp.Or(s.options.TLS, &tls.Config{}), dialled); err != nil {
		return err
	}
	ours := zmp.Ready{
		Hello:     zmp.Hello{Type: s.kind, ID: s.options.ID},
		MaxRecord: uint64(s.options.MaxRecordSize), Heartbeat: s.options.HeartbeatTimeout, Weight: h.announcedWeight,
	}
	if err := h.send(ours.Hello.Frame()); err != nil {
		return err
	}
	hello, err := h.decoder.ReadHello(h.stream)
	if err != nil {
		return err
	}
	h.origin.Peer = hello.ID
	if err := h.verify(hello.ID); err != nil {
		return err
	}

	ours.LaneCount, ours.Lane = zmp.LaneCount(s.kind, hello.Type), h.lane
	if dialled {
		if err := h.send(ours.Frame()); err != nil {
			return err
		}
	}
	if h.peer, err = h.decoder.ReadReady(h.stream, hello, ours.LaneCount); err != nil {
		return err
	}
	if dialled {
		if h.peer.Lane != h.lane {
			return zmp.Errorf(zmp.Other, "the READY is for lane %d, not %d", h.peer.Lane, h.lane)
		}
		return nil
	}
	// Refusing before READY keeps the peer from sending records that would be lost.
	s.mu.Lock()
	refused := s.refuses(hello.ID, false)
	s.mu.Unlock()
	if refused {
		return errDuplicateID
	}
	h.lane, ours.Lane = h.peer.Lane, h.peer.Lane
	return h.send(ours.Frame())
}

func (h *handshake) send(frame []byte) error {
	_, err := h.stream.Write(frame)
	return err
}

func (h *handshake) verify(id string) error {
	if d := h.dialer; d != nil && d.exact && id != d.name {
		return failure(ErrRejected, syscall.EACCES, "the peer's routing id is %q, not %q", id, d.name)
	}
	if verify := h.socket.options.VerifyPeer; verify != nil {
		if len(h.stream.TLS.PeerCertificates) == 0 {
			return failure(ErrRejected, syscall.EACCES, "peer %q gave no certificate: is ClientAuth set in Options.TLS?", id)
		}
		if err := verify(id, *h.stream.TLS); err != nil {
			return failure(ErrRejected, syscall.EACCES, "routing id %q: %w", id, err)
		}
	}
	return nil
}

// join attaches an accepted connection, with its other lane if it has one. The later of the two does it for both.
func (h *handshake) join() (err error) {
	s, id := h.socket, h.peer.ID
	if h.peer.LaneCount == 1 {
		_, err = s.finish(h)
		return err
	}
	s.mu.Lock()
	other := s.joining[id]
	if other == nil {
		h.joined = make(chan error, 1)
		s.joining[id] = h
		s.mu.Unlock()
		return h.awaitOtherLane()
	}
	delete(s.joining, id)
	s.mu.Unlock()

	switch h.lane {
	case other.lane:
		err = zmp.Errorf(zmp.Other, "lane %d came twice", h.lane)
	case applicationLane:
		_, err = s.finish(h, other)
	default:
		_, err = s.finish(other, h)
	}
	other.joined <- err
	return err
}

func (h *handshake) awaitOtherLane() error {
	select {
	case err := <-h.joined:
		return err
	case <-time.After(time.Until(h.deadline)):
	case <-h.ctx.Done():
	}
	s := h.socket
	s.mu.Lock()
	alone := s.joining[h.peer.ID] == h
	if alone {
		delete(s.joining, h.peer.ID)
	}
	s.mu.Unlock()
	if !alone {
		return <-h.joined
	}
	return zmp.Errorf(zmp.HandshakeTimeout, "the second lane did not come")
}

func (s *Socket) finish(lanes ...*handshake) (*pair, error) {
	var conns []*conn
	for _, h := range lanes {
		if err := h.raw.SetDeadline(time.Time{}); err != nil {
			return nil, err
		}
		conns = append(conns, h.conn)
	}
	for _, h := range lanes {
		h.keep() // if it is too late, the pair ends at its first read
	}
	p, err := s.attach(conns, lanes[0].dialer)
	if err != nil {
		for _, c := range conns {
			c.raw.Close()
		}
	}
	return p, err
}

// fail closes the connection, and tells the peer and the monitors why.
func (h *handshake) fail(err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = zmp.Errorf(zmp.HandshakeTimeout, "the handshake took over %v", h.socket.options.HandshakeTimeout)
	} else if errors.Is(err, transport.ErrTLS) {
		err = failure(ErrRejected, syscall.EACCES, "%w", err)
	}
	if breach := ownFinding(err); breach != nil && h.stream.ReadWriter != nil {
		// Both are best efforts: the connection is ending anyway.
		_ = h.raw.SetWriteDeadline(time.Now().Add(lastWordTimeout))
		_ = h.send(breach.Frame())
	}
	h.raw.Close()
	err = describe(err)
	h.socket.mu.Lock()
	defer h.socket.mu.Unlock()
	h.emit(HandshakeFailed, 0, err)
	return err
}
