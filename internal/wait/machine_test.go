package wait

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/baton-go/baton/internal/core"
)

func id(n int) core.ID { return core.ID{byte(n), byte(n >> 8), 1} }

func result(n int, stage core.Stage, subscription string, derived ...int) core.Result {
	r := core.Result{
		Status: core.Succeeded, Hop: core.Hop{Stage: stage, Context: "bank", Subscription: subscription}, Committed: core.Yes,
		CommandID: id(n), RequestID: fmt.Sprint(n), Ref: core.Ref{Context: "bank", Aggregate: "account"},
	}
	if stage == core.Committed {
		r.Results = fmt.Appendf(nil, `{"n":%d}`, n)
	}
	for _, d := range derived {
		r.Derived = append(r.Derived, id(d))
	}
	return r
}

func committed(n int) core.Result { return result(n, core.Committed, "") }

func handled(n int, subscription string, derived ...int) core.Result {
	return result(n, core.Handled, subscription, derived...)
}

func refused(r core.Result, err *core.Error) core.Result {
	core.Fail(&r, err)
	r.Committed = core.No
	return r
}

type run struct {
	Machine
	emitted []core.Result
}

func start(t *testing.T, plan string, results ...core.Result) *run {
	r := &run{}
	accepted := result(0, core.Accepted, "")
	accepted.Committed = core.Unknown
	r.Start(compile(t, plan), &accepted, func(e core.Result) { r.emitted = append(r.emitted, e) })
	for _, result := range results {
		r.Offer(&result)
	}
	return r
}

func (r *run) String() string {
	var hops []string
	for _, e := range r.emitted {
		hops = append(hops, e.RequestID+":"+e.Hop.String())
	}
	if !r.Done() {
		return fmt.Sprint(hops, " waiting")
	}
	last := r.Last()
	return fmt.Sprintf("%v %s:%v %s committed=%s pending=%v", hops, last.RequestID, last.Hop, last.Status, last.Committed, last.Pending)
}

func TestMachineRules(t *testing.T) {
	const chain = "committed > handled(transfers) > committed > handled(statement)"
	frozen := &core.Error{Code: "account.frozen"}
	unchanged := committed(0)
	unchanged.Unchanged = true
	for _, c := range []struct {
		name, plan string
		results    []core.Result
		timeout    bool
		want       string
	}{
		{name: "W12 a rejection ends the wait at once", plan: chain, results: []core.Result{refused(committed(0), frozen)},
			want: "[] 0:committed rejected committed=no pending=[committed handled(transfers) committed handled(statement)]"},
		{name: "W13 so does a failure", plan: "snapshot", results: []core.Result{committed(0), refused(handled(0, Snapshot), core.ErrParked)},
			want: "[] 0:handled(snapshot) failed committed=yes pending=[handled(snapshot)]"},
		{name: "W14 no change reaches the later hops at once", plan: "committed > handled(statement, snapshot)", results: []core.Result{unchanged},
			want: "[0:committed 0:handled(statement)] 0:handled(snapshot) succeeded committed=yes pending=[]"},
		{name: "a saga that derives nothing ends the chain", plan: chain, results: []core.Result{committed(0), handled(0, "transfers")},
			want: "[0:committed] 0:handled(transfers) succeeded committed=yes pending=[committed handled(statement)]"},
		{name: "a derived rejection waits for its saga", plan: chain, results: []core.Result{refused(committed(1), frozen), committed(0), handled(0, "transfers", 1)},
			want: "[0:committed 0:handled(transfers)] 1:committed rejected committed=yes pending=[committed handled(statement)]"},
		{name: "W18 a timeout is at the last hop reached, though the plan left it out", plan: "accepted > snapshot", results: []core.Result{committed(0)}, timeout: true,
			want: "[0:accepted] 0:committed failed committed=yes pending=[handled(snapshot)]"},
		{name: "W20 a timeout before the outcome is at accepted", plan: "committed", timeout: true,
			want: "[] 0:accepted failed committed=unknown pending=[committed]"},
		{name: "W69 a half-reached fan-out does not count", plan: chain, results: []core.Result{committed(0), handled(0, "transfers", 1, 2), committed(2)}, timeout: true,
			want: "[0:committed 0:handled(transfers) 2:committed] 0:handled(transfers) failed committed=yes pending=[committed handled(statement)]"},
		{name: "W68 a fan-out is emitted in arrival order", plan: "handled(transfers) > committed", results: []core.Result{committed(3), committed(1), committed(2), committed(0), handled(0, "transfers", 1, 2, 3)},
			want: "[0:handled(transfers) 3:committed 1:committed] 2:committed succeeded committed=yes pending=[]"},
		{name: "only the unreached one of two subscriptions is pending", plan: "handled(statement, snapshot)", results: []core.Result{committed(0), handled(0, Snapshot)}, timeout: true,
			want: "[0:handled(snapshot)] 0:committed failed committed=yes pending=[handled(statement)]"},
		{name: "W58 a derived command shows accepted only if the plan has it", plan: "handled(transfers) > accepted > committed", results: []core.Result{committed(0), committed(1), handled(0, "transfers", 1)},
			want: "[0:handled(transfers) 1:accepted] 1:committed succeeded committed=yes pending=[]"},
	} {
		r := start(t, c.plan, c.results...)
		if c.timeout {
			r.Abort(core.ErrTimeout, time.Now())
		}
		if got := r.String(); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
	}
}

// withRepeats shuffles results, and repeats some.
func withRepeats(random *rand.Rand, results []core.Result) []core.Result {
	results = slices.Clone(results)
	for range len(results) / 2 {
		results = append(results, results[random.IntN(len(results))])
	}
	random.Shuffle(len(results), func(i, j int) { results[i], results[j] = results[j], results[i] })
	return results
}

// feed offers results, and fails unless the machine ends with exactly the last new one.
func feed(t *testing.T, seed uint64, r *run, results []core.Result) {
	t.Helper()
	missing := map[string]bool{}
	for _, result := range results {
		missing[result.RequestID+result.Hop.String()] = true
	}
	for _, result := range withRepeats(rand.New(rand.NewPCG(seed, 1)), results) {
		delete(missing, result.RequestID+result.Hop.String())
		if r.Offer(&result); r.Done() != (len(missing) == 0) {
			t.Fatalf("seed %d: done is %v with %v missing", seed, r.Done(), missing)
		}
	}
}

// W10, W67: in any order and with repeats, each hop of each command is emitted once, in the plan's
// order, with that command's results; and the wait ends with the last of them, never before.
func TestSignalsInAnyOrder(t *testing.T) {
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		results, generation, next := []core.Result{committed(0)}, []int{0}, 1
		for range 2 {
			var children []int
			for _, parent := range generation {
				var derived []int
				for range random.IntN(3) + max(1-len(children), 0) {
					derived, next = append(derived, next), next+1
				}
				results, children = append(results, handled(parent, "transfers", derived...)), append(children, derived...)
			}
			for _, child := range children {
				results = append(results, committed(child))
			}
			generation = children
		}
		for _, leaf := range generation {
			results = append(results, handled(leaf, "statement"))
		}

		r := start(t, "committed > handled(transfers) > committed > handled(transfers) > committed > handled(statement)")
		feed(t, seed, r, results)
		emitted := append(r.emitted, r.Last())
		if len(emitted) != len(results) {
			t.Fatalf("seed %d: emitted %d results of %d", seed, len(emitted), len(results))
		}
		for i, e := range emitted {
			if e.Hop != results[i].Hop || string(e.Results) != `{"n":`+e.RequestID+`}` {
				t.Fatalf("seed %d: result %d is %+v, want the hop %v", seed, i, e, results[i].Hop)
			}
		}
	}
}

func TestSettledAwaitsAWholeTreeThenReportsARejection(t *testing.T) {
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		var results []core.Result
		want := core.Succeeded
		for n, next := 0, 1; n < next; n++ {
			if n > 0 && random.IntN(8) == 0 {
				results, want = append(results, refused(committed(n), core.ErrNotFound)), core.Rejected
				continue
			}
			results = append(results, committed(n), handled(n, Snapshot), handled(n, "statement"))
			for _, saga := range []string{"transfers", "Fees.charge"} {
				var derived []int
				for ; next < 12 && random.IntN(5) < 2; next++ {
					derived = append(derived, next)
				}
				results = append(results, handled(n, saga, derived...))
			}
		}
		r := start(t, "settled")
		feed(t, seed, r, results)
		if last := r.Last(); last.Status != want || last.Hop.Stage != core.Settled || last.Committed != core.Yes || len(last.Pending) > 0 {
			t.Fatalf("seed %d: %v, want %s", seed, r, want)
		}
	}
}

func TestAnEndlessChainMeetsTheBound(t *testing.T) {
	r := start(t, "settled", committed(0))
	saga := handled(0, "transfers")
	for range MaxCommands {
		saga.Derived = append(saga.Derived, core.NewID())
	}
	r.Offer(&saga)
	if last := r.Last(); !r.Done() || !last.Error.Is(core.ErrChainTooLong) || len(last.Unsettled) != maxUnsettled {
		t.Fatalf("got %v with %d unsettled", r, len(last.Unsettled))
	}
}
