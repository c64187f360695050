package server

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/client"
	"github.com/baton-go/baton/examples/bank"
)

// G10: every port that other machines can reach needs authentication, or the start fails and says how.
func TestAnOpenAddressNeedsAuthentication(t *testing.T) {
	for _, c := range []struct{ args, want string }{
		{"--listen :0", "BATON_TOKEN"},
		{"--listen 0.0.0.0:0 --admin-token " + adminToken, "BATON_TOKEN"},
		{"--socket [::]:0", "BATON_TOKEN"},
		{"--allow-host api.example --admin-token " + adminToken, "BATON_TOKEN"},
		{"--admin :0 --token " + acmeToken, "BATON_ADMIN_TOKEN"},
		{"--token " + acmeToken + " --admin-token " + acmeToken, "one of its own"},
		{"--token hunter2", "16 or more"},
		{"--admin-token hunter2", "16 or more"},
		{"--jwt-tenant-claim org", "issuer and an audience"},
		{"--token-file absent", "absent"},
		{"--tls-cert cert.pem", "--tls-key"},
		{"--allow-origin *", "not an origin"},
	} {
		_, err := launch(t, bank.New().App, strings.Fields(c.args))
		if err == nil || !strings.Contains(err.Error(), c.want) || regexp.MustCompile("hunter2|0123456789").MatchString(err.Error()) {
			t.Errorf("%s: got %v, want %q and no secret", c.args, err, c.want)
		}
	}
}

// startTenants has acme's account "alice", opened under the request id "k" with a balance that must not leak.
func startTenants(t *testing.T, b *bank.Bank) *run {
	r := start(t, b.App, []string{"--token-file", writeFile(t, tokenFile), "--admin-token", adminToken, "--socket", "127.0.0.1:0"})
	r.want(r.do("POST", r.API+"/bank/account/alice/open", `{"owner":"hidden","balance":123456789}`, bearer(acmeToken), "Idempotency-Key: k", "Baton-Wait: settled"), 200, "acme")
	return r
}

var leak = regexp.MustCompile(`hidden|123456789|acme`)

// G10: each route, with no credential, a wrong one, the admin port's, and another tenant's.
func TestEveryRouteIsClosedToOthers(t *testing.T) {
	r := startTenants(t, bank.New())
	const pay = `{"to":"alice","amount":1}`
	routes := []struct {
		method, path, body string
		rival              int
	}{
		{"GET", "/bank/account", "", 200},
		{"GET", "/bank/account/{id}", "", 404},
		{"GET", "/bank/account/{id}?version=1", "", 404},
		{"GET", "/bank/account/{id}?at=2999-01-01T00:00:00Z", "", 404},
		{"GET", "/bank/account/{id}/events", "", 404},
		{"GET", "/bank/account/{id}/requests/{requestId}", "", 404},
		{"GET", "/bank/views/statement", "", 200},
		{"GET", "/bank/views/statement/{id}", "", 404},
		{"GET", "/openapi.json", "", 200},
		{"GET", "/_baton/docs", "", 200},
		{"POST", "/bank/account/{id}/deposit", `{"amount":1}`, 404},
		{"POST", "/bank/account/{id}/withdraw", `{"amount":1}`, 404},
		{"POST", "/bank/account/{id}/transfer", pay, 404},
		{"POST", "/bank/account/{id}/payroll", `{"payments":[` + pay + `]}`, 404},
		{"POST", "/bank/account/{id}/schedule-deposit", `{"amount":1,"at":"2001-01-01T00:00:00Z"}`, 404},
		{"POST", "/bank/account/{id}/freeze", "", 404},
		{"POST", "/bank/account/open", `{"owner":"R"}`, 200},
		{"POST", "/bank/account/{id}/open", `{"owner":"R"}`, 200}, // their own alice, and no duplicate of acme's "k"
	}
	var document struct{ Paths map[string]json.RawMessage }
	if err := json.Unmarshal([]byte(r.do("GET", r.API+"/openapi.json", "", bearer(acmeToken)).body), &document); err != nil {
		t.Fatal(err)
	}
	for _, route := range routes {
		delete(document.Paths, route.path)
		url := r.API + strings.NewReplacer("{id}", "alice", "{requestId}", "k").Replace(route.path)
		for credential, want := range map[string]int{"Accept: */*": 401, bearer("wrong-0123456789abcdef"): 401, bearer(adminToken): 401, bearer(rivalToken): route.rival} {
			for _, accept := range []string{"application/json", "text/event-stream"} {
				got := r.do(route.method, url, route.body, credential, "Idempotency-Key: k", "Baton-Wait: committed", "Baton-Timeout: "+timeoutOf(route.method), "Accept: "+accept)
				streamed := strings.Contains(got.header.Get("Content-Type"), "stream") && (want == 200) != strings.Contains(got.body, "not-found")
				if got.status != want && !streamed || leak.MatchString(got.body) {
					t.Errorf("%s %s as %s, with %q: got %d, want %d: %.400s", route.method, route.path, accept, credential, got.status, want, got.body)
				}
			}
		}
	}
	if len(document.Paths) > 0 {
		t.Errorf("%d routes were not tried: %s", len(document.Paths), document.Paths)
	}
	r.want(r.do("GET", r.API+"/bank/account/alice", "", bearer(acmeToken)), 200, `"version":1,"state":{"owner":"hidden","balance":123456789`)
	r.want(r.do("GET", r.API+"/_baton/ready", ""), 200, "ready")
}

// timeoutOf keeps a Follow from looking for long for a request that is not there.
func timeoutOf(method string) string {
	if method == http.MethodGet {
		return "10ms"
	}
	return "1m"
}

func lastOf(results iter.Seq2[baton.Result, error]) (r baton.Result, err error) {
	for r, err = range results { // only the last matters
	}
	return r, err
}

// G10: each call of package client, likewise.
func TestEveryClientCallIsClosedToOthers(t *testing.T) {
	b, ctx := bank.New(), t.Context()
	r := startTenants(t, b)
	deposit := b.Deposit.To("alice", bank.Deposit{Amount: 1})
	theirs := baton.Ref{Context: "bank", Aggregate: "account", Tenant: "acme", ID: "alice"}
	read := func(kind baton.QueryKind, name, id string) func(*client.Client) (any, error) {
		return func(c *client.Client) (any, error) { return c.Read(ctx, baton.Query{Kind: kind, Name: name, ID: id}) }
	}
	calls := map[string]struct {
		call  func(*client.Client) (any, error)
		rival error
	}{
		"Execute":      {func(c *client.Client) (any, error) { return c.Execute(ctx, deposit, baton.RequestID("k")) }, baton.ErrNotFound},
		"Stream":       {func(c *client.Client) (any, error) { return lastOf(c.Stream(ctx, deposit)) }, baton.ErrNotFound},
		"Accept":       {func(c *client.Client) (any, error) { return c.Accept(ctx, deposit) }, nil},
		"Follow":       {func(c *client.Client) (any, error) { return c.Follow(ctx, b.Accounts.Ref("alice"), "k") }, baton.ErrNoSuchRequest},
		"Follow a ref": {func(c *client.Client) (any, error) { got, err := c.Follow(ctx, theirs, "k"); return got.Results, err }, baton.ErrNoSuchRequest},
		"FollowStream": {func(c *client.Client) (any, error) { return lastOf(c.FollowStream(ctx, b.Accounts.Ref("alice"), "k")) }, baton.ErrNoSuchRequest},
		"state":        {read(baton.QueryState, "account", "alice"), baton.ErrNotFound},
		"events":       {read(baton.QueryEvents, "account", "alice"), baton.ErrNotFound},
		"states":       {read(baton.QueryStates, "account", ""), nil},
		"document":     {read(baton.QueryDocument, "statement", "alice"), baton.ErrNotFound},
		"documents":    {read(baton.QueryDocuments, "statement", ""), nil},
	}
	for _, token := range []string{"", "wrong-0123456789abcdef", adminToken, rivalToken} {
		c := dial(t, r, token, nil)
		for name, call := range calls {
			want := call.rival
			if token != rivalToken {
				want = baton.ErrUnauthenticated
			}
			got, err := call.call(c)
			if text, _ := json.Marshal(got); !errors.Is(err, want) || leak.Match(text) {
				t.Errorf("%s with %q: got %s, %v; want %v", name, token, text, err, want)
			}
		}
	}
	if err := r.Node.CatchUp(ctx); err != nil {
		t.Fatal(err)
	}
	if alice, err := b.Accounts.Get(ctx, dial(t, r, acmeToken, nil), "alice"); err != nil || alice.Version != 1 {
		t.Fatalf("acme's own read: %+v, %v", alice, err)
	}
}

func dial(t *testing.T, r *run, token string, config *tls.Config) *client.Client {
	t.Helper()
	c, err := client.Dial(t.Context(), client.Config{Addresses: []string{r.Socket}, TLS: config, Header: func(context.Context) (http.Header, error) {
		if token == "" {
			return nil, nil
		}
		return http.Header{"Authorization": {"Bearer " + token}}, nil
	}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// G10: the admin port has a credential of its own, which a browser can give.
func TestTheAdminPortIsClosedToAllButItsToken(t *testing.T) {
	r := startTenants(t, bank.New())
	for _, route := range []string{
		"GET /", "GET /main.js", "GET /metrics", "GET /api/status", "GET /api/health", "GET /api/definitions", "GET /api/parked", "GET /api/timers",
		"GET /api/trace", "GET /api/aggregates", "GET /api/history", "GET /api/tail", "GET /api/backup",
		"POST /api/retry", "POST /api/skip", "POST /api/rebuild", "POST /api/send",
	} {
		method, path, _ := strings.Cut(route, " ")
		for _, credential := range []string{"Accept: */*", bearer("wrong-0123456789abcdef"), bearer(acmeToken)} {
			if got := r.do(method, r.Admin+path, "{}", credential); got.status != 401 || !strings.HasPrefix(got.header.Get("WWW-Authenticate"), "Basic") {
				t.Errorf("%s with %q: got %d %v", route, credential, got.status, got.header)
			}
		}
	}
	basic := "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("anyone:"+adminToken))
	r.want(r.do("GET", r.Admin+"/", "", basic), 200, "<html")
	r.want(r.do("GET", r.Admin+"/metrics", "", bearer(adminToken)), 200, "baton_")
	r.want(r.do("GET", r.Admin+"/api/status", "", basic, "Origin: https://other.example"), 403, "another site")
	r.want(r.do("GET", r.Admin+"/api/status", "", basic, "Host: other.example"), 403, "host name")
}

func TestWhatIsAllowedForTheAPIDoesNotOpenTheAdminPort(t *testing.T) {
	r := start(t, bank.New().App, []string{"--allow-host", "api.example", "--allow-origin", "https://app.example", "--token", acmeToken})
	for _, header := range []string{"Host: api.example", "Origin: https://app.example"} {
		r.want(r.do("GET", r.API+"/bank/account", "", header, bearer(acmeToken)), 200, "items")
		r.want(r.do("GET", r.Admin+"/api/status", "", header), 403, "auth.forbidden")
	}
}

func TestTLSCoversEveryPort(t *testing.T) {
	donor := httptest.NewTLSServer(nil) // for its certificate
	donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	encoded := func(kind string, data []byte) string {
		return writeFile(t, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: data})))
	}
	b := bank.New()
	r := start(t, b.App, []string{"--tls-cert", encoded("CERTIFICATE", donor.Certificate().Raw), "--tls-key", encoded("PRIVATE KEY", key), "--socket", "127.0.0.1:0"})
	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AddCert(donor.Certificate())
	r.client.Transport = &http.Transport{TLSClientConfig: trust.Clone(), ForceAttemptHTTP2: true, DisableKeepAlives: true}

	r.want(r.do("POST", r.API+"/bank/account/a/open", `{"owner":"A"}`, "Accept: text/event-stream"), 200, ": end")
	r.want(r.do("GET", r.Admin+"/api/status", ""), 200, "bank")
	for _, url := range []string{r.API, r.Admin} {
		r.want(r.do("GET", fmt.Sprint("http", strings.TrimPrefix(url, "https")), ""), 400, "HTTPS")
	}
	if _, err := b.Accounts.Get(t.Context(), dial(t, r, "", trust), "a"); err != nil {
		t.Fatal(err)
	}
}
