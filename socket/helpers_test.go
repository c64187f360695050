package socket_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/baton-go/baton/socket"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience bounds every wait for something that must happen.
const patience = 20 * time.Second

// A rig makes sockets on one transport, and closes them when its test ends.
type rig struct {
	testing.TB
	scheme string
	ctx    context.Context
}

func newRig(t *testing.T, scheme string) *rig {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return &rig{t, scheme, ctx}
}

func onEach(t *testing.T, schemes []string, test func(*rig)) {
	for _, scheme := range schemes {
		t.Run(scheme, func(t *testing.T) { test(newRig(t, scheme)) })
	}
}

func onBoth(t *testing.T, test func(*rig)) {
	t.Parallel()
	onEach(t, []string{"inproc", "tcp"}, test)
}

var names atomic.Int64

func (t *rig) freshURL() string {
	switch t.scheme {
	case "inproc":
		return fmt.Sprintf("inproc://test-%d", names.Add(1))
	case "ipc":
		return "ipc://" + t.TempDir() + "/s"
	}
	return t.scheme + "://127.0.0.1:0"
}

func (t *rig) ok(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fails checks that err matches every target.
func (t *rig) fails(err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Fatalf("got error %v, want %v", err, target)
		}
	}
}

func equal[T comparable](t *rig, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func quick(o socket.Options) socket.Options {
	if o.ReconnectInterval == 0 {
		o.ReconnectInterval = 5 * time.Millisecond
	}
	if o.Linger == 0 {
		o.Linger = 50 * time.Millisecond
	}
	if o.SendTimeout == 0 {
		o.SendTimeout = patience
	}
	return o
}

func (t *rig) router(o socket.Options) *socket.Router {
	t.Helper()
	r, err := socket.NewRouter(quick(o))
	t.ok(err)
	t.Cleanup(func() { r.Close() })
	return r
}

func (t *rig) dealer(o socket.Options) *socket.Dealer {
	t.Helper()
	d, err := socket.NewDealer(quick(o))
	t.ok(err)
	t.Cleanup(func() { d.Close() })
	return d
}

func (t *rig) bind(s *socket.Socket) string {
	t.Helper()
	url, err := s.Bind(t.freshURL())
	t.ok(err)
	return url
}

// link connects a dialler to a new endpoint of an acceptor, and waits until both are ready.
func (t *rig) link(dialler, acceptor *socket.Socket) string {
	t.Helper()
	url := t.bind(acceptor)
	here, there := dialler.Monitor(socket.Ready), acceptor.Monitor(socket.Ready)
	defer here.Close()
	defer there.Close()
	t.ok(dialler.Connect(url))
	t.event(here, socket.Ready)
	t.event(there, socket.Ready)
	return url
}

// routerAndDealer returns "r" and "d", connected.
func (t *rig) routerAndDealer() (*socket.Router, *socket.Dealer) {
	r, d := t.router(socket.Options{ID: "r"}), t.dealer(socket.Options{ID: "d"})
	t.link(d.Socket, r.Socket)
	return r, d
}

// twoRouters returns "a" and "b", connected.
func (t *rig) twoRouters() (a, b *socket.Router) {
	a, b = t.router(socket.Options{ID: "a"}), t.router(socket.Options{ID: "b"})
	t.link(a.Socket, b.Socket)
	return a, b
}

// event skips to the next event of a kind.
func (t *rig) event(m *socket.Monitor, kind socket.EventKind) socket.Event {
	t.Helper()
	for {
		select {
		case e := <-m.Events:
			if e.Kind == kind {
				return e
			}
		case <-t.ctx.Done():
			t.Fatalf("no %q event came", kind)
		}
	}
}

// until waits for a state that raises no event.
func (t *rig) until(what string, reached func() bool) {
	t.Helper()
	for !reached() {
		select {
		case <-time.After(time.Millisecond):
		case <-t.ctx.Done():
			t.Fatalf("never reached: %s", what)
		}
	}
}

// soon is a context for a wait that must come to nothing.
func (t *rig) soon() context.Context {
	ctx, cancel := context.WithTimeout(t.ctx, 30*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

func parts(texts ...string) (parts [][]byte) {
	for _, text := range texts {
		parts = append(parts, []byte(text))
	}
	return parts
}

func (t *rig) has(m socket.Message, want ...string) {
	t.Helper()
	if !slices.EqualFunc(m.Parts, parts(want...), bytes.Equal) {
		t.Fatalf("got parts %.40q, want %.40q", m.Parts, want)
	}
}

func (t *rig) next(s *socket.Socket) socket.Message {
	t.Helper()
	m, err := s.Receive(t.ctx)
	t.ok(err)
	return m
}

func (t *rig) receives(s *socket.Socket, want ...string) socket.Message {
	t.Helper()
	m := t.next(s)
	t.has(m, want...)
	return m
}

func (t *rig) completion(s *socket.Socket) socket.Completion {
	t.Helper()
	c, err := s.NextCompletion(t.ctx)
	t.ok(err)
	return c
}

func (t *rig) noMessage(s *socket.Socket) {
	t.Helper()
	_, err := s.TryReceive()
	t.fails(err, socket.ErrNoData)
}

func (t *rig) noCompletion(s *socket.Socket) {
	t.Helper()
	_, err := s.TryNextCompletion()
	t.fails(err, socket.ErrNoData)
}

func (t *rig) serve(s *socket.Socket, handler func(socket.Message)) {
	go s.Serve(t.ctx, handler) //nolint:errcheck // it fails only if the test has ended first
}

// echo answers each request with its parts, and then any given.
func (t *rig) echo(r *socket.Router, suffix ...string) {
	t.serve(r.Socket, func(m socket.Message) {
		if m.Token != 0 {
			_ = r.Respond(m.Token, append(m.Parts, parts(suffix...)...)...)
		}
		m.Release()
	})
}

// An authority issues certificates whose common name is a routing id.
type authority struct {
	certificate *x509.Certificate
	key         ed25519.PrivateKey
}

func (t *rig) authority() authority {
	return t.issue(authority{}, &x509.Certificate{IsCA: true, BasicConstraintsValid: true, Subject: pkix.Name{CommonName: "ca"}})
}

func (t *rig) issue(by authority, template *x509.Certificate) authority {
	public, key, err := ed25519.GenerateKey(nil)
	t.ok(err)
	if by.key == nil {
		by = authority{template, key}
	}
	template.NotAfter = time.Now().Add(time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, template, by.certificate, public, by.key)
	t.ok(err)
	certificate, err := x509.ParseCertificate(der)
	t.ok(err)
	return authority{certificate, key}
}

// secured returns options for mutual TLS, under which a peer's id must be its certificate's name.
func (t *rig) secured(ca authority, id string) socket.Options {
	leaf := t.issue(ca, &x509.Certificate{Subject: pkix.Name{CommonName: id}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}})
	pool := x509.NewCertPool()
	pool.AddCert(ca.certificate)
	return socket.Options{
		ID: id,
		TLS: &tls.Config{
			Certificates: []tls.Certificate{{Certificate: [][]byte{leaf.certificate.Raw}, PrivateKey: leaf.key}},
			RootCAs:      pool, ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert,
		},
		VerifyPeer: func(id string, state tls.ConnectionState) error {
			if name := state.PeerCertificates[0].Subject.CommonName; name != id {
				return fmt.Errorf("the certificate is for %q", name)
			}
			return nil
		},
	}
}
