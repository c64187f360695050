// Package transport opens byte streams for tcp, ipc, inproc, tls, ws and wss endpoints.
package transport

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// ErrScheme is wrapped by the error for an endpoint of an unknown transport.
var ErrScheme = errors.New("the scheme must be tcp, ipc, inproc, tls, ws or wss")

// An Endpoint is a parsed URL. Two spellings of one URL give equal Endpoints.
type Endpoint struct {
	scheme  string
	address string // host:port, a file's path or an inproc name
	path    string // of a WebSocket
}

// Parse reads a URL such as tcp://127.0.0.1:5555. The host * stands for every interface.
func Parse(url string) (Endpoint, error) {
	scheme, address, found := strings.Cut(strings.TrimSpace(url), "://")
	if !found || address == "" {
		return Endpoint{}, fmt.Errorf("%q is not a URL like tcp://127.0.0.1:5555", url)
	}
	e := Endpoint{scheme: strings.ToLower(scheme), address: address}
	switch e.scheme {
	case "ipc", "inproc":
		return e, nil
	case "tcp", "tls":
		e.address = strings.TrimSuffix(address, "/")
	case "ws", "wss":
		e.address, e.path, _ = strings.Cut(address, "/")
		e.path = "/" + e.path
	default:
		return Endpoint{}, fmt.Errorf("%q: %w", url, ErrScheme)
	}
	host, port, err := net.SplitHostPort(e.address)
	if err != nil {
		return Endpoint{}, err
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return Endpoint{}, fmt.Errorf("%q: the port must be a number from 0 to 65535", url)
	}
	if host == "*" {
		host = ""
	}
	e.address = net.JoinHostPort(strings.ToLower(host), port)
	return e, nil
}

func (e Endpoint) String() string {
	if e.onNetwork() && strings.HasPrefix(e.address, ":") {
		return e.scheme + "://*" + e.address + e.path
	}
	return e.scheme + "://" + e.address + e.path
}

func (e Endpoint) onNetwork() bool { return e.scheme != "ipc" && e.scheme != "inproc" }

// AnyPort reports whether the port is 0, which can be bound but not dialled.
func (e Endpoint) AnyPort() bool { return e.onNetwork() && strings.HasSuffix(e.address, ":0") }

// Secure reports whether the endpoint needs a TLS configuration.
func (e Endpoint) Secure() bool { return e.scheme == "tls" || e.scheme == "wss" }

// Listen binds the endpoint. The one that it returns has the real port in place of 0.
func (e Endpoint) Listen() (net.Listener, Endpoint, error) {
	var listener net.Listener
	var err error
	switch e.scheme {
	case "inproc":
		listener, err = listenInproc(e.address)
	case "ipc":
		listener, err = listenUnix(e.address)
	default:
		if listener, err = net.Listen("tcp", e.address); err == nil {
			host, _, _ := net.SplitHostPort(e.address)
			_, port, _ := net.SplitHostPort(listener.Addr().String())
			e.address = net.JoinHostPort(host, port)
		}
	}
	return listener, e, err
}

// listenUnix takes over a socket file that a crashed process left, and no other file.
func listenUnix(path string) (net.Listener, error) {
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		conn, err := net.Dial("unix", path)
		if err == nil {
			conn.Close()
		} else if errors.Is(err, syscall.ECONNREFUSED) {
			os.Remove(path)
		}
	}
	return net.Listen("unix", path)
}

// Dial opens the connection beneath any TLS or WebSocket.
func (e Endpoint) Dial(ctx context.Context) (net.Conn, error) {
	var dialer net.Dialer
	switch e.scheme {
	case "inproc":
		return dialInproc(ctx, e.address)
	case "ipc":
		return dialer.DialContext(ctx, "unix", e.address)
	}
	return dialer.DialContext(ctx, "tcp", e.address)
}
