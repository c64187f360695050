package transport

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"

	"github.com/coder/websocket"
)

const maxUpgradeSize = 16 << 10

func (e Endpoint) openWebSocket(conn net.Conn, dialled bool) (Stream, error) {
	open := e.acceptWebSocket
	if dialled {
		open = e.dialWebSocket
	}
	ws, err := open(conn)
	if err != nil {
		return Stream{}, err
	}
	stream := websocket.NetConn(context.Background(), ws, websocket.MessageBinary)
	// stream.Close would cancel the read under way, which drops the connection before the peer has everything.
	closeWrite := func() error { return ws.Close(websocket.StatusNormalClosure, "") }
	return Stream{ReadWriter: stream, CloseWrite: closeWrite}, nil
}

func (e Endpoint) dialWebSocket(conn net.Conn) (*websocket.Conn, error) {
	client := &http.Client{
		Transport: &http.Transport{
			DialContext:            func(context.Context, string, string) (net.Conn, error) { return conn, nil },
			MaxResponseHeaderBytes: maxUpgradeSize,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	// The scheme is ws even for wss, since conn has its TLS already.
	//nolint:bodyclose // the library owns the response's body
	ws, _, err := websocket.Dial(context.Background(), "ws://"+e.address+e.path, &websocket.DialOptions{HTTPClient: client})
	return ws, err
}

// acceptWebSocket answers the upgrade without an http.Server, so that a WebSocket
// is accepted, limited and timed out like any other connection.
func (e Endpoint) acceptWebSocket(conn net.Conn) (*websocket.Conn, error) {
	limited := &io.LimitedReader{R: conn, N: maxUpgradeSize}
	w := &upgradeWriter{conn, bufio.NewReadWriter(bufio.NewReader(limited), bufio.NewWriter(conn)), http.Header{}}
	request, err := http.ReadRequest(w.buffered.Reader)
	if err != nil {
		return nil, fmt.Errorf("reading the WebSocket upgrade: %w", err)
	}
	limited.N = math.MaxInt64
	if request.URL.Path != e.path {
		http.NotFound(w, request)
		return nil, fmt.Errorf("the peer asked for WebSocket path %q, not %q", request.URL.Path, e.path)
	}
	return websocket.Accept(w, request, nil)
}

// An upgradeWriter is the http.ResponseWriter and http.Hijacker of one bare connection.
type upgradeWriter struct {
	net.Conn
	buffered *bufio.ReadWriter
	header   http.Header
}

func (w *upgradeWriter) Header() http.Header { return w.header }

func (w *upgradeWriter) WriteHeader(status int) {
	fmt.Fprintf(w.buffered, "HTTP/1.1 %d %s\r\n", status, http.StatusText(status))
	_ = w.header.Write(w.buffered) // a failed write fails the next read too
	fmt.Fprint(w.buffered, "\r\n")
	w.buffered.Flush()
}

func (w *upgradeWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) { return w.Conn, w.buffered, nil }
