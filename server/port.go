package server

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"syscall"
	"time"

	"github.com/baton-go/baton/internal/web"
)

// What a slow or silent client is given. Each answer has its own limit, web.WriteTimeout.
var (
	headerTimeout  = 10 * time.Second
	requestTimeout = 30 * time.Second
	idleTimeout    = 2 * time.Minute
)

const maxHeaderBytes = 64 << 10

// How to give each port authentication.
const (
	apiRemedy   = "set BATON_TOKEN, or give --token-file, or --jwt-issuer with --jwt-audience"
	adminRemedy = "set BATON_ADMIN_TOKEN"
)

// resolve keeps G10: an address that other machines can reach needs authentication.
func (s *service) resolve(flag, address string, authenticated bool, remedy string) (*net.TCPAddr, error) {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, usageError{fmt.Errorf("--%s is %q; give a host and a port, such as 127.0.0.1:8080", flag, address)}
	}
	resolved, err := net.ResolveTCPAddr("tcp", address)
	switch {
	case err != nil:
		return nil, usageError{fmt.Errorf("--%s: %w", flag, err)}
	case resolved.IP.IsLoopback():
	case !authenticated:
		return nil, usageError{fmt.Errorf("other machines can reach --%s %s, so it needs authentication: %s; or else use 127.0.0.1:%d", flag, address, remedy, resolved.Port)}
	case s.flags.tlsCert == "":
		s.logger.Warn("credentials will cross the network in the clear, unless a proxy adds TLS; see --tls-cert", flag, address)
	}
	return resolved, nil
}

// A port is an HTTP port. It is bound before the node opens, so that a taken one fails the start early.
type port struct {
	http.Server
	listener net.Listener
}

func (s *service) bind(flag string, address *net.TCPAddr, config *tls.Config) (*port, error) {
	listener, err := net.ListenTCP("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("--%s %s is in use; stop what has it, or give another port (0 picks a free one)", flag, address)
	}
	if err != nil {
		return nil, fmt.Errorf("--%s: %w", flag, err)
	}
	return &port{listener: listener, Server: http.Server{
		TLSConfig: config.Clone(), ErrorLog: slog.NewLogLogger(s.logger.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: headerTimeout, ReadTimeout: requestTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
	}}, nil
}

func (p *port) address() *net.TCPAddr { return p.listener.Addr().(*net.TCPAddr) }

// url reaches the port from this machine. It must be called before serve.
func (p *port) url() string {
	scheme, host := "http://", p.address().IP.String()
	if p.TLSConfig != nil {
		scheme = "https://"
	}
	if p.address().IP.IsUnspecified() {
		host = "localhost"
	}
	return scheme + net.JoinHostPort(host, strconv.Itoa(p.address().Port))
}

// hosts returns the names that the port answers to. One that is open to the network has
// authentication, and cannot know what it is called.
func (p *port) hosts(allowed []string) []string {
	if p.address().IP.IsLoopback() {
		return allowed
	}
	return []string{web.AnyHost}
}

// serve returns nil once the port is closed.
func (p *port) serve() (err error) {
	if p.TLSConfig != nil {
		err = p.ServeTLS(p.listener, "", "")
	} else {
		err = p.Serve(p.listener)
	}
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

// close drops every connection. A nil port is one that is off.
func (p *port) close() {
	if p != nil {
		_ = p.Close()
		_ = p.listener.Close() // in case it was never served
	}
}
