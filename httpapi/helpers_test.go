package httpapi_test

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/examples/bank"
	"github.com/baton-go/baton/httpapi"
	"github.com/baton-go/baton/internal/web"
)

// A site is an API on a real port.
type site struct {
	t       testing.TB
	node    *baton.Node
	handler http.Handler
	url     string
}

func serve(t testing.TB, app *baton.App, node baton.Config, config httpapi.Config) *site {
	t.Helper()
	node.Store, node.Partitions, node.Logger = "memory://", 2, slog.New(slog.DiscardHandler)
	s := &site{t: t}
	var err error
	if s.node, err = baton.Open(t.Context(), app, node); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.node.Stop(context.Background()) })
	if s.handler, err = httpapi.New(s.node, config); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(s.handler)
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

// serveBank has alice, with 100, and bob.
func serveBank(t testing.TB, config httpapi.Config) *site {
	t.Helper()
	b := bank.New()
	s := serve(t, b.App, baton.Config{}, config)
	for _, open := range []baton.Command{b.Open.To("alice", bank.Open{Owner: "A", Balance: 100}), b.Open.To("bob", bank.Open{Owner: "B"})} {
		if _, err := s.node.Execute(t.Context(), open, baton.Wait("settled")); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

type reply struct {
	t      testing.TB
	status int
	header http.Header
	body   string
}

// open sends "METHOD /path", with headers as "Name: value".
func (s *site) open(line, body string, headers ...string) *http.Response {
	s.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequest(method, s.url+path, strings.NewReader(body))
	if err != nil {
		s.t.Fatal(err)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		switch request.Header.Add(name, value); name {
		case "Host":
			request.Host = value
		case "Transfer-Encoding":
			request.ContentLength = -1
		}
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	return response
}

func (s *site) do(line, body string, headers ...string) reply {
	s.t.Helper()
	response := s.open(line, body, headers...)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		s.t.Fatal(err)
	}
	return reply{s.t, response.StatusCode, response.Header, string(text)}
}

func (r reply) want(status int, parts ...string) reply {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("got %d, want %d: %s", r.status, status, r.body)
	}
	for _, part := range parts {
		if !strings.Contains(r.body, part) {
			r.t.Fatalf("the answer lacks %s: %s", part, r.body)
		}
	}
	return r
}

func decoded[T any](r reply) (value T) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.body), &value); err != nil {
		r.t.Fatalf("%v: %s", err, r.body)
	}
	return value
}

func (r reply) problem() web.Problem { return decoded[web.Problem](r) }

// A desk is an app whose work a test can hold up.
type desk struct {
	app                   *baton.App
	deciding, decide, see chan struct{}
}

type (
	note struct {
		Topic string `json:"topic"`
	}
	stall struct{}
	wrote note
)

func newDesk() *desk {
	d := &desk{baton.NewApp("desk"), make(chan struct{}, 1), make(chan struct{}), make(chan struct{})}
	public := baton.Expose(baton.Anyone[note])
	notes := baton.NewAggregate[note](d.app, "note", public)
	baton.DefineEvent(notes, "wrote", func(n *note, e wrote) { *n = note(e) })
	write := func(decision *baton.Decision, _ note, c note) error {
		decision.Emit(wrote(c))
		return nil
	}
	baton.DefineCommand(notes, "write", write, public, baton.MayCreate())
	baton.DefineCommand(notes, "secret-write", write, baton.MayCreate())
	baton.DefineCommand(notes, "stall", func(*baton.Decision, note, stall) error {
		d.deciding <- struct{}{}
		<-d.decide
		return nil
	}, public, baton.MayCreate())
	copyNote := func(doc *baton.Doc[note], e wrote) error {
		if doc.Value.Topic = e.Topic; e.Topic == "slow" {
			<-d.see
		}
		return nil
	}
	baton.On(baton.NewView[note](notes, "board", public, baton.Index("topic", func(n note) (key, sort string) { return n.Topic, "" })), copyNote)
	baton.On(baton.NewView[note](notes, "secret-board"), copyNote)
	baton.NewAggregate[note](d.app, "secret-note")
	return d
}
