//go:build unix

// Package testserver has what the adapters' tests share in driving a real server.
package testserver

import (
	"io"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"testing"

	"github.com/baton-go/baton/broker/drivertest"
	"github.com/baton-go/baton/scripts/servers"
)

// Start returns a private server and a harness that can freeze and crash it. If the environment
// gives a URL instead, the server is nil, and the harness has only that.
func Start(t *testing.T, name string) (*servers.Server, drivertest.Harness) {
	if given := servers.Given(name); given != "" {
		return nil, drivertest.Harness{URL: given}
	}
	server := servers.Own(t, name)
	return server, drivertest.Harness{
		URL:    server.URL,
		TLSURL: server.File("tls-url"),
		Freeze: func(*testing.T) func() {
			server.Signal(syscall.SIGSTOP)
			return func() { server.Signal(syscall.SIGCONT) }
		},
		Crash: func(t *testing.T) func() {
			server.Kill()
			return func() { Must(t, server.Restart()) }
		},
	}
}

// Proxy is [drivertest.Harness.Proxy] for a broker whose clients stay with the host in their URL.
func Proxy(serverURL string) func(*testing.T) (string, string, func(string) string) {
	return func(t *testing.T) (string, string, func(string) string) {
		u, err := url.Parse(serverURL)
		Must(t, err)
		return "127.0.0.1:0", u.Host, func(listening string) string { return strings.Replace(serverURL, u.Host, listening, 1) }
	}
}

// Admin calls a server's REST API, with a bearer token unless that is empty.
func Admin(t *testing.T, token, method, url, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	Must(t, err)
	request.Close = true // an idle connection would look like a leak
	request.Header.Set("Content-Type", "application/json")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	Must(t, err)
	defer response.Body.Close()
	if answer, _ := io.ReadAll(response.Body); response.StatusCode >= 300 {
		t.Fatalf("%s %s: %s %s", method, request.URL.Path, response.Status, answer)
	}
}

// Must ends the test if there is an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
