package server

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/auth"
	"github.com/baton-go/baton/examples/bank"
)

func TestVariablesStandInForFlags(t *testing.T) {
	t.Setenv("BATON_TOKEN", " "+acmeToken+"\n")
	t.Setenv("BATON_STORE", "ignored://because-the-flag-wins")
	t.Setenv("BATON_SOCKET", " OFF ")
	t.Setenv("BATON_BROKER", "")
	t.Setenv("BATON_MAX_WIDGETS", "7")
	var widgets int
	own := Flags(func(flags *flag.FlagSet) { flags.IntVar(&widgets, "max-widgets", 1, "") })
	r := start(t, bank.New().App, nil, own)
	r.want(r.do("GET", r.API+"/bank/account", ""), 401, "Bearer")
	r.want(r.do("GET", r.API+"/bank/account", "", bearer(acmeToken)), 200, "items")
	if widgets != 7 || r.Socket != "" {
		t.Fatalf("got %d widgets, and the socket %q", widgets, r.Socket)
	}
	t.Setenv("BATON_MAX_WIDGETS", "hunter2")
	if _, err := launch(t, bank.New().App, nil, own); err == nil || !strings.Contains(err.Error(), "BATON_MAX_WIDGETS") || strings.Contains(err.Error(), "hunter2") {
		t.Fatalf("got %v", err)
	}
}

func TestAMistakeFailsTheStartAndIsNamed(t *testing.T) {
	taken := strings.TrimPrefix(start(t, bank.New().App, nil).API, "http://")
	for args, want := range map[string]string{
		"--listen 8080":           "a host and a port",
		"--admin " + taken:        "in use",
		"--socket " + taken:       "--socket",
		"--log-level loud":        "--log-level",
		"--shutdown-timeout 0s":   "positive",
		"--lisen 127.0.0.1:0":     "unknown flag",
		"serve":                   "not a flag",
		"--store postgres://a:b@": "store/postgres",

		"--broker-credentials-file secret":                      "needs the URL of a broker",
		"--broker-credentials-file mistyped --broker mem://any": "open mistyped",
	} {
		if _, err := launch(t, bank.New().App, strings.Fields(args)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
	if _, err := launch(t, bank.New().App, nil, Flags(func(flags *flag.FlagSet) { flags.String("store", "", "") })); err == nil {
		t.Error("a flag of the user's took the name of one of the server's")
	}
}

// A watchedLog calls seen when a line has a text.
type watchedLog struct {
	text string
	seen func()
}

func (l watchedLog) Write(line []byte) (int, error) {
	if strings.Contains(string(line), l.text) {
		l.seen()
	}
	return len(line), nil
}

// TestChaos does this on a real broker, which revokes the old credentials.
func TestNewCredentialsForTheBrokerNeedNoRestart(t *testing.T) {
	file := writeFile(t, "pat:first\r\n")
	t.Setenv("BATON_BROKER_CREDENTIALS_FILE", file)
	rotated, seen := context.WithTimeout(t.Context(), time.Minute)
	defer seen()
	watch := Configure(func(c *baton.Config) error {
		c.Logger = slog.New(slog.NewTextHandler(watchedLog{"rotated the connection", seen}, nil))
		return nil
	})
	r := start(t, bank.New().App, []string{"--broker", "mem://" + rand.Text(), "--topic-route", "account"}, watch)
	r.want(r.do("POST", r.API+"/bank/account/pat/open", `{"owner":"Pat"}`, "Baton-Wait: committed"), 200, `"durable":true`)

	if err := os.Rename(writeFile(t, "pat:second"), file); err != nil {
		t.Fatal(err)
	}
	if <-rotated.Done(); !errors.Is(rotated.Err(), context.Canceled) {
		t.Fatal("the node kept its old connection")
	}
	r.want(r.do("POST", r.API+"/bank/account/pat/deposit", `{"amount":1}`, "Baton-Wait: committed"), 200, `"durable":true`)
}

func TestAServiceHasItsOwnRoutesAndMiddleware(t *testing.T) {
	b := bank.New()
	balance := func(mux *http.ServeMux, node *baton.Node) {
		mux.HandleFunc("GET /balance/{id}", func(w http.ResponseWriter, r *http.Request) {
			account, err := b.Accounts.Get(r.Context(), node.Outside(auth.PrincipalOf(r)), r.PathValue("id"))
			if err != nil {
				http.NotFound(w, r)
				return
			}
			fmt.Fprintln(w, account.Value.Balance)
		})
	}
	home := func(mux *http.ServeMux, _ *baton.Node) {
		mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "home") })
	}
	stamp := func(mark string) Option {
		return Middleware(func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w.Header().Add("Stamp", mark)
				next.ServeHTTP(w, r)
			})
		})
	}
	byCookie := Authenticate(func(r *http.Request) (baton.Principal, error) {
		_, err := r.Cookie("session")
		return baton.Principal{Subject: "pat", Tenant: "acme"}, err
	})
	r := start(t, b.App, []string{"--token-file", writeFile(t, tokenFile)}, Routes(balance), PublicRoutes(home), stamp("1"), stamp("2"), byCookie)

	r.want(r.do("POST", r.API+"/bank/account/a/open", `{"owner":"A","balance":42}`, bearer(acmeToken)), 200, "succeeded")
	r.want(r.do("GET", r.API+"/balance/a", "", "Cookie: session=1"), 200, "42")
	r.want(r.do("GET", r.API+"/balance/a", "", bearer(rivalToken)), 404, "")
	r.want(r.do("GET", r.API+"/balance/a", ""), 401, "auth.unauthenticated")
	r.want(r.do("GET", r.API+"/balance/a", "", "Cookie: session=1", "Origin: https://other.example"), 403, "another site")
	r.want(r.do("GET", r.API+"/about", ""), 200, "home")
	if got := r.do("GET", r.API+"/_baton/live", ""); !strings.Contains(got.body, "live") || strings.Join(got.header.Values("Stamp"), "") != "12" {
		t.Fatalf("got %+v", got)
	}
}

type (
	job  struct{ Hold bool }
	done job
)

// newJobs returns an app whose command, if told to hold, waits for release.
func newJobs() (app *baton.App, jobs *baton.Aggregate[job], holding, release chan struct{}) {
	app, holding, release = baton.NewApp("work"), make(chan struct{}, 1), make(chan struct{})
	jobs = baton.NewAggregate[job](app, "job")
	baton.DefineEvent(jobs, "done", func(*job, done) {})
	baton.DefineCommand(jobs, "do", func(d *baton.Decision, _ job, c job) error {
		if c.Hold {
			holding <- struct{}{}
			<-release
		}
		d.Emit(done(c))
		return nil
	}, baton.MayCreate(), baton.Expose(baton.Anyone[job]))
	return app, jobs, holding, release
}

func (r *run) await(url string, status int) {
	r.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); r.do("GET", url, "").status != status; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("%s never answered %d", url, status)
		}
	}
}

// G9: a stop answers the requests under way, and finishes commands that were only accepted.
func TestAStopLosesNothing(t *testing.T) {
	app, jobs, holding, release := newJobs()
	folder := t.TempDir()
	r := start(t, app, []string{"--store", folder})
	answer := make(chan reply)
	go func() { answer <- r.do("POST", r.API+"/work/job/a/do", `{"Hold":true}`, "Baton-Timeout: 1m") }()
	<-holding
	r.want(r.do("POST", r.API+"/work/job/a/do", "", "Baton-Wait: accepted"), 202, "accepted")
	r.signal()
	r.await(r.API+"/_baton/live", 0)
	close(release)
	r.want(<-answer, 200, "snapshot")
	if err := r.ended(); err != nil {
		t.Fatal(err)
	}
	if got, err := jobs.Get(t.Context(), start(t, app, []string{"--store", folder}).Node, "a"); err != nil || got.Version != 2 {
		t.Fatalf("after a restart: %+v, %v", got, err)
	}
}

// G9: at its deadline, a stop tells both the caller and the operator what is left.
func TestAStopThatRunsOutOfTimeSaysSo(t *testing.T) {
	app, _, holding, release := newJobs()
	r := start(t, app, []string{"--shutdown-timeout", "100ms"})
	answer := make(chan reply)
	go func() { answer <- r.do("POST", r.API+"/work/job/a/do", `{"Hold":true}`, "Baton-Timeout: 1m") }()
	<-holding
	r.signal()
	got := <-answer
	close(release)
	r.want(got, 503, `"committed":"unknown"`)
	if err := r.ended(); err == nil {
		t.Fatal("the stop reported nothing")
	}
}

func TestDuringTheShutdownDelayOnlyTheProbeFails(t *testing.T) {
	r := start(t, bank.New().App, []string{"--shutdown-delay", "3s"})
	r.signal()
	r.await(r.API+"/_baton/ready", 503)
	r.want(r.do("POST", r.API+"/bank/account/a/open", `{"owner":"A"}`), 200, "succeeded")
}

func TestAFailureInOnReadyStopsTheService(t *testing.T) {
	failure := errors.New("no seed data")
	r, err := launch(t, bank.New().App, nil, OnReady(func(context.Context, Running) error { return failure }))
	if err == nil {
		err = r.ended()
	}
	if !errors.Is(err, failure) {
		t.Fatalf("got %v", err)
	}
}

// G8: a client that stops sending is dropped.
func TestSlowClientsAreDropped(t *testing.T) {
	defer func(header, request time.Duration) { headerTimeout, requestTimeout = header, request }(headerTimeout, requestTimeout)
	headerTimeout, requestTimeout = 500*time.Millisecond, 500*time.Millisecond
	r := start(t, bank.New().App, nil)
	const head = "POST /bank/account/a/open HTTP/1.1\r\nHost: localhost\r\n"
	for _, sent := range []string{head, head + "Content-Length: 20\r\n\r\n{\"owner\":\"A\"}"} {
		conn, err := net.Dial("tcp", strings.TrimPrefix(r.API, "http://"))
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
		fmt.Fprint(conn, sent)
		if answer, err := io.ReadAll(conn); err != nil || len(answer) > 0 && !strings.HasPrefix(string(answer), "HTTP/1.1 408") {
			t.Fatalf("got %q, %v", answer, err)
		}
	}
	if status, err := r.Node.Status(t.Context()); err != nil || status.Entries != 0 {
		t.Fatalf("half a request ran: %+v, %v", status, err)
	}
}
