package apicmd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/spf13/cobra"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/auth"
	"github.com/baton-go/baton/cmd/baton/internal/terminal"
	"github.com/baton-go/baton/examples/bank"
	"github.com/baton-go/baton/httpapi"
)

// A shell runs commands against a bank that needs a token.
type shell struct {
	t     *testing.T
	bank  *bank.Bank
	node  *baton.Node
	stdin string
	// fault, if set, stands between the commands and the API.
	fault atomic.Pointer[func(http.ResponseWriter, *http.Request, http.Handler)]
}

func newShell(t *testing.T) *shell {
	const token = "0123456789abcdef"
	s := &shell{t: t, bank: bank.New()}
	type gift bank.Transfer
	baton.DefineCommand(s.bank.Accounts, "gift", func(d *baton.Decision, _ bank.Account, c gift) error {
		d.Emit(bank.TransferStarted(c))
		return nil
	}, baton.Expose(baton.Anyone[bank.Account]), baton.DefaultWait(bank.TransferChain))

	var err error
	if s.node, err = baton.Open(t.Context(), s.bank.App, baton.Config{Store: "memory://", Partitions: 2, Logger: slog.New(slog.DiscardHandler)}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.node.Stop(context.Background()) })
	authenticate, _ := auth.Tokens(map[string]baton.Principal{token: {Subject: "pat"}})
	api, _ := httpapi.New(s.node, httpapi.Config{Authenticate: authenticate})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if fault := s.fault.Load(); fault != nil && r.Method == http.MethodPost {
			(*fault)(w, r, api)
		} else {
			api.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	t.Setenv("BATON_URL", server.URL+"/")
	t.Setenv("BATON_TOKEN", token)
	return s
}

// run takes arguments with spaces between, and checks the exit code and that parts are printed in order.
func (s *shell) run(line string, code int, parts ...string) string {
	s.t.Helper()
	var out strings.Builder
	root := &cobra.Command{Use: "baton", SilenceUsage: true}
	root.AddCommand(Commands()...)
	root.SetArgs(strings.Fields(line))
	root.SetIn(strings.NewReader(s.stdin))
	root.SetOut(&out)
	root.SetErr(&out)
	err := root.ExecuteContext(s.t.Context())
	if ending, _ := errors.AsType[*terminal.ExitError](err); (err == nil) != (code == 0) || err != nil && (ending == nil || ending.Code != code) {
		s.t.Fatalf("%s: got %#v, want the code %d\n%s", line, err, code, &out)
	}
	rest := out.String()
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			s.t.Fatalf("%s: %q is not in its place in\n%s", line, part, &out)
		}
	}
	return out.String()
}

func (s *shell) balances(want map[string]int64) {
	s.t.Helper()
	for id, balance := range want {
		if got, err := s.bank.Accounts.Get(s.t.Context(), s.node, id); err != nil || got.Value.Balance != balance {
			s.t.Fatalf("%s: got %+v, %v; want a balance of %d", id, got, err, balance)
		}
	}
}

func withAccounts(t *testing.T) *shell {
	s := newShell(t)
	s.run(`send account a open {"owner":"A","balance":100}`, 0)
	s.run(`send account b/é open {"owner":"B"}`, 0)
	return s
}

func TestSendPrintsEachHopAndCarriesADuplicateOn(t *testing.T) {
	s := withAccounts(t)
	const gift = `send account a gift {"to":"b/é","amount":1} --request-id "k\`
	s.run(gift, 0, "committed", "handled(transfers)", "committed", "handled(statement)", `request id "k\`)
	if again := s.run(gift, 0, "duplicate", "handled(transfers)", "committed", "handled(statement)"); strings.Count(again, " ms ") != 4 {
		t.Fatalf("a hop is repeated:\n%s", again)
	}
	s.run(gift+" --wait settled --json", 0, `"duplicate":true`, "\n", `{"stage":"settled"`)
	s.run(`wait account a "k\`, 0, "settled")
	s.balances(map[string]int64{"a": 99, "b/é": 1})

	s.stdin = "\xff\xfe{\x00\"\x00o\x00w\x00n\x00e\x00r\x00\"\x00:\x00\"\x00C\x00\"\x00}\x00" // as PowerShell saves it
	s.run("send account --new open -", 0, " open ")
}

func TestFailuresSayWhatToDoNext(t *testing.T) {
	s := withAccounts(t)
	s.run(`send account a withdraw {"amount":500}`, 1, "account.insufficient-funds")
	s.run(`send account a transfer {"to":"nobody","amount":5} --wait settled --request-id k`, 1, "aggregate.not-found", "itself committed, under the request id k")
	s.run(`send account c open {"balance":-1}`, 1, "owner is required; balance must be at least 0")
	s.run(`send account a freeze --expect-version 1`, 1, "version-mismatch")
	s.run(`send account a freeze --token wrong`, 1, "BATON_TOKEN")
	s.run(`send account a freeze --request-id=`, 2, "empty")
	s.run(`send account a deposit @absent.json`, 2, "absent.json")
	s.run(`wait account a unheard-of --timeout 10ms`, 1, "request.not-found")
	s.run(`get statement a`, 1, "--view")

	gone := httptest.NewServer(nil)
	gone.Close()
	s.run("get account a --url "+gone.URL, 3, "cannot reach", "--url")
}

// G7: a stream that ends early, however cleanly, is not a plan that was reached.
func TestACutStreamIsNoSuccess(t *testing.T) {
	s := withAccounts(t)
	s.fault.Store(new(func(w http.ResponseWriter, r *http.Request, api http.Handler) {
		whole := httptest.NewRecorder()
		api.ServeHTTP(whole, r)
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, strings.SplitAfter(whole.Body.String(), "\n\n")[0])
	}))
	s.run(`send account a gift {"to":"b/é","amount":1} --request-id k`, 3, "committed", "cut short", "--request-id k")
}

func TestReadsGoThroughEveryPage(t *testing.T) {
	s := withAccounts(t)
	payments := strings.Repeat(`{"to":"b/é","amount":1},`, 2)
	s.run(`send account a payroll {"payments":[`+strings.TrimSuffix(payments, ",")+`]} --wait settled`, 0)
	for range baton.MaxPage {
		if _, err := s.node.Accept(t.Context(), s.bank.Deposit.To("a", bank.Deposit{Amount: 1})); err != nil {
			t.Fatal(err)
		}
	}
	if err := s.node.CatchUp(t.Context()); err != nil {
		t.Fatal(err)
	}
	if got := strings.Count(s.run("events account a", 0, "opened", "transfer-started", "v1002"), "\n"); got != baton.MaxPage+3 {
		t.Fatalf("got %d events", got)
	}
	s.run("get account a --version 1 --json", 0, `{"id":"a","version":1,"state":{"owner":"A","balance":100,"frozen":false}}`)
	s.run("get --view statement --order desc", 0, "b/é", `"balance":2`, "a ", `"balance":1098`)
	if got := s.run("get account --limit 1", 0); strings.Count(got, "\n") != 1 {
		t.Fatal(got)
	}
	s.run("__complete send account a d", 0, "deposit\nfreeze\n")
}

func TestUsersTextNeverReachesTheTerminalRaw(t *testing.T) {
	s := newShell(t)
	s.run(`send account a open {"owner":"\u001b[2J\u009b\u202e"}`, 0)
	for _, line := range []string{"get account a", "get account a --json", "events account a", "events account a --json"} {
		if got := s.run(line, 0); strings.ContainsAny(got, "\x1b\u009b\u202e") {
			t.Errorf("%s printed %q", line, got)
		}
	}
}

func TestAFileIsSafeToSendAgain(t *testing.T) {
	s := newShell(t)
	const file = "testdata/payments.jsonl"
	s.run("send --file "+file, 2, "line 1 has no requestId", "--batch")

	// Every other answer is lost after its command has run.
	var posts atomic.Int64
	s.fault.Store(new(func(w http.ResponseWriter, r *http.Request, api http.Handler) {
		if posts.Add(1)%2 == 0 {
			api.ServeHTTP(w, r)
			return
		}
		api.ServeHTTP(httptest.NewRecorder(), r)
		w.WriteHeader(http.StatusBadGateway)
	}))
	s.run("send --batch may --file "+file, 0, "0 bad, 0 left")
	s.fault.Store(nil)
	s.balances(map[string]int64{"carol": 0, "zoë": 7})

	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	resaved := strings.NewReplacer("\n", " \r\n\r\n", `"open"`, `" Open"`, `"id"`, `"ID"`, `"owner": "Carol", "balance": 10`, `"balance":10,"owner":"Carol"`)
	s.stdin = "\uFEFF" + `{"aggregate":"account","id":"zoë","command":"deposit","body":{"amount":100}}` + "\n" + resaved.Replace(string(text))
	s.run("send --batch may --file - --parallel 4", 0, "1 done, 6 already done, 0 bad")
	s.balances(map[string]int64{"carol": 0, "zoë": 107})

	s.stdin = `{"aggregate": "account", "id": "carol", "command": "deposit", "body": {"amount": 5}}`
	s.run("send --batch june --file -", 0, "1 done")
	s.balances(map[string]int64{"carol": 5})
}

// Files are sent again by later builds, which must make the same ids.
func TestTheRecipeOfRequestIDsIsFixed(t *testing.T) {
	lines, _ := readLines(strings.NewReader(`{"aggregate":"a","id":"b","command":"c","body":{"y":1, "x":2}}`), "may", nil)
	// printf 'a\0b\0c\0{"x":2,"y":1}' | sha256sum
	if want := "may/ce15fd0da00c0d3745feda447eca924f/1"; lines[0].RequestID != want {
		t.Fatalf("got %s, want %s", lines[0].RequestID, want)
	}
}

func TestEachBadLineIsNamed(t *testing.T) {
	s := withAccounts(t)
	line := func(command, body string) string {
		return `{"aggregate":"account","id":"a","command":"` + command + `","body":` + body + "}\n"
	}
	good := line("deposit", `{"amount":1}`)
	s.stdin = good + "\n{oops\n" + `{"aggregate":"account","id":7}` + "\n" + `{"comand":"x"}` + "\n[]\n" + line("deposit", `"`+strings.Repeat("x", maxLine)+`"`)
	s.run("send --batch b --file -", 1, "line 3", "not valid JSON", "line 4", "id must be a string", "line 5", "comand", "line 6", "line 7", "limit", "nothing was sent")
	s.balances(map[string]int64{"a": 100})

	s.stdin = line("withdraw", `{"amount":500}`) + line("deposit", `{"amount":0}`) + line("transfer", `{"to":"nobody","amount":1}`) + good
	s.run("send --batch b --file -", 1, "line 1: account.insufficient-funds", "line 2: command.invalid", "line 3: committed, but", "1 done, 0 already done, 3 bad")
	s.run("send --batch b --file - --json", 1, `{"line":1,"error":{"code":"account.insufficient-funds"`, `{"done":0,"alreadyDone":1,"bad":3,"left":0}`)
	s.run("send --batch b --file - --token wrong", 1, "4 left", "BATON_TOKEN")
	s.balances(map[string]int64{"a": 101})
}

func TestLoadCountsWhatTheServiceDid(t *testing.T) {
	s := newShell(t)
	const load = `load account deposit {"amount":1} --aggregates 3 --callers 4 --duration 200ms`
	s.run(load, 1, "--create")
	var m measurement
	if err := json.Unmarshal([]byte(s.run(load+` --create open --create-body {"owner":"L"} --wait snapshot --json`, 0)), &m); err != nil {
		t.Fatal(err)
	}
	accounts, _, err := s.bank.Accounts.List(t.Context(), s.node, baton.Selection{})
	total := int64(-1) // for the trial command
	for _, a := range accounts {
		total += a.Value.Balance
	}
	if err != nil || len(accounts) != 3 || total != int64(m.Succeeded) || m.P50 > m.P99 || m.P99 > m.Max {
		t.Fatalf("%d accounts hold %d, but load says %+v: %v", len(accounts), total, m, err)
	}
}

func FuzzReadLines(f *testing.F) {
	f.Add(`{"aggregate":"a","id":"b","command":"c","body":{"x":[1e999]}}` + "\r\n\n" + `{"aggregate":"a","id":"b","command":"c"}`)
	f.Add("\uFEFF{\"requestId\":\"\\u0000\"}\nnull")
	f.Fuzz(func(t *testing.T, file string) {
		lines, err := readLines(strings.NewReader(file), "batch", func(int, *baton.Error) {})
		for _, l := range lines {
			if err != nil || checkID("request id", l.RequestID, false) != nil || !l.Body.IsValid() {
				t.Fatalf("%+v cannot be sent: %v", l, err)
			}
		}
	})
}
