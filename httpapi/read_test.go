package httpapi_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/httpapi"
)

func TestStateIsReadNowAndInThePast(t *testing.T) {
	var year atomic.Int64
	now := func() time.Time { return time.Date(2030+int(year.Load()), 1, 1, 0, 0, 0, 0, time.UTC) }
	s := serve(t, newDesk().app, baton.Config{Now: now}, httpapi.Config{})
	for _, topic := range []string{"one", "two", "three"} {
		s.do("POST /desk/note/a/write", `{"topic":"`+topic+`"}`, "Idempotency-Key: "+topic).want(200)
		year.Add(1)
	}
	if r := s.do("GET /desk/note/a", "").want(200, `{"id":"a","version":3,"state":{"topic":"three"}}`); r.header.Get("ETag") != `"3"` {
		t.Fatalf("headers: %v", r.header)
	}
	s.do("GET /desk/note/a?version=1", "").want(200, `"one"`)
	s.do("GET /desk/note/a?at=2031-01-01T02:00:00+02:00", "").want(200, `"two"`)
	s.do("GET /desk/note/a?at=2031-01-01T01:59:59%2B02:00", "").want(200, `"one"`)
	s.do("GET /desk/note/a?version=4", "").want(404)
	s.do("GET /desk/note/a/events?from=2&limit=1", "").want(200,
		`{"events":[{"version":2,"name":"wrote","data":{"topic":"two"},"time":"2031-01-01T00:00:00Z","requestId":"two"}],"next":"3"}`)
	s.do("GET /desk/note/a/events?from=4", "").want(200, `{"events":[]}`)
}

func TestListsArePaged(t *testing.T) {
	s := serve(t, newDesk().app, baton.Config{}, httpapi.Config{})
	s.do("GET /desk/note", "").want(200, `{"items":[]}`)
	for i := range 5 {
		s.do(fmt.Sprintf("POST /desk/note/%d/write", i), fmt.Sprintf(`{"topic":"t %d"}`, i%2), "Baton-Wait: settled").want(200)
	}
	for path, want := range map[string]string{
		"/desk/note?limit=2":                                       "01234",
		"/desk/note?limit=99999":                                   "01234",
		"/desk/views/board?limit=2&order=DESC":                     "43210",
		"/desk/views/board?limit=2&index=topic&key=t+0":            "024",
		"/desk/views/board?limit=1&index=topic&key=t+1&order=desc": "31",
	} {
		got := ""
		for after, more := "", true; more; more = after != "" {
			page := decoded[struct {
				Items []struct{ ID string }
				Next  string
			}](s.do("GET "+path+"&after="+url.QueryEscape(after), "").want(200))
			for _, item := range page.Items {
				got += item.ID
			}
			after = page.Next
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
	s.do("GET /desk/views/board/3", "").want(200, `{"id":"3","version":1,"value":{"topic":"t 1"}}`)
}

func TestProbesFollowTheNode(t *testing.T) {
	s := serveBank(t, httpapi.Config{Authenticate: func(*http.Request) (baton.Principal, error) { return baton.Principal{}, baton.ErrUnauthenticated }})
	s.do("GET /_baton/ready", "").want(200)
	if err := s.node.Stop(t.Context()); err != nil {
		t.Fatal(err)
	}
	s.do("GET /_baton/ready", "").want(503, "node.closing")
	s.do("GET /_baton/live", "").want(200)
}

func TestTheAPIMountsUnderAPrefix(t *testing.T) {
	s := serveBank(t, httpapi.Config{})
	mux, node := http.NewServeMux(), s.node
	mount := func() error {
		api, err := httpapi.New(node, httpapi.Config{})
		if err != nil {
			return err
		}
		mux.Handle("/api/", http.StripPrefix("/api", api))
		return nil
	}
	if err := mount(); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(mux)
	defer server.Close()
	s.url = server.URL + "/api"
	s.do("POST /bank/account/a%2Fb/open", `{"owner":"O"}`).want(200, `"id":"a/b"`)
	s.do("GET /", "").want(200, "<h1>bank API</h1>")
}

func FuzzRequests(f *testing.F) {
	f.Add("POST", "/bank/account/a%2Fb/open", `{"owner":"O"}`, "Idempotency-Key", `"a\"`)
	f.Add("POST", "/bank/account/alice/deposit", five, "If-Match", `"1"`)
	f.Add("GET", "/bank/account/alice?at=2030-01-01T00:00:00+01:00", "", "Accept", "text/event-stream")
	f.Add("GET", "/bank/account/%ff/requests/%00", "", "Baton-Timeout", "PT1S\xff")
	f.Add("GET", "/bank/views/statement?index=%ff&limit=18446744073709551615", "", "Origin", "null")
	s := serveBank(f, httpapi.Config{})
	f.Fuzz(func(t *testing.T, method, target, body, name, value string) {
		r, err := http.NewRequest(method, "http://localhost/"+strings.TrimPrefix(target, "/"), strings.NewReader(body))
		if err != nil {
			return
		}
		r.Header.Set(name, value)
		w := httptest.NewRecorder()
		s.handler.ServeHTTP(w, r)
		isJSON := strings.HasSuffix(w.Header().Get("Content-Type"), "json")
		if slices.Contains([]int{500, 503}, w.Code) || w.Code >= 400 && !isJSON || isJSON && !json.Valid(w.Body.Bytes()) {
			t.Fatalf("%d %s", w.Code, w.Body)
		}
	})
}
