package admincmd_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/cmd/baton/internal/admincmd"
	"github.com/baton-go/baton/console"
	"github.com/baton-go/baton/examples/bank"
	"github.com/baton-go/baton/httpapi"
)

const (
	token = "open-sesame"
	// An id that a careless command line or terminal would act on.
	odd     = "-it's $HOME \u202e"
	escapes = "\x1b[2J\u009b31m\a\r\n"
)

// A fixture is the bank with a projection, "audit", that a test can break, behind an admin token.
type fixture struct {
	*bank.Bank
	t       *testing.T
	node    *baton.Node
	server  *httptest.Server
	broken  atomic.Bool
	audited atomic.Int64 // the sum of the transfers that audit has handled
}

func start(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{Bank: bank.New(), t: t}
	baton.On(baton.NewProjection(f.App, "audit"), func(_ *baton.Meta, e bank.TransferStarted) error {
		if f.broken.Load() {
			return baton.Permanent(errors.New("the archive is full" + escapes))
		}
		f.audited.Add(e.Amount)
		return nil
	})
	quiet := slog.New(slog.DiscardHandler)
	var err error
	if f.node, err = baton.Open(t.Context(), f.App, baton.Config{Store: t.TempDir(), Partitions: 4, Logger: quiet, DefaultTimeout: time.Minute}); err != nil {
		t.Fatal(err)
	}
	pages, err := console.New(f.node, console.Config{Logger: quiet})
	if err != nil {
		t.Fatal(err)
	}
	f.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		pages.ServeHTTP(w, r)
	}))
	t.Cleanup(func() {
		if err := f.node.Stop(context.Background()); err != nil {
			t.Error(err)
		}
		f.server.Close()
	})
	for _, id := range []string{"alice", "bob", odd} {
		f.send(f.Open.To(id, bank.Open{Owner: escapes, Balance: 1<<53 + 1}), "open")
	}
	return f
}

func (f *fixture) send(command baton.Command, requestID string) {
	f.t.Helper()
	r, err := f.node.Execute(f.t.Context(), command, baton.RequestID(requestID), baton.Wait("settled"))
	if r.Committed != baton.CommittedYes {
		f.t.Fatal(err)
	}
}

func (f *fixture) transfer(from string, amount int64, requestID string) {
	f.t.Helper()
	f.send(f.Transfer.To(from, bank.Transfer{To: "bob", Amount: amount}), requestID)
}

// execute returns a command's error and exit code, as the CLI's main would.
func execute(ctx context.Context, out io.Writer, args ...string) (message string, code int) {
	root := &cobra.Command{Use: "baton", SilenceErrors: true, SilenceUsage: true}
	root.AddCommand(admincmd.Commands()...)
	root.SetArgs(args)
	root.SetOut(out)
	root.SetErr(io.Discard)
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	err := root.ExecuteContext(ctx)
	var coded interface{ ExitCode() int }
	switch {
	case errors.As(err, &coded):
		return err.Error(), coded.ExitCode()
	case err != nil:
		return err.Error(), 1
	}
	return "", 0
}

var actsOnTerminal = regexp.MustCompile(`[\x00-\x09\x0b-\x1f\x7f-\x{9f}\x{202e}]`)

// expect runs a command, and checks its exit code and that its output has the texts in order.
func expect(t *testing.T, args []string, code int, texts ...string) string {
	t.Helper()
	var out strings.Builder
	message, got := execute(t.Context(), &out, args...)
	rest, ok := out.String()+message, got == code
	for i := 0; i < len(texts) && ok; i++ {
		_, rest, ok = strings.Cut(rest, texts[i])
	}
	if !ok || actsOnTerminal.MatchString(out.String()+message) {
		t.Fatalf("%q: want the code %d and %q, but got %d:\n%s%s", args, code, texts, got, out.String(), message)
	}
	return out.String()
}

func (f *fixture) line(command string, args ...string) []string {
	return append([]string{command, "--admin", f.server.Listener.Addr().String(), "--admin-token", token}, args...)
}

// pasted finds a suggested command in some output, and has a shell split it.
func (f *fixture) pasted(output, command string) []string {
	f.t.Helper()
	suggestion := regexp.MustCompile(`baton (` + command + ` .*)`).FindStringSubmatch(output)
	if suggestion == nil {
		f.t.Fatalf("no %s is suggested in:\n%s", command, output)
	}
	shell := exec.Command("bash", "-c", `printf '%s\n' `+suggestion[1])
	shell.Env = []string{"LC_ALL=C.UTF-8"}
	words, err := shell.Output()
	if err != nil {
		f.t.Fatal(err)
	}
	return append([]string{command, "--admin-token", token}, strings.Split(strings.TrimSuffix(string(words), "\n"), "\n")[1:]...)
}

func TestAStuckTransferIsFoundAndFreedByPastingWhatIsSuggested(t *testing.T) {
	t.Parallel()
	f := start(t)
	expect(t, f.line("status"), 0, "bank is healthy: 1 node, 3 entries", "4 of 4", "audit", "projection", "running")
	f.broken.Store(true)
	f.transfer(odd, 7, "pay 1")
	expect(t, f.line("status"), 4, "! audit has parked 1 aggregate", "baton parked --admin")

	parked := expect(t, f.line("parked"), 0, "audit parked account", "at version 2", `the archive is full\x1b[2J`, "waits for an operator")
	expect(t, f.pasted(parked, "trace"), 4, "transfer → account", "audit", "parked: the archive is full", "baton retry")
	expect(t, f.pasted(parked, "retry"), 4, "parked again at version 2: the archive is full")
	f.broken.Store(false)
	expect(t, f.pasted(parked, "retry"), 0, "cleared")
	expect(t, f.line("parked", "Audit"), 0, "Nothing is parked")
	if got := f.audited.Load(); got != 7 {
		t.Fatalf("audited %d, want 7", got)
	}
}

func TestSkipPassesOverOneCommitHoweverOftenItIsRun(t *testing.T) {
	t.Parallel()
	f := start(t)
	f.broken.Store(true)
	f.transfer("alice", 1, "first")
	f.transfer("alice", 20, "second")
	skip := f.pasted(expect(t, f.line("parked"), 0), "skip")
	expect(t, skip, 4, "parked again at version 3")
	expect(t, skip, 1, `at the request "second"`, "baton parked")

	f.transfer(odd, 300, "third")
	f.broken.Store(false)
	expect(t, f.line("retry", "--all", "--json"), 0, `"id":"alice"`, `"state":"cleared"`, `\u202e`, `"state":"cleared"`)
	if got := f.audited.Load(); got != 320 {
		t.Fatalf("audited %d, want all but the first transfer", got)
	}
}

func TestTraceDrawsATreeWithTimes(t *testing.T) {
	t.Parallel()
	f := start(t)
	f.send(f.Transfer.To("alice", bank.Transfer{To: "nobody", Amount: 5}), "pay")
	tree := expect(t, f.line("trace", "Account", "alice", "pay"), 0, "request pay",
		"transfer → account alice", "+0s", "v2 transfer-started", "├─ transfers", "+", "handled",
		"│  ├─ credit → account nobody", "+", "rejected: aggregate.not-found",
		"│  └─ refund → account alice", "+", "v3 refunded (compensation)", "│     └─ audit", "\n└─ audit")
	t.Log(tree)
	var trace baton.Trace
	if err := json.Unmarshal([]byte(expect(t, f.line("trace", "--json", "account", "alice", "pay"), 0)), &trace); err != nil || trace.Version != 2 {
		t.Fatalf("got %+v: %v", trace, err)
	}
}

func TestRebuildWaitsForTheSwapOrSaysWhatIsInTheWay(t *testing.T) {
	t.Parallel()
	f := start(t)
	f.transfer("alice", 5, "pay")
	expect(t, f.line("rebuild", "audit"), 0, "audit is rebuilt: 5 entries")
	if got := f.audited.Load(); got != 10 {
		t.Fatalf("audited %d, want the transfer twice", got)
	}
	f.broken.Store(true)
	expect(t, f.line("rebuild", "audit"), 4, "has parked 1 aggregate", "baton parked")
	expect(t, f.line("rebuild", "audit", "--detach", "--json"), 0, `"parked":1,"rebuilding":true`)
}

type lines chan string

func (l lines) Write(text []byte) (int, error) {
	l <- string(text)
	return len(text), nil
}

func TestTailGoesOnAfterALostConnection(t *testing.T) {
	t.Parallel()
	f := start(t)
	expect(t, f.line("tail", "--from", "start", "-n", "1", "--json", "--", "account", odd), 0, `\u009b`, `"balance":9007199254740993`)

	printed := make(lines, 10)
	go func() {
		defer close(printed)
		if message, code := execute(t.Context(), printed, f.line("tail", "account", "alice", "-n", "3")...); code != 0 {
			printed <- message
		}
	}()
	for i, want := range []string{"open → account alice  v1 opened  [request open]", "v2 deposited  [request a]", "v3 deposited  [request b]"} {
		if got := <-printed; !strings.Contains(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
		f.server.CloseClientConnections()
		f.send(f.Deposit.To("alice", bank.Deposit{Amount: 1}), string(rune('a'+i)))
	}
	if extra, open := <-printed; open {
		t.Fatalf("it went on with %q", extra)
	}
}

func TestErrorsSayWhatToDo(t *testing.T) {
	f := start(t)
	api, err := httpapi.New(f.node, httpapi.Config{})
	if err != nil {
		t.Fatal(err)
	}
	apiPort, secure := httptest.NewServer(api), httptest.NewUnstartedServer(api)
	dropping := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	secure.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	secure.StartTLS()
	for _, server := range []*httptest.Server{apiPort, secure, dropping} {
		defer server.Close()
	}
	t.Setenv("BATON_ADMIN", " "+f.server.URL+"/\n")
	t.Setenv("BATON_ADMIN_TOKEN", token+"\n")

	expect(t, []string{"status", "--json"}, 0, `"healthy":true`)
	if help := expect(t, []string{"status", "--help"}, 0); strings.Contains(help, token) {
		t.Errorf("the help shows the token:\n%s", help)
	}
	for _, c := range []struct {
		args string
		code int
		says string
	}{
		{"status --admin-token wrong", 1, "--admin-token"},
		{"status --admin " + dropping.URL, 3, "is the service running?"},
		{"status --admin " + apiPort.URL, 3, "not its --listen"},
		{"status --admin " + secure.URL, 3, "SSL_CERT_FILE"},
		{"status --admin " + secure.Listener.Addr().String(), 3, "https://"},
		{"status --admin me:secret@" + f.server.Listener.Addr().String(), 2, "cannot hold a password"},
		{"retry audit", 2, "usage: baton retry"},
		{"skip audit account alice", 2, "REQUEST-ID"},
		{"retry audit account alice", 1, "has not parked"},
		{"parked audti", 1, "there is audit, snapshot"},
		{"rebuild transfers", 1, "only views and projections"},
		{"trace account alice never", 1, "baton tail --from start account alice"},
		{"tail --from yesterday", 1, "the cursor must be"},
		{"tail acount", 1, "there is account"},
	} {
		expect(t, strings.Fields(c.args), c.code, c.says)
	}
}
