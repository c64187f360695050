package baton_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/baton-go/baton"
)

func stream(t *testing.T, s baton.Service, c baton.Command, options ...baton.CallOption) (briefs []string) {
	for r := range s.Stream(t.Context(), c, options...) { //nolint:errcheck // the brief shows the error
		briefs = append(briefs, brief(r))
	}
	return briefs
}

// W5, W8, W10, W11: the default wait ends at the snapshot, with the results that came with the commit.
// G7: the next read shows it.
func TestDefaultWaitEndsAtTheSnapshot(t *testing.T) {
	l := newLab()
	node := open(t, l.app, baton.Config{})
	for n := 1; n <= 20; n++ {
		r := do(t, node, l.add.To("a", add{N: 1}), nil)
		same(t, "result", brief(r), fmt.Sprintf("a handled(snapshot) succeeded v%d yes", n))
		var sum int
		must(t, r.Results.Get("sum", &sum))
		states, _, err := l.counters.List(t.Context(), node, baton.Selection{})
		must(t, err)
		same(t, "the result and the listed state", []int{sum, states[0].Value.Sum}, []int{n, n})
	}
}

// W2, W3, W6, W7: the wait is registered first and named on the entry, so the subscription's own
// signal reaches it. W57, W59: a derived command inherits it, and signals its commit.
func TestEachHopComesBySignal(t *testing.T) {
	l, signals := newLab(), make(chan string, 100)
	var config baton.Config
	baton.LoseSignals(&config, func(r *baton.Result) bool {
		signals <- r.Ref.ID + " " + r.Hop.String()
		return false
	})
	node := open(t, l.app, config)
	do(t, node, l.add.To("b", add{}), nil, committed)
	do(t, node, l.add.To("a", add{N: 1, Pass: []string{"b"}}), nil, baton.Wait("handled(relay) > handled(totals)"))
	got := map[string]bool{}
	for range 3 {
		got[receive(t, signals)] = true
	}
	same(t, "signals", got, map[string]bool{"a handled(relay)": true, "b committed": true, "b handled(totals)": true})

	// W47, W60: without a wait, a command and those derived from it only execute.
	_, err := node.Accept(t.Context(), l.add.To("a", add{N: 1, Pass: []string{"b"}}))
	must(t, err)
	catchUp(t, node)
	same(t, "b, and further signals", []int{l.sum(t, node, "b"), len(signals)}, []int{2, 0})
}

// W61: past the wait's deadline, a derived command only executes.
func TestNothingIsSignalledPastTheDeadline(t *testing.T) {
	l, signals := newLab(), make(chan string, 100)
	var config baton.Config
	baton.LoseSignals(&config, func(r *baton.Result) bool { signals <- brief(*r); return false })
	node := open(t, l.app, config)
	do(t, node, l.add.To("b", add{}), nil, committed)
	_, release := l.derive.hold(t, "a")
	for l.sum(t, node, "a") < 0 { // under load the first may be withdrawn
		do(t, node, l.add.To("a", add{N: 1, Pass: []string{"b"}}), baton.ErrTimeout, baton.Wait("handled(relay) > committed"), briefly, baton.RequestID("r"))
	}
	ended := time.Now().UnixMilli()
	until(t, "the next millisecond", func() bool { return time.Now().UnixMilli() > ended })
	release()
	catchUp(t, node)
	same(t, "b, and signals", []int{l.sum(t, node, "b"), len(signals)}, []int{1, 0})
}

// W4, W51, W52, W67, W68, W69: a stream has one result for each hop and command, and Execute returns its last.
func TestStreamOfAFanOut(t *testing.T) {
	l := newLab()
	node := open(t, l.app, baton.Config{})
	do(t, node, l.add.To("b", add{}), nil)
	plan := baton.Wait("accepted > committed > handled(relay) > committed > handled(totals)")
	same(t, "stream", stream(t, node, l.add.To("a", add{N: 1, Pass: []string{"b", "b"}}), plan), []string{
		"a accepted succeeded v0 unknown", "a committed succeeded v1 yes", "a handled(relay) succeeded v1 yes",
		"b committed succeeded v2 yes", "b committed succeeded v3 yes", "b handled(totals) succeeded v2 yes", "b handled(totals) succeeded v3 yes",
	})
	r := do(t, node, l.add.To("a", add{N: 1, Pass: []string{"b", "b"}}), nil, plan)
	same(t, "last", brief(r), "b handled(totals) succeeded v5 yes")

	r = do(t, node, l.add.To("a", add{N: 1}), nil, plan)
	same(t, "a chain that ran dry", []any{brief(r), r.ChainEnded}, []any{"a handled(relay) succeeded v3 yes pending[committed handled(totals)]", true})
}

// W70: a stream sends its command only when it is consumed. W67: each hop comes as it is reached.
func TestStreamIsLazyAndPrompt(t *testing.T) {
	l := newLab()
	node := open(t, l.app, baton.Config{})
	_, release := l.decide.hold(t, "a")
	results := node.Stream(t.Context(), l.add.To("a", add{N: 1}), baton.Wait("accepted > committed"))
	same(t, "commands before the loop", status(t, node).Commands, 0)
	for r, err := range results {
		must(t, err)
		same(t, "committed before decide was let go", l.sum(t, node, "a") == 1, r.Hop.Stage == baton.Committed)
		release()
	}
}

// W1, W29, W30: a plan is checked where the command arrives, and a bad one runs nothing.
// W31: only the default plan falls back to the commit. W45: accepted alone is always valid.
func TestPlansAreCheckedFirst(t *testing.T) {
	app, decided := baton.NewApp("bare"), 0
	notes := baton.NewAggregate[counter](app, "note", baton.NoSnapshots())
	baton.DefineEvent(notes, "added", func(*counter, added) {})
	decide := func(d *baton.Decision, _ counter, _ add) error { decided++; d.Emit(added{}); return nil }
	write := baton.DefineCommand(notes, "write", decide, baton.MayCreate())
	post := baton.DefineCommand(notes, "post", decide, baton.MayCreate(), baton.DefaultWait("settled"))
	node := open(t, app, baton.Config{})

	for _, option := range []baton.CallOption{baton.Wait("snapshot"), baton.Wait("handled(nobody)"), baton.Timeout(time.Microsecond), baton.Timeout(-time.Second)} {
		same(t, "refusal", brief(do(t, node, write.To("a", add{}), baton.ErrInvalidWait, option)), "a accepted rejected v0 no")
	}
	same(t, "decisions", decided, 0)
	same(t, "default", brief(do(t, node, write.To("a", add{}), nil)), "a committed succeeded v1 yes")
	same(t, "the command's own default", brief(do(t, node, post.To("a", add{}), nil)), "a settled succeeded v2 yes")
	same(t, "accepted", brief(do(t, node, write.To("a", add{}), nil, baton.Wait("accepted"))), "a accepted succeeded v0 unknown")
}

// W14, W54: a command that changes nothing adds no version, and reaches its later hops at once.
func TestNoChangeWaitsForNoSubscription(t *testing.T) {
	l := newLab()
	node := open(t, l.app, baton.Config{})
	l.project.hold(t, "a")
	do(t, node, l.add.To("a", add{N: 1}), nil, committed)
	r := do(t, node, l.add.To("a", add{Do: "nothing"}), nil, baton.Wait("handled(report)"))
	same(t, "result", []any{brief(r), r.Unchanged, r.Results.String()}, []any{"a handled(report) succeeded v1 yes", true, `{"sum":1}`})
}

// W15, W16, W17, W55: a duplicate is not signalled again. Its last single hop is answered if the
// subscription is past the entry; otherwise it stops at the commit, and Follow goes on.
func TestDuplicatesAndTheirHops(t *testing.T) {
	l := newLab()
	node := open(t, l.app, baton.Config{})
	command, id, report := l.add.To("a", add{N: 1}), baton.RequestID("r"), baton.Wait("committed > handled(report)")
	entered, release := l.project.hold(t, "a")
	first := later(t, node, command, id, report)
	receive(t, entered)
	same(t, "before the hop", stream(t, node, command, id, report), []string{"a committed succeeded v1 yes duplicate pending[handled(report)]"})
	do(t, node, command, baton.ErrPending, id, report)

	release()
	same(t, "the first wait", brief(receive(t, first)), "a handled(report) succeeded v1 yes")
	same(t, "after the hop", stream(t, node, command, id, report), []string{"a committed succeeded v1 yes duplicate", "a handled(report) succeeded v1 yes duplicate"})
	same(t, "two hops", brief(do(t, node, command, baton.ErrPending, id, baton.Wait("handled(report, totals)"))),
		"a committed succeeded v1 yes duplicate pending[handled(report) handled(totals)]")
	r, err := node.Follow(t.Context(), l.counters.Ref("a"), "r", settled)
	must(t, err)
	same(t, "followed", []string{brief(r), r.Results.String()}, []string{"a settled succeeded v1 yes", `{"sum":1}`})

	l.project.set(func(string, int) error { return baton.Permanent(errInjected) })
	do(t, node, l.add.To("p", add{N: 1}), baton.ErrParked, id, report)
	do(t, node, l.add.To("p", add{N: 1}), baton.ErrPending, id, report)
}

// W18: a timeout answers at the last hop reached. W43: the node's limit cuts a longer timeout.
func TestTimeoutAfterTheCommit(t *testing.T) {
	l := newLab()
	node, err := baton.Open(t.Context(), l.app, baton.Config{Store: "memory://", MaxTimeout: time.Second})
	must(t, err)
	_, release := l.project.hold(t, "a")
	r := do(t, node, l.add.To("a", add{N: 1}), baton.ErrTimeout, settled, baton.Timeout(time.Hour))
	same(t, "result", brief(r), "a committed failed v1 yes pending[settled]")
	same(t, "unsettled", fmt.Sprint(len(r.Unsettled), r.Unsettled[0].Hop), "1 handled(report)")
	release()
	must(t, node.Stop(t.Context()))
}

// W19, W20, W21, W23: the deadline covers execution. The wait ends at accepted, the execution goes on, and a
// retry finds its outcome. W24, W26: a command still queued at its deadline never runs, and its wait
// ends in the same way.
func TestTimeoutBeforeTheOutcome(t *testing.T) {
	l := newLab()
	node := open(t, l.app, baton.Config{})
	entered, release := l.decide.hold(t, "a")
	running := later(t, node, l.add.To("a", add{N: 1}), baton.RequestID("running"), committed, baton.Timeout(time.Second))
	receive(t, entered)
	queued := do(t, node, l.add.To("a", add{N: 10}), baton.ErrTimeout, committed, briefly)
	for _, r := range []baton.Result{receive(t, running), queued} {
		same(t, "result", brief(r)+" "+r.Error.Code, "a accepted failed v0 unknown pending[committed] wait.timeout")
	}
	release()
	same(t, "retry", brief(do(t, node, l.add.To("a", add{N: 1}), nil, baton.RequestID("running"), committed)), "a committed succeeded v1 yes duplicate")
	same(t, "sum and decisions", []int64{int64(l.sum(t, node, "a")), l.decided.Load()}, []int64{1, 1})
}

type logLines chan string

func (l logLines) Write(line []byte) (int, error) { l <- string(line); return len(line), nil }

// W22, W46, W47: an outcome that nobody waits for is logged. The caller's context does not reach it.
func TestUnawaitedOutcomesAreLogged(t *testing.T) {
	l, lines := newLab(), make(logLines, 100)
	node := open(t, l.app, baton.Config{Logger: slog.New(slog.NewTextHandler(lines, nil))})
	entered, release := l.decide.hold(t, "a")
	ctx, hangUp := context.WithCancel(t.Context())
	_, err := node.Accept(ctx, l.add.To("a", add{Do: "refuse"}), baton.RequestID("accepted"))
	must(t, err)
	go func() {
		<-entered
		until(t, "the second wait", func() bool { return status(t, node).Waits == 1 })
		hangUp()
	}()
	r, err := node.Execute(ctx, l.add.To("a", add{Do: "refuse"}), baton.RequestID("left"))
	is(t, err, context.Canceled)
	same(t, "committed", r.Committed, baton.CommittedUnknown)
	release()
	for _, id := range []string{"accepted", "left"} {
		if line := receive(t, lines); !strings.Contains(line, "requestId="+id) || !strings.Contains(line, "counter.refused") {
			t.Fatalf("logged %s", line)
		}
	}
}

// W27, W28: a caller who is stuck in a stream delays neither the deadline nor anybody's signals.
func TestAStuckCallerHoldsUpNothing(t *testing.T) {
	l := newLab()
	node := open(t, l.app, baton.Config{Partitions: 1})
	l.project.hold(t, "a")
	var (
		last baton.Result
		err  error
	)
	for last, err = range node.Stream(t.Context(), l.add.To("a", add{N: 1}), baton.Wait("accepted > handled(totals, report)"), briefly) {
		do(t, node, l.add.To("b", add{N: 1}), nil, settled)
		until(t, "the deadline", func() bool { return status(t, node).Waits == 0 })
	}
	is(t, last.Err(), baton.ErrTimeout)
	is(t, err, baton.ErrTimeout)
}

// F10: an event leads to two commands, one back to the first aggregate; the wait ends after the last
// step. If a later step is refused, the caller learns which, and that its own command committed.
func TestTheWholeChain(t *testing.T) {
	onBothStores(t, func(t *testing.T, config baton.Config) {
		l := newLab()
		node := open(t, l.app, config)
		do(t, node, l.add.To("b", add{}), nil)
		for n := 1; n <= 10; n++ {
			do(t, node, l.add.To("a", add{N: 1, Pass: []string{"a>b", "b>a"}}), nil, settled)
			same(t, "totals", []int{l.total(t, node, "a").Sum, l.total(t, node, "b").Sum}, []int{3 * n, 2 * n})
		}
		command := l.add.To("a", add{N: 1, Pass: []string{"b>absent"}})
		same(t, "settled", brief(do(t, node, command, baton.ErrNotFound, settled)), "absent settled rejected v0 yes")
		same(t, "by hops", brief(do(t, node, command, baton.ErrNotFound, baton.Wait("handled(relay) > handled(relay) > committed"))),
			"absent committed rejected v0 yes pending[committed]")
		r := do(t, node, l.add.To("a", add{Pass: []string{"absent"}}), baton.ErrNotFound, baton.Wait("handled(relay)"))
		if !strings.Contains(r.Error.Message, `bump to counter "absent"`) || r.Committed != baton.CommittedYes {
			t.Fatalf("at the saga's hop: %+v, %v", r, r.Error)
		}
	})
}

// F6, F11: with every signal lost, waits still end, truthfully. Those of callers who hang up go away,
// and their chains can be asked for.
func TestLostSignals(t *testing.T) {
	onBothStores(t, func(t *testing.T, config baton.Config) {
		l := newLab()
		baton.LoseSignals(&config, func(*baton.Result) bool { return true })
		node := open(t, l.app, config)
		do(t, node, l.add.To("b", add{}), nil, committed)
		command := l.add.To("a", add{N: 1, Pass: []string{"b"}})
		for _, err := range node.Stream(t.Context(), command, baton.Wait("committed > settled"), baton.RequestID("hung up")) {
			must(t, err)
			break
		}
		byHops := later(t, node, command, baton.Wait("handled(relay) > handled(totals)"))
		do(t, node, command, nil, settled)
		must(t, receive(t, byHops).Err())
		_, err := node.Follow(t.Context(), l.counters.Ref("a"), "hung up", settled)
		must(t, err)
		same(t, "b's total, and waits", []int{l.total(t, node, "b").Sum, status(t, node).Waits}, []int{3, 0})

		_, err = node.Follow(t.Context(), l.counters.Ref("a"), "never sent")
		is(t, err, baton.ErrNoSuchRequest)
	})
}
