package httpapi_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/httpapi"
)

// G10: nothing is reachable, or even described, unless it is exposed.
func TestWhatIsNotExposedDoesNotExist(t *testing.T) {
	s := serve(t, newDesk().app, baton.Config{}, httpapi.Config{})
	if _, err := s.node.Execute(t.Context(), baton.Command{Aggregate: "note", ID: "a", Name: "secret-write"}, baton.RequestID("k"), baton.Wait("settled")); err != nil {
		t.Fatal(err)
	}
	s.do("POST /desk/note/a/secret-write", "").want(400, "no command")
	for _, path := range []string{"note/a/requests/k", "views/secret-board", "views/secret-board/a", "views/snapshot/a", "secret-note"} {
		s.do("GET /desk/"+path, "").want(404)
	}
	for _, path := range []string{"/openapi.json", "/_baton/docs"} {
		if r := s.do("GET "+path, "").want(200, "/desk/note/{id}/write"); strings.Contains(r.body, "secret") {
			t.Errorf("%s names what is not exposed", path)
		}
	}
}

func TestBrowsersCannotBeTurnedAgainstThePort(t *testing.T) {
	s := serveBank(t, httpapi.Config{AllowOrigins: []string{" https://App.example:443/"}, AllowHosts: []string{"API.example"}})
	const get = "GET /bank/account/alice"
	for _, c := range []struct {
		line    string
		headers []string
		status  int
	}{
		{deposit, []string{"Origin: https://other.example"}, 403},
		{deposit, []string{"Origin: null"}, 403},
		{deposit, []string{"Origin: http://127.0.0.1:1", "Sec-Fetch-Site: same-site"}, 403},
		{deposit, []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document"}, 403},
		{deposit, []string{"Host: other.example", "Origin: http://other.example", "Sec-Fetch-Site: same-origin"}, 403},
		{get, []string{"Host: 127.0.0.1.other.example"}, 403},
		{get, []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: script"}, 403},
		{"OPTIONS /bank/account/alice/deposit", []string{"Origin: https://other.example", "Access-Control-Request-Method: POST"}, 403},
		{get, []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document"}, 200},
		{get, []string{"Origin: " + s.url}, 200},
		{get, []string{"Host: LocalHost:80"}, 200},
		{get, []string{"Host: [::1]:80"}, 200},
		{get, []string{"Host: api.example:443"}, 200},
	} {
		if r := s.do(c.line, five, c.headers...); r.status != c.status || r.header.Get("Access-Control-Allow-Origin") != "" {
			t.Errorf("%s %q: got %d, want %d: %v", c.line, c.headers, r.status, c.status, r.header)
		}
	}
	s.do(get, "").want(200, `"balance":100`)

	const friend, cross = "Origin: https://app.example", "Sec-Fetch-Site: cross-site"
	for _, r := range []reply{
		s.do("OPTIONS /bank/account/alice/deposit", "", friend, cross, "Access-Control-Request-Method: POST", "Access-Control-Request-Headers: authorization,baton-wait").want(204),
		s.do(deposit, five, friend, cross).want(200),
	} {
		if r.header.Get("Access-Control-Allow-Origin") != "https://app.example" {
			t.Errorf("an allowed origin got %v", r.header)
		}
	}
	for _, origin := range []string{"*", "https://*.example", "app.example", "https://app.example/page", "null"} {
		if _, err := httpapi.New(s.node, httpapi.Config{AllowOrigins: []string{origin}}); err == nil {
			t.Errorf("%q was taken as an origin", origin)
		}
	}
}

// G10: a handler without authentication stays closed, even in a server that listens everywhere.
func TestWithoutAuthenticationOnlyLoopbackIsServed(t *testing.T) {
	s := serveBank(t, httpapi.Config{})
	arrived := context.WithValue(t.Context(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)})
	w := httptest.NewRecorder()
	s.handler.ServeHTTP(w, httptest.NewRequestWithContext(arrived, http.MethodGet, "/bank/account/alice", nil))
	if w.Code != http.StatusUnauthorized {
		t.Fatalf("got %d: %s", w.Code, w.Body)
	}
}

func TestAnAuthenticatorsOwnErrorIsNotRepeated(t *testing.T) {
	s := serveBank(t, httpapi.Config{Authenticate: func(*http.Request) (baton.Principal, error) { return baton.Principal{}, errors.New("hunter2") }})
	if r := s.do(deposit, five).want(401); strings.Contains(r.body, "hunter2") || !strings.HasPrefix(r.header.Get("WWW-Authenticate"), "Bearer") {
		t.Fatalf("%v %s", r.header, r.body)
	}
}
