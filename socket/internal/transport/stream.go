package transport

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
)

// ErrTLS is wrapped by the error of a failed TLS handshake.
var ErrTLS = errors.New("TLS handshake")

// A Stream carries bytes over a connection, through the endpoint's TLS and WebSocket layers.
// Deadlines and closing belong to the connection beneath, where they never block.
type Stream struct {
	io.ReadWriter
	// CloseWrite ends the stream for the peer after what has been written.
	CloseWrite func() error
	// ReadsOn is whether reading can go on after CloseWrite. A WebSocket drops what is still to come.
	ReadsOn bool
	// TryWrite writes what fits without blocking. It is nil where the layers cannot do that.
	TryWrite func([]byte) int
	// Arrived reads what has come, which may be nothing, without blocking. It is nil where that is not possible.
	Arrived io.Reader
	// TLS is nil on a plain endpoint.
	TLS *tls.ConnectionState
}

type readerFunc func([]byte) int

func (f readerFunc) Read(b []byte) (int, error) { return f(b), nil }

type halfCloser interface{ CloseWrite() error }

// Open runs the handshakes of the endpoint's layers, within the connection's deadline.
func (e Endpoint) Open(conn net.Conn, config *tls.Config, dialled bool) (Stream, error) {
	var state *tls.ConnectionState
	if e.path == "" { // net/http may still be in the upgrade's write at the first frame, and direct takes one writer
		conn = direct(conn)
	}
	if e.Secure() {
		secured := e.secure(conn, config, dialled)
		if err := secured.Handshake(); err != nil {
			return Stream{}, fmt.Errorf("%w: %w", ErrTLS, err)
		}
		conn, state = secured, new(secured.ConnectionState())
	}
	if e.path != "" {
		stream, err := e.openWebSocket(conn, dialled)
		stream.TLS = state
		return stream, err
	}
	stream := Stream{ReadWriter: conn, CloseWrite: conn.(halfCloser).CloseWrite, ReadsOn: true, TLS: state}
	if eager, ok := conn.(interface{ tryWrite([]byte) int }); ok {
		stream.TryWrite = eager.tryWrite
	}
	if eager, ok := conn.(interface{ tryRead([]byte) int }); ok && !raceDetector {
		stream.Arrived = readerFunc(eager.tryRead)
	}
	return stream, nil
}

func (e Endpoint) secure(conn net.Conn, config *tls.Config, dialled bool) *tls.Conn {
	if !dialled {
		return tls.Server(conn, config)
	}
	if config.ServerName == "" {
		config = config.Clone()
		config.ServerName, _, _ = net.SplitHostPort(e.address)
	}
	return tls.Client(conn, config)
}
