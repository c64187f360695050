package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"syscall"
	"testing"
	"time"

	"github.com/baton-go/baton"
	_ "github.com/baton-go/baton/broker/nats"
	"github.com/baton-go/baton/socketapi"
	"github.com/baton-go/baton/store"
)

// With this variable set, the test binary is a node.
const nodeVariable = "BATON_TEST_NODE"

// nodeSettings are what a test tells a node.
type nodeSettings struct {
	Name  string
	Store string
	Links map[string]string // by name: where this node dials each of the others
	Build int
	Skew  time.Duration

	Broker, BrokerCredentialsFile string
	TopicRoute                    []string
	CacheBytes                    int
}

// nodeAddresses are what a node tells its test, once it serves.
type nodeAddresses struct{ Node, Peer, Socket, Control string }

func TestMain(m *testing.M) {
	settings := os.Getenv(nodeVariable)
	if settings == "" {
		_ = flag.Set("test.parallel", "3") // they mostly wait for leases; the command line still wins
		os.Exit(m.Run())
	}
	log.SetFlags(log.Lmicroseconds)
	if err := runNode(settings); err != nil {
		log.Fatal(err)
	}
}

func runNode(encoded string) error {
	var settings nodeSettings
	if err := json.Unmarshal([]byte(encoded), &settings); err != nil {
		return err
	}
	go func() { // a node does not outlive its test
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
	terminated, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()

	linked := &linkedStore{settings: settings}
	store.Register("linked", linked.open)
	ctx, s := context.Background(), newService(settings.Build)
	node, err := baton.Open(ctx, s.App, baton.Config{
		Store: "linked://", Now: func() time.Time { return time.Now().Add(settings.Skew) }, CacheBytes: settings.CacheBytes,
		Broker: settings.Broker, BrokerCredentialsFile: settings.BrokerCredentialsFile, TopicRoute: settings.TopicRoute,
	})
	if err != nil {
		return err
	}
	port, err := socketapi.Listen(node, socketapi.Config{})
	if err != nil {
		return err
	}
	status, _ := node.Status(ctx)
	self := <-linked.self
	addresses := nodeAddresses{status.Node, self, port.Addr(), httptest.NewServer(control(node, s)).URL}
	if err := json.NewEncoder(os.Stdout).Encode(addresses); err != nil {
		return err
	}
	<-terminated.Done()
	shutdown := make(chan error)
	go func() { shutdown <- port.Shutdown(ctx) }()
	return errors.Join(node.Stop(ctx), <-shutdown)
}

// control does what a test asks, and answers with the node's status or its footprint.
func control(node *baton.Node, s *service) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var err error
		switch name := r.URL.RawQuery; r.URL.Path {
		case "/hold":
			s.held.Store(name)
		case "/rebuild":
			err = node.Rebuild(r.Context(), name)
		case "/catch-up":
			err = node.CatchUp(r.Context())
		case "/footprint":
			_ = json.NewEncoder(w).Encode(ownFootprint())
			return
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), time.Second)
		defer cancel()
		status, _ := node.Status(ctx) // without the database, it still has the node's own part
		_ = json.NewEncoder(w).Encode(status)
	}
}

// A linkedStore is PostgreSQL, but for the addresses in its roster: each node dials each other
// through a proxy of its own, so that one link can be cut.
type linkedStore struct {
	store.Shared
	settings nodeSettings
	self     chan string // gets the node's real peer address
}

func (s *linkedStore) open(ctx context.Context, _ string, options store.Options) (store.Store, error) {
	opened, err := store.Open(ctx, s.settings.Store, options)
	if err != nil {
		return nil, err
	}
	s.Shared, s.self = opened.(store.Shared), make(chan string, 1)
	return s, nil
}

func (s *linkedStore) Heartbeat(ctx context.Context, m store.Member, ttl time.Duration) (store.Roster, error) {
	select {
	case s.self <- m.Address:
	default:
	}
	m.Address = s.settings.Name
	roster, err := s.Shared.Heartbeat(ctx, m, ttl)
	for i := range roster.Members {
		roster.Members[i].Address = s.settings.Links[roster.Members[i].Address]
	}
	return roster, err
}
