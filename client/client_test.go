package client_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/client"
	"github.com/baton-go/baton/examples/bank"
	"github.com/baton-go/baton/socketapi"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t testing.TB, app *baton.App) *baton.Node {
	node := must(baton.Open(t.Context(), app, baton.Config{Store: "memory://", Logger: slog.New(slog.DiscardHandler)}))
	t.Cleanup(func() { _ = node.Stop(context.Background()) })
	return node
}

func listen(t testing.TB, node *baton.Node, config socketapi.Config) *socketapi.Server {
	server := must(socketapi.Listen(node, config))
	t.Cleanup(func() { _ = server.Shutdown(context.Background()) })
	return server
}

func dial(t testing.TB, config client.Config) *client.Client {
	c := must(client.Dial(t.Context(), config))
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func at(addresses ...string) client.Config { return client.Config{Addresses: addresses} }

// serveBank returns a bank in which alice and bob have 100 each.
func serveBank(t testing.TB) (*bank.Bank, *baton.Node) {
	b := bank.New()
	node := open(t, b.App)
	for _, id := range []string{"alice", "bob"} {
		must(node.Execute(t.Context(), b.Open.To(id, bank.Open{Owner: id, Balance: 100}), baton.Wait("settled")))
	}
	return b, node
}

func hopsOf(t *testing.T, results func(func(baton.Result, error) bool)) (hops []string) {
	t.Helper()
	for r, err := range results {
		if err != nil {
			t.Fatal(err)
		}
		hops = append(hops, r.Ref.ID+" "+r.Hop.String())
	}
	return hops
}

var transferHops = []string{"alice committed", "alice handled(transfers)", "bob committed", "bob handled(statement)"}

func TestAClientAnswersAsANodeDoes(t *testing.T) {
	transcript := func(connect func(*baton.Node) baton.Service) (lines []string) {
		b, node := serveBank(t)
		s, ctx := connect(node), t.Context()
		note := func(r baton.Result, err error) {
			r.CommandID, r.CorrelationID, r.Time, r.Derived, r.RequestID = baton.ID{}, baton.ID{}, time.Time{}, nil, ""
			var violations []baton.Violation
			if refusal, ok := errors.AsType[*baton.Error](err); ok {
				violations = refusal.Violations
			}
			lines = append(lines, fmt.Sprintf("%+v %v %v", r, err, violations))
		}
		deposit := b.Deposit.To("alice", bank.Deposit{Amount: 5})
		note(s.Execute(ctx, deposit, baton.RequestID("one")))
		note(s.Execute(ctx, deposit, baton.RequestID("one")))
		note(s.Execute(ctx, b.Deposit.To("alice", bank.Deposit{Amount: 6}), baton.RequestID("one")))
		note(s.Execute(ctx, deposit, baton.ExpectVersion(1)))
		note(s.Execute(ctx, deposit, baton.Wait("handled(nothing)")))
		note(s.Execute(ctx, deposit, baton.Timeout(-time.Second)))
		note(s.Execute(ctx, b.Deposit.To("alice", bank.Deposit{Amount: -1})))
		note(s.Execute(ctx, b.Deposit.To("nobody", bank.Deposit{Amount: 1})))
		note(s.Execute(ctx, b.Deposit.To("\xff", bank.Deposit{Amount: 1})))
		note(s.Execute(ctx, b.Withdraw.To("alice", bank.Withdraw{Amount: 1000})))
		note(s.Execute(ctx, b.Open.To("", bank.Open{Owner: "carol"}), baton.RequestID("new")))
		note(s.Execute(ctx, baton.Command{Aggregate: "account", ID: "bob", Name: "credit", Body: []byte(`{"amount":9}`)}))
		note(s.Execute(ctx, b.Transfer.To("alice", bank.Transfer{To: "nobody", Amount: 1}), baton.Wait("settled")))
		for r, err := range s.Stream(ctx, b.Transfer.To("alice", bank.Transfer{To: "bob", Amount: 1}), baton.Wait(bank.TransferChain), baton.RequestID("two")) {
			note(r, err)
		}
		for r, err := range s.Stream(ctx, b.Transfer.To("alice", bank.Transfer{To: "nobody", Amount: 1}), baton.Wait(bank.TransferChain)) {
			note(r, err)
		}
		alice := baton.Ref{Aggregate: "account", ID: "alice"}
		for r, err := range s.FollowStream(ctx, alice, "two", baton.Wait(bank.TransferChain)) {
			note(r, err)
		}
		note(s.Follow(ctx, alice, "one"))
		note(s.Follow(ctx, alice, "never"))
		lines = append(lines,
			fmt.Sprint(b.Accounts.Get(ctx, s, "bob")), fmt.Sprint(b.Accounts.Get(ctx, s, "nobody")),
			fmt.Sprint(b.Accounts.GetVersion(ctx, s, "alice", 2)), fmt.Sprint(b.Statements.Get(ctx, s, "bob")),
			fmt.Sprint(len(must(b.Accounts.Events(ctx, s, "bob", 1)))))
		note(s.Accept(ctx, deposit))
		return lines
	}
	want := transcript(func(n *baton.Node) baton.Service { return n.Outside(baton.Principal{}) })
	got := transcript(func(n *baton.Node) baton.Service { return dial(t, at(listen(t, n, socketapi.Config{}).Addr())) })
	if !slices.Equal(got, want) {
		t.Errorf("the client said\n%s\nand the node\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// W17: a duplicate stops at its commit, and the client's caller still gets the whole plan.
func TestADuplicateIsCarriedOnByFollow(t *testing.T) {
	b, node := serveBank(t)
	c := dial(t, at(listen(t, node, socketapi.Config{}).Addr()))
	command := b.Transfer.To("alice", bank.Transfer{To: "bob", Amount: 10})
	options := []baton.CallOption{baton.RequestID("once"), baton.Wait(bank.TransferChain)}
	must(c.Execute(t.Context(), command, options...))
	if _, err := node.Execute(t.Context(), command, options...); !errors.Is(err, baton.ErrPending) {
		t.Fatalf("the node itself said %v", err)
	}
	r, err := c.Execute(t.Context(), command, options...)
	if err != nil || !r.Duplicate || r.Ref.ID != "bob" || r.Hop.Subscription != "statement" {
		t.Errorf("got %+v, %v", r, err)
	}
	if hops := hopsOf(t, c.Stream(t.Context(), command, options...)); !slices.Equal(hops, transferHops) {
		t.Errorf("the stream had %q", hops)
	}
}

func TestADuplicateFollowsItsCommandsDefaultWait(t *testing.T) {
	type none struct{}
	app := baton.NewApp("app")
	thing := baton.NewAggregate[none](app, "thing")
	baton.DefineEvent(thing, "poked", func(*none, none) {})
	poke := baton.DefineCommand(thing, "poke", func(d *baton.Decision, _, _ none) error { d.Emit(none{}); return nil },
		baton.MayCreate(), baton.DefaultWait("settled"), baton.Expose(baton.Anyone[none]))
	c := dial(t, at(listen(t, open(t, app), socketapi.Config{}).Addr()))
	for _, duplicate := range []bool{false, true} {
		r, err := c.Execute(t.Context(), poke.To("a", none{}), baton.RequestID("once"))
		if err != nil || r.Hop.Stage != baton.Settled || r.Duplicate != duplicate {
			t.Errorf("got %+v, %v", r, err)
		}
	}
}

// cutter is a proxy that ends a connection in place of passing on the next answer that has a word.
func cutter(t *testing.T, target string, word *atomic.Pointer[string]) (address string) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer near.Close()
				far, err := net.Dial("tcp", target)
				if err != nil {
					return
				}
				go func() { _, _ = io.Copy(far, near); _ = far.Close() }()
				for buffer := make([]byte, 64<<10); ; {
					n, err := far.Read(buffer)
					if w := word.Load(); err != nil || w != nil && strings.Contains(string(buffer[:n]), *w) && word.CompareAndSwap(w, nil) {
						return
					}
					_, _ = near.Write(buffer[:n])
				}
			}()
		}
	}()
	return listener.Addr().String()
}

// G2: a command whose answer was lost is sent again, and takes effect once.
func TestALostAnswerIsAskedForAgain(t *testing.T) {
	b, node := serveBank(t)
	var cutAt atomic.Pointer[string]
	c := dial(t, at(cutter(t, listen(t, node, socketapi.Config{}).Addr(), &cutAt)))

	cutAt.Store(new("balance"))
	r, err := c.Execute(t.Context(), b.Deposit.To("alice", bank.Deposit{Amount: 5}))
	if err != nil || r.Duplicate || r.Version != 2 || cutAt.Load() != nil {
		t.Errorf("got %+v, %v", r, err)
	}
	cutAt.Store(new("statement"))
	hops := hopsOf(t, c.Stream(t.Context(), b.Transfer.To("alice", bank.Transfer{To: "bob", Amount: 10}), baton.Wait(bank.TransferChain)))
	if !slices.Equal(hops, transferHops) || cutAt.Load() != nil {
		t.Errorf("the stream had %q", hops)
	}
	if alice := must(b.Accounts.Get(t.Context(), c, "alice")); alice.Value.Balance != 95 {
		t.Errorf("alice is %+v", alice)
	}
}

func TestARefusalAfterALostAnswerDoesNotDenyTheCommit(t *testing.T) {
	ownCode := baton.Reject("token.expired", "sign in again")
	for refusal, want := range map[error]error{errors.New("expired"): baton.ErrUnauthenticated, ownCode: ownCode} {
		b, node := serveBank(t)
		var calls atomic.Int32
		server := listen(t, node, socketapi.Config{Authenticate: func(*http.Request) (baton.Principal, error) {
			if calls.Add(1) > 1 {
				return baton.Principal{}, refusal
			}
			return baton.Principal{}, nil
		}})
		var cutAt atomic.Pointer[string]
		cutAt.Store(new("balance"))
		r, err := dial(t, at(cutter(t, server.Addr(), &cutAt))).Execute(t.Context(), b.Deposit.To("alice", bank.Deposit{Amount: 5}))
		if !errors.Is(err, want) || r.Committed != baton.CommittedUnknown {
			t.Errorf("got %+v, %v", r, err)
		}
	}
}

func TestARecordedRejectionSettlesALostAnswer(t *testing.T) {
	b, node := serveBank(t)
	var cutAt atomic.Pointer[string]
	cutAt.Store(new("insufficient"))
	c := dial(t, at(cutter(t, listen(t, node, socketapi.Config{}).Addr(), &cutAt)))
	r, err := c.Execute(t.Context(), b.Withdraw.To("alice", bank.Withdraw{Amount: 1000}))
	if r.Status != baton.Rejected || r.Committed != baton.CommittedNo || cutAt.Load() != nil {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestAPortThatShutsDownFailsNoCall(t *testing.T) {
	b, node := serveBank(t)
	var served atomic.Int32
	first := listen(t, node, socketapi.Config{Authenticate: func(*http.Request) (baton.Principal, error) {
		served.Add(1)
		return baton.Principal{}, nil
	}})
	c := dial(t, at(first.Addr(), listen(t, node, socketapi.Config{}).Addr()))
	var (
		callers sync.WaitGroup
		paid    atomic.Int64
	)
	down := make(chan struct{})
	shutdown := sync.OnceFunc(func() {
		go func() { _ = first.Shutdown(t.Context()); close(down) }()
	})
	for range 16 {
		callers.Go(func() {
			for after := 0; after < 10; paid.Add(1) {
				if _, err := c.Execute(t.Context(), b.Deposit.To("alice", bank.Deposit{Amount: 1})); err != nil {
					t.Error(err)
					return
				}
				select {
				case <-down:
					after++
				default:
					if served.Load() > 50 {
						shutdown()
					}
				}
			}
		})
	}
	callers.Wait()
	if alice := must(b.Accounts.Get(t.Context(), c, "alice")); alice.Value.Balance != 100+paid.Load() {
		t.Errorf("alice has %d after %d deposits", alice.Value.Balance, paid.Load())
	}
}

func TestWithNoNodeACallEndsAndSaysWhy(t *testing.T) {
	b, node := serveBank(t)
	server := listen(t, node, socketapi.Config{})
	c, deposit := dial(t, at(server.Addr())), b.Deposit.To("alice", bank.Deposit{Amount: 1})
	if err := server.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	if r, err := c.Execute(t.Context(), deposit, baton.Timeout(300*time.Millisecond)); !errors.Is(err, baton.ErrTimeout) || r.RequestID == "" {
		t.Errorf("got %+v, %v", r, err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if r, err := c.Execute(ctx, deposit); !errors.Is(err, context.DeadlineExceeded) || r.Committed != baton.CommittedNo {
		t.Errorf("got %+v, %v", r, err)
	}
	_ = c.Close()
	if _, err := c.Execute(t.Context(), deposit); !errors.Is(err, baton.ErrCanceled) {
		t.Errorf("after Close: %v", err)
	}
	for address, cause := range map[string]string{server.Addr(): "refused", "http://127.0.0.1:1": "not a URL", "127.0.0.1": "host:port"} {
		if _, err := client.Dial(t.Context(), at(address)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("dialling %s: %v", address, err)
		}
	}
}

func TestWhatCannotBeSentIsRefusedAndTheClientGoesOn(t *testing.T) {
	b, node := serveBank(t)
	c := dial(t, at(listen(t, node, socketapi.Config{}).Addr()))
	for _, size := range []int{baton.MaxBody, 10 * baton.MaxBody} {
		r, err := c.Execute(t.Context(), b.Open.To("big", bank.Open{Owner: strings.Repeat("x", size)}))
		if !errors.Is(err, baton.ErrTooLarge) || r.Committed != baton.CommittedNo {
			t.Errorf("%d bytes: %v", size, err)
		}
	}
	if _, err := c.Execute(t.Context(), b.Open.To("odd", bank.Open{Owner: "\xff"})); !errors.Is(err, baton.ErrMalformedCommand) {
		t.Errorf("a value that is not UTF-8: %v", err)
	}
	if _, err := b.Accounts.Get(t.Context(), c, "\xff"); !errors.Is(err, baton.ErrMalformedRequest) {
		t.Errorf("an id that is not UTF-8: %v", err)
	}
	must(b.Accounts.Get(t.Context(), c, "alice"))
}

// G10: each call is authenticated, over TLS too, and stays within its principal's tenant.
func TestEachCallIsAuthenticated(t *testing.T) {
	b, node := serveBank(t)
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	var expired atomic.Bool
	server := listen(t, node, socketapi.Config{
		TLS: &tls.Config{Certificates: certified.TLS.Certificates},
		Authenticate: func(r *http.Request) (baton.Principal, error) {
			switch token := r.Header.Get("Authorization"); {
			case token == "Bearer panic":
				panic("a bug")
			case token != "Bearer good" || expired.Load():
				return baton.Principal{}, errors.New("a secret reason")
			}
			return baton.Principal{Subject: "ann", Tenant: "acme"}, nil
		},
	})
	token := "good"
	c := dial(t, client.Config{
		Addresses: []string{server.Addr()}, TLS: certified.Client().Transport.(*http.Transport).TLSClientConfig,
		Header: func(context.Context) (http.Header, error) {
			return http.Header{"authorization": {"Bearer " + token}}, nil
		},
	})
	r := must(c.Execute(t.Context(), b.Open.To("alice", bank.Open{Owner: "ann"})))
	if want := (baton.Ref{Context: "bank", Aggregate: "account", Tenant: "acme", ID: "alice"}); r.Ref != want {
		t.Errorf("it opened %v", r.Ref)
	}
	if _, err := b.Accounts.Get(t.Context(), c, "bob"); !errors.Is(err, baton.ErrNotFound) {
		t.Errorf("another tenant's account: %v", err)
	}
	expired.Store(true)
	_, readErr := b.Accounts.Get(t.Context(), c, "alice")
	_, followErr := c.Follow(t.Context(), r.Ref, r.RequestID)
	_, commandErr := c.Execute(t.Context(), b.Freeze.To("alice", bank.Freeze{}))
	for _, err := range []error{readErr, followErr, commandErr} {
		if !errors.Is(err, baton.ErrUnauthenticated) || strings.Contains(err.Error(), "secret") {
			t.Errorf("with an expired token: %v", err)
		}
	}
	token = "panic"
	if _, err := b.Accounts.Get(t.Context(), c, "alice"); !errors.Is(err, baton.ErrFailed) {
		t.Errorf("with an authenticator that panics: %v", err)
	}
}
