package httpapi_test

import (
	"bufio"
	"io"
	"net/url"
	"strings"
	"testing"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/httpapi"
)

const (
	deposit = "POST /bank/account/alice/deposit"
	five    = `{"amount":5}`
	sse     = "Accept: text/event-stream"
)

func TestEachOutcomeHasItsStatus(t *testing.T) {
	s := serveBank(t, httpapi.Config{})
	s.do(deposit, five).want(200, `"subscription":"snapshot"`, `"balance":105`, `"committed":"yes"`)
	s.do(deposit, five, `If-Match: "1"`).want(412)
	s.do(deposit, "\uFEFF { \"Amount\": 9007199254740993 }\r\n", `If-Match: "2"`, "Baton-Timeout: PT30S").want(200, `"balance":9007199254741098`)
	s.do(deposit, five, "Baton-Wait: accepted").want(202, `"stage":"accepted"`)
	s.do("POST /Bank/Account/bob/Freeze", "").want(200)
	s.do("POST /bank/account/nobody/deposit", five).want(404, "aggregate.not-found")
	s.do("POST /bank/account/bob/open", `{"owner":"B"}`).want(409, "aggregate.exists")

	r := s.do("POST /bank/account/alice/transfer", `{"to":"bob","amount":1}`, "Baton-Wait: settled").want(422)
	if p := r.problem(); p.Code != "account.frozen" || p.Result.Committed != baton.CommittedYes || r.header.Get("Content-Type") != "application/problem+json" {
		t.Fatalf("a rejection down the chain: %v %s", r.header, r.body)
	}
}

// G2: one request id has one outcome, however the key is written.
func TestARetryReplaysItsOutcome(t *testing.T) {
	s := serveBank(t, httpapi.Config{})
	s.do(deposit, five, `Idempotency-Key: a"b`, "Baton-Wait: settled").want(200, `"duplicate":false`)
	s.do(deposit, five, `Idempotency-Key: "a\"b"`, "Baton-Wait: committed").want(200, `"duplicate":true`, `"balance":105`)
	s.do(deposit, `{"amount":6}`, `Idempotency-Key: a"b`).want(409, "command.request-id-reused")
	s.do("GET /bank/account/alice/requests/a%22b", "").want(200, `"balance":105`)
	s.do("GET /bank/account/alice/requests/other", "").want(404, "request.not-found")

	create := func() string {
		return decoded[baton.Result](s.do("POST /bank/account/open", `{"owner":"C"}`, "Idempotency-Key: k", "Baton-Wait: committed").want(200)).Ref.ID
	}
	if first, second := create(), create(); first == "" || first != second {
		t.Fatalf("a creation and its retry got the ids %q and %q", first, second)
	}
}

// W17: a duplicate stops at its commit. Follow takes it the rest of the way.
func TestADuplicateWithHopsPendingCanBeFollowed(t *testing.T) {
	s := serveBank(t, httpapi.Config{})
	const body = `{"to":"bob","amount":7}`
	s.do("POST /bank/account/alice/transfer", body, "Idempotency-Key: k").want(200)
	s.do("POST /bank/account/alice/transfer", body, "Idempotency-Key: k", "Baton-Wait: settled").want(202, `"pending":[{"stage":"settled"`)
	s.do("GET /bank/account/alice/requests/k", "", "Baton-Wait: settled").want(200, `"stage":"settled"`)
	s.do("GET /bank/views/statement/bob", "").want(200, `"balance":7`)
	s.do("GET /bank/account/alice/requests/k", "", "Baton-Wait: committed > settled", sse).want(200, "id: 1\nevent: settled\n")
}

func TestAStreamSendsEachHopAsItIsReached(t *testing.T) {
	d := newDesk()
	s := serve(t, d.app, baton.Config{}, httpapi.Config{})
	response := s.open("POST /desk/note/a/write", `{"topic":"slow"}`, "Baton-Wait: committed > handled(board)", "Baton-Timeout: 1m", sse)
	defer response.Body.Close()
	lines := bufio.NewReader(response.Body)
	for _, want := range []string{"id: 0\n", "event: committed\n"} {
		if got, _ := lines.ReadString('\n'); got != want {
			t.Fatalf("while the view is held: got %q, want %q", got, want)
		}
	}
	close(d.see)
	if rest, _ := io.ReadAll(lines); !strings.Contains(string(rest), "id: 1\nevent: handled\n") || !strings.HasSuffix(string(rest), "\n\n: end\n\n") {
		t.Fatalf("the rest of the stream: %s", rest)
	}
	s.do("POST /desk/note/a/write", "{}", "Baton-Wait: soon", sse).want(400, "wait.invalid")
}

// G7: a wait that times out says what is pending, and that the command committed.
func TestATimeoutTellsTheTruth(t *testing.T) {
	d := newDesk()
	s := serve(t, d.app, baton.Config{}, httpapi.Config{})
	defer close(d.see)
	s.do("POST /desk/note/a/write", `{"topic":"slow"}`, "Baton-Wait: committed", "Idempotency-Key: k").want(200)
	r := s.do("GET /desk/note/a/requests/k", "", "Baton-Wait: handled(board)", "Baton-Timeout: 200ms").want(504, `"pending":[{"stage":"handled"`)
	if p := r.problem(); !p.Retry || p.Result.Committed == baton.CommittedNo {
		t.Fatal(r.body)
	}
}

// G8: past a bound, the answer is a quick and named refusal.
func TestAFullLaneIsA429WithRetryAfter(t *testing.T) {
	d := newDesk()
	s := serve(t, d.app, baton.Config{MaxQueued: 1}, httpapi.Config{})
	defer close(d.decide)
	s.do("POST /desk/note/a/stall", "", "Baton-Wait: accepted").want(202)
	<-d.deciding
	for _, accept := range []string{"Accept: */*", sse} {
		if r := s.do("POST /desk/note/a/write", "{}", accept).want(429, "command.busy"); r.header.Get("Retry-After") != "1" {
			t.Fatalf("headers: %v", r.header)
		}
	}
}

func TestIdsAreAnyText(t *testing.T) {
	s := serveBank(t, httpapi.Config{})
	for _, id := range []string{"a/b", "a//b/", "../x", "100%", "é ü?#", "events", "views", "open", strings.Repeat("x", 255)} {
		path := "/bank/account/" + url.PathEscape(id)
		s.do("POST "+path+"/open", `{"owner":"O"}`, "Baton-Wait: committed").want(200)
		if got := decoded[struct{ ID string }](s.do("GET "+path, "").want(200)).ID; got != id {
			t.Errorf("got the id %q, want %q", got, id)
		}
	}
}

func TestBadInputIsNamedAndRunsNothing(t *testing.T) {
	s := serveBank(t, httpapi.Config{})
	large := `{"amount":5}` + strings.Repeat(" ", baton.MaxBody)
	for _, c := range []struct {
		line, body string
		headers    []string
		status     int
		cause      string
	}{
		{deposit, `{"amount":`, nil, 400, "not valid JSON"},
		{deposit, `{"amount":"five"}`, nil, 400, "amount must be a whole number"},
		{deposit, `{"amount":-1}`, nil, 400, "amount must be more than 0"},
		{deposit, `{"amount":1,"amonut":1}`, nil, 400, "amonut is not a known field"},
		{deposit, large, nil, 413, "limit"},
		{deposit, large, []string{"Transfer-Encoding: chunked"}, 413, "limit"},
		{deposit, five, []string{"Baton-Wait: handled(nobody)"}, 400, "nobody"},
		{deposit, five, []string{"Baton-Wiat: settled"}, 400, "Baton-Wiat"},
		{deposit, five, []string{"Baton-Wait: settled", "Baton-Wait: committed"}, 400, "2 times"},
		{deposit, five, []string{"Baton-Timeout: 10"}, 400, "unit"},
		{deposit, five, []string{"Baton-Timeout: 0s"}, 400, "positive"},
		{deposit, five, []string{`Idempotency-Key: ""`}, 400, "empty"},
		{deposit, five, []string{"Idempotency-Key: " + strings.Repeat("k", 256)}, 400, "request id"},
		{deposit, five, []string{`If-Match: W/"1"`}, 400, "If-Match"},
		{deposit + "?wait=settled", five, nil, 400, "Baton-Wait"},
		{"POST /bank/account//open", `{"owner":"O"}`, nil, 400, "empty segment"},
		{"POST /bank/account/a%00b/open", `{"owner":"O"}`, nil, 400, "control character"},
		{"POST /bank/account/%ff/open", `{"owner":"O"}`, nil, 400, "UTF-8"},
		{"POST /bank/account/%2e%2e/open", `{"owner":"O"}`, nil, 400, "the id cannot be"},
		{"POST /bank/account/deposit", five, nil, 400, "the id cannot be"},
		{"POST /bank/account/alice/credit", five, nil, 400, "no command"},
		{"POST /shop/account/alice/deposit", five, nil, 404, "/bank/"},
		{"PUT /bank/account/alice/deposit", five, nil, 405, "POST"},
		{"GET /bank/account/alice/deposit", "", nil, 404, "no route"},
		{"GET /bank/account/alice/requests/a/b/c/d", "", nil, 404, "no route"},
		{"GET /bank/account/alice?vers=1", "", nil, 400, `"vers"`},
		{"GET /bank/account/alice?version=0", "", nil, 400, "version"},
		{"GET /bank/account/alice?at=yesterday", "", nil, 400, "RFC 3339"},
		{"GET /bank/account?limit=1&LIMIT=2", "", nil, 400, "more than once"},
		{"GET /bank/account?after=nonsense", "", nil, 400, "after"},
		{"GET /bank/account?order=up", "", nil, 400, "asc or desc"},
		{"GET /bank/views/statement?index=none&key=", "", nil, 400, "key"},
	} {
		if r := s.do(c.line, c.body, c.headers...); r.status != c.status || !strings.Contains(r.problem().Detail, c.cause) {
			t.Errorf("%s %.80q: got %d, want %d and %q: %s", c.line, c.headers, r.status, c.status, c.cause, r.body)
		}
	}
	if status, err := s.node.Status(t.Context()); err != nil || status.Entries != 2 {
		t.Fatalf("the log has %d entries, but only the two openings should have run: %v", status.Entries, err)
	}
}
