package socket

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"syscall"
	"time"

	"github.com/baton-go/baton/socket/internal/transport"
	"github.com/baton-go/baton/socket/internal/zmp"
)

func (s *Socket) parse(url string) (transport.Endpoint, error) {
	endpoint, err := transport.Parse(url)
	switch {
	case errors.Is(err, transport.ErrScheme):
		return endpoint, failure(ErrNotSupported, syscall.EPROTONOSUPPORT, "%w", err)
	case err != nil:
		return endpoint, invalid("%w", err)
	case s.options.VerifyPeer != nil && !endpoint.Secure():
		return endpoint, invalid("%s has no TLS, which VerifyPeer needs", endpoint)
	}
	return endpoint, nil
}

// A listener accepts connections on a bound endpoint.
type listener struct {
	net.Listener
	endpoint transport.Endpoint
	ctx      context.Context
	cancel   context.CancelFunc
}

// Bind accepts peers at a URL, and returns it with the real port in place of 0. The forms are tcp://host:port,
// tls://host:port, ws://host:port/path, wss://host:port/path, ipc://file and inproc://name. The host * is every interface.
func (s *Socket) Bind(url string) (string, error) {
	endpoint, err := s.parse(url)
	if err != nil {
		return "", err
	}
	if c := s.options.TLS; endpoint.Secure() && (c == nil || len(c.Certificates) == 0 && c.GetCertificate == nil && c.GetConfigForClient == nil) {
		return "", invalid("binding %s needs a certificate in Options.TLS", endpoint)
	}
	l := &listener{}
	if l.Listener, l.endpoint, err = endpoint.Listen(); err != nil {
		if errors.Is(err, syscall.EADDRINUSE) {
			return "", failure(ErrAddressInUse, syscall.EADDRINUSE, "%w", err)
		}
		return "", invalid("%w", err)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		l.Close()
		return "", errClosed
	}
	l.ctx, l.cancel = context.WithCancel(s.ctx)
	s.listeners[l.endpoint] = l
	s.emit(Event{Kind: Listening, Endpoint: l.endpoint.String()})
	s.connecting.Go(func() { s.listen(l) })
	return l.endpoint.String(), nil
}

// Unbind frees a URL that Bind returned. The peers that came through it stay connected.
func (s *Socket) Unbind(url string) error {
	endpoint, err := s.parse(url)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.listeners[endpoint]
	if l == nil {
		return failure(ErrNotFound, syscall.ENOENT, "%s is not bound", endpoint)
	}
	s.unbind(l)
	return nil
}

func (s *Socket) unbind(l *listener) {
	delete(s.listeners, l.endpoint)
	l.cancel()
	s.memory.accepting.Broadcast()
	s.emit(Event{Kind: Unbound, Endpoint: l.endpoint.String(), Err: l.Close()})
}

func (s *Socket) listen(l *listener) {
	for {
		raw, err := l.Accept()
		if err == nil {
			s.beginHandshake(l, raw)
			continue
		}
		if l.ctx.Err() != nil {
			return
		}
		s.report(Event{Kind: AcceptFailed, Endpoint: l.endpoint.String(), Err: err})
		sleep(l.ctx, s.options.ReconnectInterval) // out of descriptors, most likely
	}
}

// A dialer keeps one endpoint connected.
type dialer struct {
	endpoint transport.Endpoint
	name     string // what the peer is to be called, if that is settled
	exact    bool   // name must be the peer's own id
	ctx      context.Context
	cancel   context.CancelFunc
	pair     *pair // the latest
}

// Connect keeps a connection to a URL, of the forms that Bind takes. It returns at once, whether or not
// anybody is there yet, and redials whenever the connection is lost. A Monitor tells how it goes.
func (s *Socket) Connect(url string) error { return s.connect(url, &dialer{}) }

func (s *Socket) connect(url string, d *dialer) (err error) {
	if d.endpoint, err = s.parse(url); err != nil {
		return err
	}
	if d.endpoint.AnyPort() {
		return invalid("%s has port 0: connect to the URL that Bind returned", d.endpoint)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return errClosed
	case s.dialers[d.endpoint] != nil:
		return failure(ErrConflict, syscall.EEXIST, "%s is already connected", d.endpoint)
	}
	d.ctx, d.cancel = context.WithCancel(s.ctx)
	s.dialers[d.endpoint] = d
	if d.name != "" {
		s.route(d.name).expected++
	}
	s.connecting.Go(func() { s.keepConnected(d) })
	return nil
}

// Disconnect undoes Connect. Requests to that peer end with ErrNotFound.
// What is queued for it is still sent, for up to Options.Linger.
func (s *Socket) Disconnect(url string) error {
	endpoint, err := s.parse(url)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	d := s.dialers[endpoint]
	switch {
	case s.closed:
		return errClosed
	case d == nil:
		return failure(ErrNotFound, syscall.ENOENT, "%s is not connected", endpoint)
	}
	s.hangUp(d)
	return nil
}

func (s *Socket) hangUp(d *dialer) {
	delete(s.dialers, d.endpoint)
	d.cancel()
	s.memory.accepting.Broadcast()
	name := d.name
	if name != "" {
		s.routes[name].expected--
		s.dropIfUnused(name)
	}
	if d.pair != nil {
		name = d.pair.name
		if !d.pair.retired {
			d.pair.linger(errRemoved)
		}
	}
	if s.kind == zmp.Router && s.routes[name] == nil {
		s.forgetPeer(name)
	}
}

func (s *Socket) keepConnected(d *dialer) {
	first, most := s.options.ReconnectInterval, s.options.MaxReconnectInterval
	for backoff := first; d.ctx.Err() == nil; backoff = min(2*backoff, most) {
		p, err := s.dial(d)
		if err == nil {
			<-p.gone
			backoff = first
		}
		if d.ctx.Err() != nil {
			return
		}
		delay := backoff
		if most == 0 {
			delay = first + rand.N(first)
		}
		s.report(Event{Kind: Retrying, Endpoint: d.endpoint.String(), Value: uint64(delay.Milliseconds()), Err: err})
		sleep(d.ctx, delay)
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
