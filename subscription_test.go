package baton_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/store"
)

// A journal notes, for each counter, the N of every call that succeeded.
type journal struct {
	mu    sync.Mutex
	calls map[string][]int
}

func (j *journal) note(id string, n int) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.calls == nil {
		j.calls = map[string][]int{}
	}
	j.calls[id] = append(j.calls[id], n)
	return nil
}

func (j *journal) of(id string) []int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.calls[id]
}

func parked(t *testing.T, node *baton.Node) []baton.Parked {
	t.Helper()
	rows, err := node.Parked(t.Context())
	must(t, err)
	return rows
}

// A clock is the time of day, as far ahead as a test has put it.
type clock struct{ ahead atomic.Int64 }

func (c *clock) now() time.Time          { return time.Now().Add(time.Duration(c.ahead.Load())) }
func (c *clock) advance(d time.Duration) { c.ahead.Add(int64(d)) }

// F13: a poison event is retried, then parked with its successors and its error, across a restart.
// Other aggregates go on. After a fix, an operator's retry applies them in order.
func TestPoisonEvent(t *testing.T) {
	onBothStores(t, func(t *testing.T, config baton.Config) {
		config.Partitions = 1
		l, j, attempts := newLab(), &journal{}, atomic.Int32{}
		l.project.set(func(id string, n int) error {
			if id == "a" && n == 2 {
				attempts.Add(1)
				return errors.New("the report is on fire")
			}
			return j.note(id, n)
		})
		l.fold.set(func(id string, n int) error {
			if id == "a" && n == 2 {
				panic("the view is on fire")
			}
			return nil
		})
		node := open(t, l.app, config)
		both := baton.Wait("handled(report, totals)")
		do(t, node, l.add.To("a", add{N: 1}), nil, committed)
		if r := do(t, node, l.add.To("a", add{N: 2}), baton.ErrParked, both); strings.Contains(r.Error.Message, "fire") || r.Committed != baton.CommittedYes {
			t.Fatalf("the caller was told %s: %v", brief(r), r.Error)
		}
		catchUp(t, node)
		must(t, node.Stop(t.Context()))

		node = open(t, l.app, config)
		do(t, node, l.add.To("a", add{N: 3}), baton.ErrParked, both, baton.RequestID("r"))
		do(t, node, l.add.To("b", add{N: 2}), nil, both)
		rows := parked(t, node)
		same(t, "parked, and attempts", []int{len(rows), int(attempts.Load())}, []int{2, 3})
		same(t, "what was handled", []any{j.of("a"), l.total(t, node, "a")}, []any{[]int{1}, total{Sum: 1, Events: 1}})

		l.project.set(j.note)
		l.fold.set(nil)
		for _, row := range rows {
			if row.Version != 2 || !strings.Contains(row.Error, "on fire") {
				t.Fatalf("parked: %+v", row)
			}
			must(t, node.Retry(t.Context(), row.Subscription, row.Ref))
		}
		catchUp(t, node)
		_, err := node.Follow(t.Context(), l.counters.Ref("a"), "r", settled)
		must(t, err)
		same(t, "after the retry", []any{j.of("a"), l.total(t, node, "a"), len(parked(t, node))}, []any{[]int{1, 2, 3}, total{Sum: 6, Events: 3}, 0})
		is(t, node.Retry(t.Context(), "report", l.counters.Ref("a")), baton.ErrNotFound)
	})
}

func TestSkipLeavesOutOneCommit(t *testing.T) {
	l, j := newLab(), &journal{}
	poison := func(next func(string, int) error) func(string, int) error {
		return func(id string, n int) error {
			if n == 2 {
				return baton.Permanent(errInjected)
			}
			return next(id, n)
		}
	}
	l.project.set(poison(j.note))
	l.fold.set(poison(func(string, int) error { return nil }))
	l.derive.set(poison(func(string, int) error { return nil }))
	node := open(t, l.app, baton.Config{})
	do(t, node, l.add.To("b", add{}), nil)
	for n := 1; n <= 3; n++ {
		do(t, node, l.add.To("a", add{N: n, Pass: []string{"b"}}), nil, committed, baton.RequestID(fmt.Sprint(n)))
	}
	catchUp(t, node)
	for _, row := range parked(t, node) {
		same(t, "a permanent error's next try", row.Next, time.Time{})
		is(t, node.Skip(t.Context(), row.Subscription, row.Ref, "3"), baton.ErrVersionMismatch)
		must(t, node.Skip(t.Context(), row.Subscription, row.Ref, row.RequestID))
	}
	catchUp(t, node)
	same(t, "handled", []any{j.of("a"), l.total(t, node, "a"), l.sum(t, node, "b")}, []any{[]int{1, 3}, total{Sum: 4, Events: 2}, 4})
	for id, want := range map[string]error{"2": baton.ErrSkipped, "3": nil} {
		_, err := node.Follow(t.Context(), l.counters.Ref("a"), id, settled)
		is(t, err, want)
	}
}

func TestParkedWorkIsTriedAgainByItself(t *testing.T) {
	l, c := newLab(), &clock{}
	l.project.set(func(string, int) error { return errInjected })
	node := open(t, l.app, baton.Config{Now: c.now})
	do(t, node, l.add.To("a", add{N: 1}), baton.ErrParked, settled)
	c.advance(3 * time.Minute)
	until(t, "a second parking", func() bool { return parked(t, node)[0].Retries == 1 })
	l.project.set(nil)
	c.advance(6 * time.Minute)
	until(t, "the resume", func() bool { return len(parked(t, node)) == 0 })
}

func TestAnOutageParksNothing(t *testing.T) {
	for name, c := range map[string]struct {
		err      error
		counters int
	}{"declared temporary": {baton.Temporary(errInjected), 1}, "many aggregates fail": {errInjected, 3}} {
		t.Run(name, func(t *testing.T) {
			l, calls, all := newLab(), make(chan string, 10_000), make(chan struct{})
			var mirror hook
			mirror.set(func(id string, _ int) error { <-all; calls <- id; return c.err })
			// The pauses give each aggregate's first failure time to be seen.
			baton.On(baton.NewProjection(l.app, "mirror", baton.Retry(3, 100*time.Millisecond, 100*time.Millisecond)),
				func(m *baton.Meta, e added) error { return mirror.call(m.Ref.ID, e.N) })
			node := open(t, l.app, baton.Config{Partitions: 1})
			for i := range c.counters {
				do(t, node, l.add.To(fmt.Sprint(i), add{N: 1}), nil, baton.Wait("handled(report)"))
			}
			close(all)
			for range 4 * c.counters {
				receive(t, calls)
			}
			same(t, "parked", len(parked(t, node)), 0)
			if s := status(t, node).Subscriptions[0]; s.Name != "mirror" || s.Trouble != errInjected.Error() || s.Lag == 0 {
				t.Fatalf("status: %+v", s)
			}
			mirror.set(nil)
			catchUp(t, node)
			same(t, "parked", len(parked(t, node)), 0)
		})
	}
}

// G4, G8: a slow aggregate delays no other and blocks no commit. Its entries, more than memory keeps
// for it, still come in order with none missing.
func TestASlowAggregateDelaysNoOther(t *testing.T) {
	l, j, gate := newLab(), &journal{}, make(chan struct{})
	l.project.set(func(id string, n int) error {
		if id == "slow" {
			<-gate
		}
		return j.note(id, n)
	})
	node := open(t, l.app, baton.Config{Partitions: 1})
	var want []int
	for n := range 60 {
		do(t, node, l.add.To("slow", add{N: n, Pass: []string{strings.Repeat("x", 100_000)}}), nil, committed)
		want = append(want, n)
	}
	do(t, node, l.add.To("quick", add{N: 1}), nil, settled)
	close(gate)
	catchUp(t, node)
	same(t, "order", j.of("slow"), want)
}

// G6, F15: a saga's stored step is what is sent after a crash, whatever the new build would derive.
// G2: a derived command's "not found" is recorded, so a rerun cannot make it succeed.
func TestAStoredStepIsNotDerivedAgain(t *testing.T) {
	l, d := newLab(), newDisk(t)
	node := open(t, l.app, baton.Config{Store: d.url})
	do(t, node, l.add.To("b", add{}), nil)
	entered, _ := l.decide.hold(t, "b")
	do(t, node, l.add.To("a", add{N: 1, Pass: []string{"late", "b"}}), nil, committed, baton.RequestID("r"))
	receive(t, entered)
	until(t, "the rejection", func() bool { return status(t, node).Entries == 3 })
	do(t, node, l.add.To("late", add{}), nil, committed)

	rebuilt := newLab()
	rebuilt.derive.set(func(id string, _ int) error {
		if id == "a" {
			t.Error("the handler ran again")
		}
		return nil
	})
	node = open(t, rebuilt.app, baton.Config{Store: d.crash(t).url})
	_, err := node.Follow(t.Context(), l.counters.Ref("a"), "r", settled)
	is(t, err, baton.ErrNotFound)
	same(t, "sums", []int{l.sum(t, node, "b"), l.sum(t, node, "late")}, []int{1, 0})
}

func TestRejectionPolicies(t *testing.T) {
	command := func(l *lab) baton.Command { return l.add.To("a", add{N: 5, Pass: []string{"absent", "a", ""}}) }
	t.Run("park", func(t *testing.T) {
		l := newLab(baton.ParkOnRejection())
		node := open(t, l.app, baton.Config{})
		do(t, node, command(l), baton.ErrParked, settled)
		if row := parked(t, node)[0]; !strings.Contains(row.Error, `bump to counter "absent" was rejected`) {
			t.Fatalf("parked: %+v", row)
		}
		same(t, "the sibling", l.sum(t, node, "a"), 10)
	})
	t.Run("compensate", func(t *testing.T) {
		var l *lab
		l = newLab(baton.OnRejected(func(s *baton.Step, r baton.Rejection) error {
			rejected, _ := l.bump.From(r.Command)
			s.Send(l.bump.To(s.Ref.ID, add{N: -rejected.N}))
			return nil
		}))
		node := open(t, l.app, baton.Config{})
		do(t, node, command(l), baton.ErrNotFound, settled, baton.RequestID("r"))
		same(t, "total once settled", l.total(t, node, "a"), total{Sum: 0, Events: 4})

		trace, err := node.Trace(t.Context(), l.counters.Ref("a"), "r")
		must(t, err)
		var shape []string
		for _, c := range trace.Handlings[3].Commands {
			shape = append(shape, fmt.Sprint(c.Status, c.Compensation, len(c.Handlings)))
		}
		same(t, "trace", shape, []string{"rejectedfalse 0", "succeededfalse 4", "rejectedfalse 0", "succeededtrue 4", "succeededtrue 4"})

		l.decide.set(func(_ string, n int) error {
			if n < 0 {
				return errRefused
			}
			return nil
		})
		do(t, node, command(l), baton.ErrParked, settled)
	})
}

// A derived command's failure is not its outcome: the wait goes on to the saga's retry.
func TestADerivedFailureIsRetried(t *testing.T) {
	l, failed := newLab(), atomic.Bool{}
	node := open(t, l.app, baton.Config{})
	do(t, node, l.add.To("b", add{}), nil)
	l.decide.set(func(id string, _ int) error {
		if id == "b" && !failed.Swap(true) {
			return errInjected
		}
		return nil
	})
	r := do(t, node, l.add.To("a", add{N: 1, Pass: []string{"b"}}), nil, baton.Wait("handled(relay) > committed"))
	same(t, "result", []any{brief(r), failed.Load()}, []any{"b committed succeeded v2 yes", true})
}

// F15, G11: a new reactor starts at the end of the log, once, for all partitions. It has a time
// limit, a key that a retry keeps, the state at its event, and a way to answer.
func TestReactor(t *testing.T) {
	config := baton.Config{Store: t.TempDir()}
	l := newLab()
	node := open(t, l.app, config)
	do(t, node, l.add.To("a", add{N: 1}), nil, baton.RequestID("old"))
	must(t, node.Stop(t.Context()))

	l, calls := newLab(), make(chan string, 10)
	mail := baton.NewReactor(l.app, "mail", baton.TimeLimit(200*time.Millisecond), baton.Retry(9, time.Millisecond, time.Millisecond))
	baton.On(mail, func(s *baton.Step, e added) error {
		if s.Ref.ID != "a" {
			return nil
		}
		state, err := l.counters.StateAt(&s.Meta)
		s.Send(l.add.To("sent", add{N: e.N}))
		if calls <- fmt.Sprint(state.Sum, " ", s.Key()); len(calls) == 1 {
			<-s.Context().Done()
			return s.Context().Err()
		}
		return err
	})
	node = open(t, l.app, config)
	do(t, node, l.add.To("a", add{N: 10}), nil, committed)
	do(t, node, l.add.To("a", add{N: 100}), nil, baton.Wait("handled(mail) > committed"))
	first, retry, next := <-calls, <-calls, <-calls
	if first != retry || !strings.HasPrefix(first, "11 ") || !strings.HasPrefix(next, "111 ") || first[3:] == next[4:] {
		t.Fatalf("calls: %q, %q, %q", first, retry, next)
	}
	_, err := node.Follow(t.Context(), l.counters.Ref("a"), "old", settled)
	must(t, err)
	same(t, "sent", l.sum(t, node, "sent"), 110)
}

// G7: a view's wait ends only once its document is durable.
func TestAViewSignalsAfterItsCommit(t *testing.T) {
	l, d := newLab(), newDisk(t)
	node := open(t, l.app, baton.Config{Store: d.url})
	entered, gate := make(chan struct{}, 100), make(chan struct{})
	d.intercept(func(batches []store.Batch, commit func() error) error {
		if !hasEntries(batches) {
			entered <- struct{}{}
			<-gate
		}
		return commit()
	})
	r, _ := node.Execute(t.Context(), l.add.To("a", add{N: 1}), baton.Wait("handled(totals)"), baton.Timeout(1200*time.Millisecond))
	receive(t, entered)
	close(gate)
	same(t, "result", brief(r), "a committed failed v1 yes pending[handled(totals)]")
}

// G8: sagas that fall far behind have outside commands refused, until they catch up.
func TestSagaLagRefusesCommands(t *testing.T) {
	l, turns := newLab(), make(chan struct{})
	l.derive.set(func(string, int) error { <-turns; return nil })
	node := open(t, l.app, baton.Config{Partitions: 1, MaxInFlight: 100_000})
	sent := 0
	until(t, "a refusal", func() bool {
		for range 500 {
			if _, err := node.Accept(t.Context(), l.add.To(fmt.Sprint(sent), add{})); err != nil {
				is(t, err, baton.ErrBusy)
				return strings.Contains(err.Error(), "sagas")
			}
			sent++
		}
		turns <- struct{}{}
		return false
	})
	close(turns)
	catchUp(t, node)
	same(t, "entries", status(t, node).Entries, uint64(sent))
	do(t, node, l.add.To("a", add{}), nil)
}
