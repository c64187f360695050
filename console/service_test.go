package console_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/console"
	"github.com/baton-go/baton/examples/bank"
)

const (
	patience = time.Minute
	markup   = `<img src=x onerror="document.title='hit'">`
)

var errScreening = errors.New("screening is down " + markup)

// A service is the bank with a reactor, "screening", that a test can break, and its console under a prefix.
type service struct {
	*bank.Bank
	t    *testing.T
	node *baton.Node
	url  string

	failure  atomic.Pointer[error] // what screening returns
	screened atomic.Int64          // the sum of the transfers that it has passed
	held     sync.RWMutex          // locked, it holds up the projection "ledger"
	ahead    atomic.Int64          // how far the node's clock is, in nanoseconds
}

func start(t *testing.T, config console.Config, adjust ...func(*service, *baton.Config)) *service {
	t.Helper()
	s := &service{Bank: bank.New(), t: t}
	baton.On(baton.NewReactor(s.App, "screening"), func(_ *baton.Step, e bank.TransferStarted) error {
		if err := s.failure.Load(); err != nil {
			return *err
		}
		s.screened.Add(e.Amount)
		return nil
	})
	baton.On(baton.NewProjection(s.App, "ledger"), func(*baton.Meta, bank.Opened) error {
		s.held.RLock()
		defer s.held.RUnlock()
		return nil
	})
	quiet := slog.New(slog.DiscardHandler)
	nodeConfig := baton.Config{
		Store: t.TempDir(), Partitions: 4, Logger: quiet, DefaultTimeout: patience,
		Now: func() time.Time { return time.Now().Add(time.Duration(s.ahead.Load())) },
	}
	for _, f := range adjust {
		f(s, &nodeConfig)
	}
	var err error
	if s.node, err = baton.Open(t.Context(), s.App, nodeConfig); err != nil {
		t.Fatal(err)
	}
	if config.Logger == nil {
		config.Logger = quiet
	}
	handler, err := console.New(s.node, config)
	if err != nil {
		t.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle("/ops/", http.StripPrefix("/ops", handler))
	server := httptest.NewServer(mux)
	s.url = server.URL + "/ops/"
	t.Cleanup(func() {
		if err := s.node.Stop(context.Background()); err != nil {
			t.Error(err)
		}
		server.Close()
	})
	return s
}

func (s *service) do(command baton.Command, options ...baton.CallOption) {
	s.t.Helper()
	if _, err := s.node.Execute(s.t.Context(), command, options...); err != nil {
		s.t.Fatalf("%s: %v", command.Name, err)
	}
}

func (s *service) openAccounts() {
	s.t.Helper()
	s.do(s.Open.To("alice", bank.Open{Owner: "Alice", Balance: 1000}))
	s.do(s.Open.To("bob", bank.Open{Owner: "Bob"}))
}

// park makes a transfer from alice that screening sets aside.
func (s *service) park(requestID string, amount int64) {
	s.t.Helper()
	s.failure.Store(new(baton.Permanent(errScreening)))
	_, err := s.node.Execute(s.t.Context(), s.Transfer.To("alice", bank.Transfer{To: "bob", Amount: amount}), baton.RequestID(requestID), baton.Wait("handled(screening)"))
	if !errors.Is(err, baton.ErrParked) {
		s.t.Fatalf("the transfer ended with %v, not parked", err)
	}
}

func (s *service) catchUp() {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	if err := s.node.CatchUp(ctx); err != nil {
		s.t.Fatal(err)
	}
}

func (s *service) eventually(what string, holds func() bool) {
	s.t.Helper()
	for began := time.Now(); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > patience {
			s.t.Fatalf("never: %s", what)
		}
	}
}

type answer struct {
	status int
	header http.Header
	body   *bufio.Reader
}

// request is a GET if there is no body. Headers are names and values in turn.
func (s *service) request(route, body string, headers ...string) answer {
	s.t.Helper()
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.url+route, strings.NewReader(body))
	if err != nil {
		s.t.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := (&http.Client{Timeout: patience}).Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { response.Body.Close() })
	return answer{response.StatusCode, response.Header, bufio.NewReader(response.Body)}
}

// expect makes a request, and returns its answer after checking the status and the parts of its text.
func (s *service) expect(route, body string, status int, parts ...string) string {
	s.t.Helper()
	a := s.request(route, body)
	text, err := io.ReadAll(a.body)
	if err != nil || a.status != status {
		s.t.Fatalf("%s: got %d, want %d: %v: %.500s", route, a.status, status, err, text)
	}
	for _, part := range parts {
		if !strings.Contains(string(text), part) {
			s.t.Fatalf("%s lacks %s:\n%s", route, part, text)
		}
	}
	return string(text)
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	return value
}

// event reads the next server-sent event, which must have a name.
func (a answer) event(t *testing.T, name string) (id, data string) {
	t.Helper()
	fields := map[string]string{}
	for {
		line, err := a.body.ReadString('\n')
		if err != nil {
			t.Fatalf("no %s event: %v", name, err)
		}
		field, value, ok := strings.Cut(strings.TrimSuffix(line, "\n"), ": ")
		if !ok {
			break
		}
		fields[field] = value
	}
	if fields["event"] != name {
		t.Fatalf("got %v, want a %s event", fields, name)
	}
	return fields["id"], fields["data"]
}
