// Package socketapi serves a node to package client, on a ROUTER socket. Its callers pass the same
// authenticator and the same exposure rules as those of the HTTP API.
package socketapi

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/web"
	"github.com/baton-go/baton/internal/wire"
	"github.com/baton-go/baton/socket"
)

// Config says where to listen, and who may call.
type Config struct {
	// Address is a host and a port; "127.0.0.1:0" if empty. A host other than loopback needs Authenticate.
	Address string
	// TLS, if set, is required of every client.
	TLS *tls.Config
	// Authenticate says who made a call, and runs for each one. Its request has the client's
	// headers, and GET or POST as HTTP would; it has no path, body or connection. If its error is a
	// [baton.Error] the caller gets that, and otherwise [baton.ErrUnauthenticated].
	// If it is nil, callers are anonymous.
	Authenticate func(*http.Request) (baton.Principal, error)
}

const (
	// Clients share their calls out by weight. A node that is not ready keeps the least, so that it
	// is called when no other is ready, and can say what is wrong.
	readyWeight, unreadyWeight = 10_000, 1
	readinessEvery             = 100 * time.Millisecond

	// The node bounds commands and waits, but not reads.
	maxReads = 4096
	// It bounds nothing that is still to be authenticated.
	maxBytes = 256 << 20
)

// A Server is a listening port.
type Server struct {
	node         *baton.Node
	authenticate func(*http.Request) (baton.Principal, error)
	defaultWaits map[commandName]string
	socket       *socket.Router
	url          string

	calls, reads, bytes *core.Gate
	workers             core.Pool

	open     context.Context // until Shutdown ends
	close    context.CancelFunc
	weighing sync.Mutex // orders the changes of weight
	draining bool
	routines sync.WaitGroup
}

// Listen serves a node until Shutdown.
func Listen(node *baton.Node, config Config) (*Server, error) {
	address := cmp.Or(strings.TrimSpace(config.Address), "127.0.0.1:0")
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("socketapi: %w", err)
	}
	if config.Authenticate == nil && !web.IsLoopback(strings.ToLower(host)) {
		return nil, fmt.Errorf("socketapi: other machines can reach %s, so it needs authentication: set Config.Authenticate, or listen on 127.0.0.1", address)
	}
	s := &Server{
		node: node, authenticate: config.Authenticate, defaultWaits: defaultWaits(node.App()),
		calls: core.NewGate(math.MaxInt32), reads: core.NewGate(maxReads), bytes: core.NewGate(maxBytes),
	}
	if s.socket, err = socket.NewRouter(socket.Options{TLS: config.TLS, MaxRecordSize: wire.MaxRequest}); err != nil {
		return nil, fmt.Errorf("socketapi: %w", err)
	}
	s.weigh()
	scheme := "tcp://"
	if config.TLS != nil {
		scheme = "tls://"
	}
	if s.url, err = s.socket.Bind(scheme + address); err != nil {
		_ = s.socket.Close() // it has sent nothing
		return nil, fmt.Errorf("socketapi: %w", err)
	}
	s.open, s.close = context.WithCancel(context.Background())
	s.routines.Go(func() {
		defer s.workers.Close()
		_ = s.socket.Serve(s.open, s.receive) // it fails only once closed
	})
	s.routines.Go(func() {
		for core.Sleep(s.open, readinessEvery) {
			s.weigh()
		}
	})
	return s, nil
}

// Addr is the host and the port that the server listens on.
func (s *Server) Addr() string {
	_, address, _ := strings.Cut(s.url, "://")
	return address
}

// Shutdown has clients turn to other nodes, answers the calls under way, and closes the port.
// Call it before [baton.Node.Stop], or beside it. If ctx ends first, the clients of the calls
// that are left send them again elsewhere.
func (s *Server) Shutdown(ctx context.Context) error {
	s.weighing.Lock()
	s.draining = true
	s.weighing.Unlock()
	s.weigh()
	err := s.calls.Drain(ctx)
	if err != nil {
		err = fmt.Errorf("socketapi: %d calls were unfinished: %w", s.calls.Count(), err)
	}
	s.close()
	_ = s.socket.Close() // a client that misses its answer asks again
	s.routines.Wait()
	return err
}

func (s *Server) weigh() {
	s.weighing.Lock()
	defer s.weighing.Unlock()
	weight := readyWeight
	if s.draining {
		weight = 0
	} else if s.node.Ready() != nil {
		weight = unreadyWeight
	}
	_ = s.socket.SetWeight(weight) // it fails only once closed
}

func (s *Server) receive(m socket.Message) {
	defer m.Release()
	if m.Token == 0 {
		return
	}
	c := &call{server: s, client: m.From, token: m.Token}
	if err := wire.ReadRequest(m.Parts[0], &c.Request); errors.Is(err, wire.ErrVersion) {
		c.refuse(baton.ErrOutdated.Withf("the client is newer than this node"))
		return
	} else if err != nil {
		c.Request = wire.Request{}
		c.refuse(baton.ErrMalformedRequest)
		return
	}
	c.size = len(m.Parts[0])
	if err := s.bytes.Enter(c.size); err != nil {
		c.refuse(err)
		return
	}
	if err := s.calls.Enter(1); err != nil {
		s.bytes.Leave(c.size)
		c.refuse(err)
		return
	}
	s.workers.Go(c)
}
