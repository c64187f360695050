package console_test

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/console"
	"github.com/baton-go/baton/examples/bank"
	"github.com/baton-go/baton/internal/adminapi"
)

const (
	aliceScreening = `"subscription": "screening", "ref": {"aggregate": "account", "id": "alice"}`
	depositToAlice = `{"command": {"aggregate": "account", "id": "alice", "name": "deposit", "body": {"amount": 1}}}`
)

func TestRetryFreesParkedWorkInOrder(t *testing.T) {
	t.Parallel()
	s := start(t, console.Config{})
	s.openAccounts()
	s.park("first", 10)
	s.park("second", 200)
	s.expect("api/health", "", http.StatusOK, `"healthy":true`, "screening has parked 1 aggregate")
	s.expect("api/parked", "", http.StatusOK, `"requestId":"first"`, "screening is down", `"retries":0`)
	s.expect("api/trace?aggregate=account&id=alice&requestId=second", "", http.StatusOK, `"state":"parked"`)

	s.failure.Store(nil)
	s.expect("api/retry", "{"+aliceScreening+"}", http.StatusAccepted)
	s.catchUp()
	s.expect("api/parked", "", http.StatusOK, `{"items":[]}`)
	if got := s.screened.Load(); got != 210 {
		t.Fatalf("screened %d, want both transfers", got)
	}
}

func TestASkipThatIsSentTwiceSkipsOneCommit(t *testing.T) {
	t.Parallel()
	s := start(t, console.Config{})
	s.openAccounts()
	s.park("first", 10)
	s.park("second", 200)
	s.expect("api/skip", "{"+aliceScreening+"}", http.StatusPreconditionFailed, "which a skip must name")

	skip := "{" + aliceScreening + `, "requestId": "first"}`
	s.expect("api/skip", skip, http.StatusAccepted)
	s.catchUp()
	s.expect("api/skip", skip, http.StatusPreconditionFailed, "second")

	s.failure.Store(nil)
	s.expect("api/retry", "{"+aliceScreening+"}", http.StatusAccepted)
	s.catchUp()
	if got := s.screened.Load(); got != 200 {
		t.Fatalf("screened %d, want only the second transfer", got)
	}
	s.expect("api/trace?aggregate=account&id=alice&requestId=first", "", http.StatusOK, `"state":"skipped"`)
}

func TestACommandThatTheIntakeParkedIsShownAndCanBeSkipped(t *testing.T) {
	t.Parallel()
	var audit *baton.CommandType[struct{}]
	s := start(t, console.Config{}, func(s *service, config *baton.Config) {
		config.Broker, config.TopicRoute = "mem://"+rand.Text(), []string{"account"}
		audit = baton.DefineCommand(s.Accounts, "audit", func(*baton.Decision, bank.Account, struct{}) error { return errors.New("a bug") })
	})
	s.openAccounts()
	s.do(audit.To("alice", struct{}{}), baton.Wait("accepted"), baton.RequestID("audit-1"))
	parked := func() int { return decode[adminapi.Status](t, s.expect("api/status", "", http.StatusOK)).Parked }
	s.eventually("the command is parked", func() bool { return parked() == 1 })
	s.expect("metrics", "", http.StatusOK, `baton_parked{context="bank"} 1`)

	s.expect("api/skip", `{"subscription": "baton.intake", "ref": {"aggregate": "account", "id": "alice"}, "requestId": "audit-1"}`, http.StatusAccepted)
	s.eventually("it is skipped", func() bool { return parked() == 0 })
	s.expect("api/trace?aggregate=account&id=alice&requestId=audit-1", "", http.StatusOK, "command.skipped")
}

func TestRebuildRunsAProjectionAgain(t *testing.T) {
	t.Parallel()
	var runs atomic.Int32
	s := start(t, console.Config{}, func(s *service, _ *baton.Config) {
		baton.On(baton.NewProjection(s.App, "owners"), func(*baton.Meta, bank.Opened) error { runs.Add(1); return nil })
	})
	s.openAccounts()
	s.catchUp()
	s.expect("api/rebuild", `{"subscription": "Owners"}`, http.StatusAccepted)
	s.catchUp()
	if got := runs.Load(); got != 4 {
		t.Fatalf("the handler ran %d times, want twice for each account", got)
	}
}

func TestHistoryPagesBackWithTheStateAtEachVersion(t *testing.T) {
	t.Parallel()
	s := start(t, console.Config{})
	const odd, query = "a/b ?&é", "aggregate=account&tenant=acme&id=a%2Fb+%3F%26%C3%A9"
	acme := s.node.As(baton.Principal{Tenant: "acme"})
	commands := []baton.Command{s.Open.To("sink", bank.Open{Owner: "S"}), s.Open.To(odd, bank.Open{Owner: "O", Balance: 1<<53 + 1})}
	for range 4 {
		commands = append(commands, s.Payroll.To(odd, bank.Payroll{Payments: []bank.Transfer{{To: "sink", Amount: 1}, {To: "sink", Amount: 1}, {To: "sink", Amount: 8}}}))
	}
	for _, command := range commands {
		if _, err := acme.Execute(t.Context(), command); err != nil {
			t.Fatal(err)
		}
	}
	type history struct {
		Version uint64
		Commits []struct {
			Version int64
			Events  []json.RawMessage
			State   bank.Account
		}
	}
	for page, want := range map[string]string{"&limit=3": "5 4 3 ", "&limit=3&version=2": "2 1 ", "&version=99": "5 4 3 2 1 "} {
		h, got := decode[history](t, s.expect("api/history?"+query+page, "", http.StatusOK)), ""
		for _, c := range h.Commits {
			got += fmt.Sprint(c.Version, " ")
			if c.State.Balance != 1<<53+1-10*(c.Version-1) || c.Version > 1 && len(c.Events) != 3 {
				t.Errorf("%s: version %d has the balance %d and %d events", page, c.Version, c.State.Balance, len(c.Events))
			}
		}
		if got != want || h.Version != 5 {
			t.Errorf("%s: got versions %sof %d, want %sof 5", page, got, h.Version, want)
		}
	}
	s.expect("api/history?aggregate=account&id=sink", "", http.StatusNotFound)
	s.expect("api/aggregates?aggregate=account", "", http.StatusOK, `{"items":[]}`)
	s.expect("api/aggregates?aggregate=account&tenant=acme&limit=1", "", http.StatusOK, `"id":"a/b`, `"next"`)
}

func TestTailResumesAndMissesNothing(t *testing.T) {
	t.Parallel()
	s := start(t, console.Config{})
	s.openAccounts()
	deposit := func(to, requestID string) {
		s.do(s.Deposit.To(to, bank.Deposit{Amount: 1}), baton.RequestID(requestID))
	}
	expectEntry := func(feed answer, requestID string) string {
		t.Helper()
		id, data := feed.event(t, "entry")
		if e := decode[baton.Entry](t, data); e.RequestID != requestID || e.Cursor != id {
			t.Fatalf("got %s with the id %s, want %s", data, id, requestID)
		}
		return id
	}

	// A reader that has seen no entry yet can resume too.
	now, _ := s.request("api/tail", "").event(t, "cursor")
	deposit("alice", "one")
	deposit("bob", "filtered")
	deposit("alice", "two")
	feed := s.request("api/tail?aggregate=account&id=alice&cursor="+now, "")
	feed.event(t, "cursor")
	afterOne := expectEntry(feed, "one")

	feed = s.request("api/tail?id=alice&cursor=start", "", "Last-Event-ID", afterOne)
	feed.event(t, "cursor")
	expectEntry(feed, "two")
	deposit("alice", "live")
	expectEntry(feed, "live")

	if err := s.node.Stop(t.Context()); err != nil {
		t.Fatal(err)
	}
	if _, data := feed.event(t, "failure"); !strings.Contains(data, "node.closing") {
		t.Fatalf("the feed ended with %s", data)
	}
}

func TestSendStreamsEachHopAsItIsReached(t *testing.T) {
	t.Parallel()
	logPath := filepath.Join(t.TempDir(), "log")
	logFile, err := os.Create(logPath)
	if err != nil {
		t.Fatal(err)
	}
	defer logFile.Close()
	s := start(t, console.Config{Logger: slog.New(slog.NewTextHandler(logFile, nil)), Operator: func(r *http.Request) string { return r.Header.Get("X-User") }})
	s.openAccounts()
	s.failure.Store(new(baton.Temporary(errScreening)))
	feed := s.request("api/send", `{"command": {"aggregate": "account", "id": "alice", "name": "transfer", "body": {"to": "bob", "amount": 5}},
		"wait": "committed > settled", "requestId": "pay"}`, "X-User", "night-shift")
	for _, want := range []baton.Stage{baton.Committed, baton.Settled} {
		_, data := feed.event(t, "result")
		if r := decode[baton.Result](t, data); r.Hop.Stage != want || r.Status != baton.Succeeded {
			t.Fatalf("got %s, want %s", data, want)
		}
		s.failure.Store(nil) // the chain cannot have settled before the first hop came
	}
	feed.event(t, "end")

	feed = s.request("api/tail?id=alice&cursor=start", "")
	feed.event(t, "cursor")
	feed.event(t, "entry")
	if _, data := feed.event(t, "entry"); decode[baton.Entry](t, data).Subject != "night-shift" {
		t.Errorf("the entry does not name the operator: %s", data)
	}
	if logged, _ := os.ReadFile(logPath); !bytes.Contains(logged, []byte("operator=night-shift ref=bank.account/alice command=transfer requestId=pay")) {
		t.Errorf("the log has %q", logged)
	}
}

func TestTimersAreListedSoonestFirst(t *testing.T) {
	t.Parallel()
	s := start(t, console.Config{})
	s.openAccounts()
	s.do(s.ScheduleDeposit.To("alice", bank.ScheduleDeposit{Amount: 1, At: time.Now().Add(2 * time.Hour)}))
	s.do(s.ScheduleDeposit.To("bob", bank.ScheduleDeposit{Amount: 2, At: time.Now().Add(time.Hour)}))
	timers := decode[struct{ Items []baton.Timer }](t, s.expect("api/timers?limit=1", "", http.StatusOK)).Items
	if len(timers) != 1 || timers[0].Ref.ID != "bob" {
		t.Fatalf("got %+v, want bob's", timers)
	}
}

func TestBackupIsServedAsTheNodeWritesIt(t *testing.T) {
	t.Parallel()
	s := start(t, console.Config{ReadOnly: true})
	s.openAccounts()
	s.catchUp()
	var direct bytes.Buffer
	if err := s.node.Backup(t.Context(), &direct); err != nil {
		t.Fatal(err)
	}
	// Each has its own time in it.
	if served := s.expect("api/backup", "", http.StatusOK); served[:8] != direct.String()[:8] || len(served) < direct.Len()*9/10 {
		t.Fatalf("served %d bytes, beginning %q; the node wrote %d", len(served), served[:8], direct.Len())
	}
	if err := s.node.Stop(t.Context()); err != nil {
		t.Fatal(err)
	}
	s.expect("api/backup", "", http.StatusServiceUnavailable)
}

var changes = map[string]string{
	"api/retry": "{" + aliceScreening + "}", "api/skip": "{" + aliceScreening + `, "requestId": "first"}`,
	"api/rebuild": `{"subscription": "statement"}`, "api/send": depositToAlice,
}

func TestChangesAreRefusedFromOtherSitesAndWhenReadOnly(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		config  console.Config
		headers []string
	}{
		"another site":   {headers: []string{"Sec-Fetch-Site", "cross-site"}},
		"another port":   {headers: []string{"Sec-Fetch-Site", "same-site"}},
		"an old browser": {headers: []string{"Origin", "https://elsewhere.example"}},
		"read-only":      {config: console.Config{ReadOnly: true}},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t, c.config)
			s.openAccounts()
			s.park("first", 10)
			s.failure.Store(nil)
			for route, body := range changes {
				if a := s.request(route, body, c.headers...); a.status != http.StatusForbidden {
					t.Errorf("%s: got %d", route, a.status)
				}
				s.expect(route, "", http.StatusMethodNotAllowed) // so no link makes a change
			}
			s.catchUp()
			s.expect("api/parked", "", http.StatusOK, `"requestId":"first"`)
			s.expect("api/history?aggregate=account&id=alice", "", http.StatusOK, `{"version":2,`)
		})
	}
}

func TestEveryAnswerHasAStrictPolicy(t *testing.T) {
	t.Parallel()
	s := start(t, console.Config{})
	for _, route := range []string{"", "main.js", "api/status", "api/absent", "metrics"} {
		policy := s.request(route, "").header.Get("Content-Security-Policy")
		if !strings.Contains(policy, "default-src 'none'") || !strings.Contains(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%q has the policy %q", route, policy)
		}
	}
}

func TestBadInputIsRefusedByName(t *testing.T) {
	t.Parallel()
	s := start(t, console.Config{})
	s.openAccounts()
	for _, c := range []struct {
		route, body string
		status      int
		names       string
	}{
		{"api/tail?cursor=nonsense", "", 400, "cursor"},
		{"api/tail?aggregate=acount", "", 404, "there is account"},
		{"api/timers?limit=-1", "", 400, "limit"},
		{"api/history?aggregate=account&id=alice&version=x", "", 400, "version"},
		{"api/history?aggregate=account&id=%00", "", 400, "control character"},
		{"api/history?aggregate=account&id=%ff", "", 400, "UTF-8"},
		{"api/history?aggregate=%ff&id=a", "", 404, "aggregate type"},
		{"api/aggregates?aggregate=account&after=x", "", 400, "after"},
		{"api/trace?aggregate=account&id=alice", "", 400, "request id"},
		{"api/trace?aggregate=account&id=alice&requestId=never", "", 404, "request.not-found"},
		{"api/retry", "{" + aliceScreening + "}", 404, "has not parked"},
		{"api/retry", `{"subscriptoin": "x"}`, 400, "subscriptoin"},
		{"api/skip", "{", 400, "not valid JSON"},
		{"api/rebuild", `{"subscription": "transfers"}`, 400, "only views and projections"},
		{"api/send", `{"timeout": "soon"}`, 400, "timeout"},
		{"api/send", strings.Repeat(" ", 2*baton.MaxBody), 413, "over"},
		{"api/send", strings.Replace(depositToAlice, "1", "-1", 1), 200, "command.invalid"},
		{"api/send", "\uFEFF" + depositToAlice + "\r\n", 200, `"succeeded"`},
	} {
		s.expect(c.route, c.body, c.status, c.names)
	}
}

// G10: a console that is not told it is behind a credential cannot make money with an unexposed command.
func TestUnexposedCommandsNeedLeave(t *testing.T) {
	t.Parallel()
	credit := `{"command": {"aggregate": "account", "id": "alice", "name": "credit", "body": {"amount": 5}}}`
	for allowed, want := range map[bool]string{false: "command.unhandled", true: `"succeeded"`} {
		s := start(t, console.Config{SendAnything: allowed})
		s.openAccounts()
		s.expect("api/send", credit, http.StatusOK, want)
	}
}
