package baton_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/examples/bank"
	"github.com/baton-go/baton/store"
)

// G1: nothing that depends on an entry is shown before it is durable: not its result, a duplicate,
// a refusal that it caused, a read or a subscription.
func TestNothingShowsBeforeItIsDurable(t *testing.T) {
	l, d, projected := newLab(), newDisk(t), make(chan int, 10)
	l.project.set(func(_ string, n int) error { projected <- n; return nil })
	node := open(t, l.app, baton.Config{Store: d.url})
	entered, release := d.holdEntries(t)
	command, id := l.create.To("a", add{N: 1}), baton.RequestID("r")
	first := later(t, node, command, id, committed)
	receive(t, entered)

	do(t, node, l.create.To("a", add{N: 2}), baton.ErrTimeout, committed, briefly)
	do(t, node, command, baton.ErrTimeout, id, committed, briefly)
	same(t, "state, results and projections", []int{l.sum(t, node, "a"), len(first), len(projected)}, []int{-1, 0, 0})
	release()
	must(t, receive(t, first).Err())
	same(t, "after a power cut", l.sum(t, open(t, l.app, baton.Config{Store: d.crash(t).url}), "a"), 1)
}

// G2, F8: a request id has one outcome, whether it is sent twice at once, later, or after a restart.
func TestOneRequestIDHasOneOutcome(t *testing.T) {
	onBothStores(t, func(t *testing.T, config baton.Config) {
		l := newLab()
		node := open(t, l.app, config)
		var originals atomic.Int32
		var all sync.WaitGroup
		for range 16 {
			all.Go(func() {
				r, err := node.Execute(t.Context(), l.add.To("a", add{N: 5}), baton.RequestID("events"), committed)
				if err != nil || r.Results.String() != `{"sum":5}` {
					t.Errorf("got %+v, %v", r, err)
				} else if !r.Duplicate {
					originals.Add(1)
				}
			})
		}
		all.Wait()
		same(t, "originals", originals.Load(), 1)
		do(t, node, l.add.To("a", add{Do: "nothing"}), nil, baton.RequestID("no change"))
		do(t, node, l.add.To("a", add{N: 7, Do: "refuse"}), errRefused, baton.RequestID("rejection"))
		do(t, node, l.add.To("a", add{N: 1}), nil)

		for range 2 {
			decided := l.decided.Load()
			retyped := baton.Command{Aggregate: "Counter", ID: "a", Name: "ADD", Body: json.RawMessage("\uFEFF{ \"pass\": null,\r\n \"do\": \"\", \"n\": 5 }\r\n")}
			r := do(t, node, retyped, nil, baton.RequestID("events"), committed, baton.ExpectVersion(0))
			same(t, "events", brief(r)+r.Results.String(), `a committed succeeded v1 yes duplicate{"sum":5}`)
			r = do(t, node, l.add.To("a", add{Do: "nothing"}), nil, baton.RequestID("no change"), committed)
			same(t, "no change", brief(r)+r.Results.String(), `a committed succeeded v1 yes duplicate{"sum":5}`)
			r = do(t, node, l.add.To("a", add{N: 7, Do: "refuse"}), errRefused, baton.RequestID("rejection"), committed)
			same(t, "rejection", brief(r)+r.Results.String(), `a committed rejected v1 no duplicate pending[committed]{"sum":12}`)
			do(t, node, l.add.To("a", add{N: 6}), baton.ErrRequestIDReused, baton.RequestID("events"))
			do(t, node, l.bump.To("a", add{N: 5}), baton.ErrRequestIDReused, baton.RequestID("events"))
			same(t, "sum and new decisions", []int{l.sum(t, node, "a"), int(l.decided.Load() - decided)}, []int{6, 0})

			must(t, node.Stop(t.Context()))
			node = open(t, l.app, config)
		}
		same(t, "another aggregate", do(t, node, l.add.To("b", add{N: 5}), nil, baton.RequestID("events")).Duplicate, false)
	})
}

// G2: a creation without an id gets one from its sender and request id.
func TestCreationWithoutAnID(t *testing.T) {
	l := newLab()
	node := open(t, l.app, baton.Config{})
	create := func(subject, requestID string) baton.Result {
		return do(t, node.Outside(baton.Principal{Subject: subject}), l.create.To("", add{N: 1}), nil, baton.RequestID(requestID), committed)
	}
	first, again := create("ann", "r"), create("ann", "r")
	same(t, "the retry", []any{again.Ref, again.Duplicate}, []any{first.Ref, true})
	if create("bob", "r").Ref == first.Ref || create("ann", "s").Ref == first.Ref {
		t.Fatal("another request got the same id")
	}
	do(t, node, l.bump.To("", add{}), baton.ErrMalformedRequest)
}

func TestGuardsAndNotYetRecordNothing(t *testing.T) {
	l := newLab()
	node := open(t, l.app, baton.Config{})
	id := baton.RequestID("r")
	do(t, node, l.bump.To("a", add{N: 1}), baton.ErrNotFound, id)
	do(t, node, l.create.To("a", add{N: 1}), nil, baton.ExpectVersion(0))
	do(t, node, l.create.To("a", add{N: 1}), baton.ErrExists, id)
	same(t, "the version that refused", do(t, node, l.bump.To("a", add{N: 1}), baton.ErrVersionMismatch, id, baton.ExpectVersion(7)).Version, 1)

	early := baton.NotYet("counter.early")
	l.decide.set(func(string, int) error { return early })
	same(t, "retry", do(t, node, l.bump.To("a", add{N: 1}), early, id).Error.Retry, true)
	l.decide.set(nil)
	same(t, "at last", brief(do(t, node, l.bump.To("a", add{N: 1}), nil, id, committed, baton.ExpectVersion(1))), "a committed succeeded v2 yes")
}

// W13: a failure ends the wait at once. It harms only its own command, and its cause stays in the log.
func TestUsersMistakesFailOneCommand(t *testing.T) {
	l := newLab()
	node := open(t, l.app, baton.Config{})
	do(t, node, l.add.To("a", add{N: 1}), nil)
	for _, mistake := range []string{"panic", "stray"} {
		r := do(t, node, l.add.To("a", add{N: 1, Do: mistake}), baton.ErrFailed, baton.RequestID("r"))
		if text, _ := json.Marshal(r); r.Committed != baton.CommittedNo || strings.Contains(string(text)+r.Error.Error(), "hunter2") {
			t.Fatalf("%s: %s", mistake, text)
		}
	}
	for _, err := range []error{errInjected, baton.Reject("wait.timeout", "a reserved code"), baton.Reject("", "no code")} {
		l.decide.set(func(string, int) error { return err })
		do(t, node, l.add.To("a", add{N: 1}), baton.ErrFailed)
	}
	l.decide.set(nil)
	same(t, "afterwards", brief(do(t, node, l.add.To("a", add{N: 1}), nil, committed, baton.RequestID("r"))), "a committed succeeded v2 yes")
}

func TestBadInputIsNamedAndRunsNothing(t *testing.T) {
	b := bank.New()
	node := open(t, b.App, baton.Config{})
	raw := func(id, name, body string) baton.Command {
		return baton.Command{Aggregate: "account", ID: id, Name: name, Body: json.RawMessage(body)}
	}
	for _, c := range []struct {
		command baton.Command
		want    error
		cause   string
	}{
		{raw("a", "deposit", `{"amount":`), baton.ErrMalformedCommand, "not valid JSON"},
		{raw("a", "deposit", `{"amount":1}{}`), baton.ErrMalformedCommand, "not valid JSON"},
		{raw("a", "deposit", `[]`), baton.ErrMalformedCommand, "must be an object"},
		{raw("a", "deposit", `{"amount":"five"}`), baton.ErrMalformedCommand, "amount must be a whole number"},
		{raw("a", "deposit", `{"amount":1.5}`), baton.ErrMalformedCommand, "amount must be a whole number"},
		{raw("a", "deposit", `{"amount":9223372036854775808}`), baton.ErrMalformedCommand, "fits int64"},
		{raw("a", "deposit", `{"amount":1,"Amount":2}`), baton.ErrMalformedCommand, "mount"},
		{raw("a", "deposit", `{"amonut":1}`), baton.ErrMalformedCommand, "amonut is not a known field"},
		{raw("a", "deposit", ``), baton.ErrInvalidCommand, "amount must be more than 0"},
		{raw("a", "payroll", `{"payments":[{"to":"b","amount":1},{"amount":1}]}`), baton.ErrInvalidCommand, "payments[1].to is required"},
		{raw("a", "open", `{"owner":"\ud800"}`), baton.ErrMalformedCommand, "owner"},
		{raw("a", "open", `{"owner":"`+strings.Repeat("x", baton.MaxBody)+`"}`), baton.ErrTooLarge, "limit"},
		{raw("a", "open", `{"owner":`+strings.Repeat("[", 500_000)), baton.ErrMalformedCommand, "owner"},
		{raw("a", "melt", `{}`), baton.ErrUnhandled, "melt"},
		{raw("..", "freeze", `{}`), baton.ErrMalformedRequest, "id"},
		{raw("a\x00", "freeze", `{}`), baton.ErrMalformedRequest, "control character"},
		{raw("\xff", "freeze", `{}`), baton.ErrMalformedRequest, "UTF-8"},
		{raw(strings.Repeat("x", 256), "freeze", `{}`), baton.ErrMalformedRequest, "255"},
		{b.Open.To("a", bank.Open{Owner: "\xff"}), baton.ErrMalformedCommand, "JSON"},
	} {
		r, err := node.Execute(t.Context(), c.command)
		if !errors.Is(err, c.want) || !strings.Contains(err.Error(), c.cause) || r.Committed != baton.CommittedNo {
			t.Errorf("%.60s: got %.200v, want %q", c.command.Body, err, c.cause)
		}
	}
	do(t, node, b.Freeze.To("a", bank.Freeze{}), baton.ErrMalformedRequest, baton.RequestID("baton:mine"))
	same(t, "entries", status(t, node).Entries, 0)
}

// F4: text that a database dislikes is stored faithfully or refused, and harms no other command.
func TestAwkwardText(t *testing.T) {
	onBothStores(t, func(t *testing.T, config baton.Config) {
		b := bank.New()
		node := open(t, b.App, config)
		var all sync.WaitGroup
		for i := range 100 {
			all.Go(func() {
				id, owner := fmt.Sprint("é/%", i), "plain"
				if i == 50 {
					owner = "a\x00b\u2028<'\">"
				}
				_, err := node.Execute(t.Context(), b.Open.To(id, bank.Open{Owner: owner, Balance: 1<<63 - 1}))
				if got, readErr := b.Accounts.Get(t.Context(), node, id); errors.Join(err, readErr) != nil || got.Value.Owner != owner || got.Value.Balance != 1<<63-1 {
					t.Errorf("%s: %+v, %v, %v", id, got, err, readErr)
				}
			})
		}
		all.Wait()
	})
}

// G2, G3: a commit whose answer is lost, before or after it was written, is only a delay. Each command
// still takes effect once, in one order that every caller agrees on.
func TestDoubtfulCommits(t *testing.T) {
	l, d := newLab(), newDisk(t)
	node := open(t, l.app, baton.Config{Store: d.url})
	var commits atomic.Int32
	d.intercept(func(batches []store.Batch, commit func() error) error {
		switch n := commits.Add(1); {
		case n > 40:
			return commit()
		case n%10 == 3:
			return errInjected
		case n%10 == 7:
			return errors.Join(commit(), errInjected)
		}
		return commit()
	})
	const callers, each = 8, 40
	var sums sync.Map
	var all sync.WaitGroup
	for range callers {
		all.Go(func() {
			for range each {
				r, err := node.Execute(t.Context(), l.add.To("a", add{N: 1}), committed)
				_, seen := sums.LoadOrStore(r.Results.String(), true)
				read, readErr := l.counters.Get(t.Context(), node, "a")
				if errors.Join(err, readErr) != nil || seen || r.Duplicate || read.Version < r.Version {
					t.Errorf("%s %s, then version %d: %v, %v", brief(r), r.Results, read.Version, err, readErr)
				}
			}
		})
	}
	all.Wait()
	catchUp(t, node)
	same(t, "sum", l.sum(t, node, "a"), callers*each)
	same(t, "total", l.total(t, node, "a"), total{Sum: callers * each, Events: callers * each})
}

// F7: on a full disk nothing is acknowledged and nothing hangs; with room again, all goes on.
func TestFullDisk(t *testing.T) {
	l, d := newLab(), newDisk(t)
	node := open(t, l.app, baton.Config{Store: d.url})
	do(t, node, l.add.To("a", add{N: 1}), nil)
	d.intercept(func([]store.Batch, func() error) error { return store.ErrFull })
	for range 3 {
		if r := do(t, node, l.add.To("a", add{N: 1}), baton.ErrUnavailable); !strings.Contains(r.Error.Message, "full") || r.Committed == baton.CommittedYes {
			t.Fatalf("got %s: %v", brief(r), r.Error)
		}
	}
	d.intercept(nil)
	until(t, "a commit", func() bool {
		_, err := node.Execute(t.Context(), l.add.To("a", add{N: 1}), baton.RequestID("r"), committed)
		return err == nil
	})
	same(t, "sum", l.sum(t, node, "a"), 2)
}

// G8: past a bound the answer is a quick, named refusal, and what was admitted still finishes.
func TestBounds(t *testing.T) {
	l := newLab()
	node := open(t, l.app, baton.Config{MaxQueued: 3, MaxInFlight: 5})
	open := make(chan struct{})
	l.decide.set(func(string, int) error { <-open; return nil })
	accept := func(id string, want error) {
		t.Helper()
		r, err := node.Accept(t.Context(), l.add.To(id, add{N: 1}))
		if is(t, err, want); err != nil {
			same(t, "refusal", []any{r.Committed, r.Error.Retry}, []any{baton.CommittedNo, true})
		}
	}
	for _, id := range []string{"a", "a", "a"} {
		accept(id, nil)
	}
	accept("a", baton.ErrBusy)
	accept("b", nil)
	accept("b", nil)
	accept("c", baton.ErrBusy)
	do(t, node, l.add.To("c", add{N: 1}), baton.ErrBusy)
	close(open)
	catchUp(t, node)
	same(t, "sums", []int{l.sum(t, node, "a"), l.sum(t, node, "b"), l.sum(t, node, "c")}, []int{3, 2, -1})
}

// G8: the caches are bounded, and what they evict loses neither state nor request ids.
func TestTinyCaches(t *testing.T) {
	l := newLab()
	node := open(t, l.app, baton.Config{CacheBytes: 1})
	var all sync.WaitGroup
	for caller := range 8 {
		all.Go(func() {
			for i := range 100 {
				_, err := node.Execute(t.Context(), l.add.To(fmt.Sprint(i%25), add{N: 1}), baton.RequestID(fmt.Sprint(caller/2, i)), committed)
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	all.Wait()
	catchUp(t, node)
	for i := range 25 {
		same(t, "sum and total", []int{l.sum(t, node, fmt.Sprint(i)), l.total(t, node, fmt.Sprint(i)).Sum}, []int{16, 16})
	}
}
