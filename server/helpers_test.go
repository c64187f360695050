package server

import (
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/baton-go/baton"
)

// A run is a service on free loopback ports.
type run struct {
	Running
	t      *testing.T
	client *http.Client
	signal context.CancelFunc
	ended  func() error
}

func launch(t *testing.T, app *baton.App, args []string, options ...Option) (*run, error) {
	ctx, signal := context.WithCancel(context.Background())
	ready, done := make(chan Running, 1), make(chan error, 1)
	cmd := Command(app, append(options, OnReady(func(_ context.Context, r Running) error {
		ready <- r
		return nil
	}))...)
	cmd.SetArgs(append([]string{"--store", "memory://", "--partitions", "2", "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0"}, args...))
	cmd.SetErr(io.Discard)
	go func() { done <- cmd.ExecuteContext(ctx) }()
	r := &run{t: t, signal: signal, ended: sync.OnceValue(func() error { return <-done })}
	r.client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	select {
	case r.Running = <-ready:
		t.Cleanup(func() { _ = r.stop() })
		return r, nil
	case err := <-done:
		signal()
		return nil, err
	}
}

func start(t *testing.T, app *baton.App, args []string, options ...Option) *run {
	t.Helper()
	r, err := launch(t, app, args, options...)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *run) stop() error {
	r.signal()
	return r.ended()
}

type reply struct {
	status int // zero if there was no answer
	header http.Header
	body   string
}

// do sends a request, with headers as "Name: value".
func (r *run) do(method, url, body string, headers ...string) reply {
	request, _ := http.NewRequest(method, url, strings.NewReader(body))
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if request.Header.Set(name, value); name == "Host" {
			request.Host = value
		}
	}
	response, err := r.client.Do(request)
	if err != nil {
		return reply{body: err.Error()}
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header, string(text)}
}

func (r *run) want(got reply, status int, part string) {
	r.t.Helper()
	if got.status != status || !strings.Contains(got.body, part) {
		r.t.Fatalf("got %d, want %d and %q: %s", got.status, status, part, got.body)
	}
}

func writeFile(t *testing.T, text string) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

const (
	acmeToken, rivalToken, adminToken = "acme-0123456789abcdef", "rival-0123456789abcdef", "admin-0123456789abcdef"
	// The subjects are equal, so that only the tenant tells them apart.
	tokenFile = `{"token":"` + acmeToken + `","subject":"pat","tenant":"acme"}
{"token":"` + rivalToken + `","subject":"pat","tenant":"rival"}`
)

func bearer(token string) string { return "Authorization: Bearer " + token }
