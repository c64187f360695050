package baton_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/baton-go/baton"
)

type (
	remind struct {
		Key, Target string
		In          time.Duration
		N           int
	}
	forget struct{ Key string }
)

type alarms struct {
	*lab
	clock
	remind *baton.CommandType[remind]
	forget *baton.CommandType[forget]
}

func newAlarms() *alarms {
	a := &alarms{lab: newLab()}
	a.remind = baton.DefineCommand(a.counters, "remind", func(d *baton.Decision, _ counter, r remind) error {
		d.Schedule(r.Key, d.Now.Add(r.In), a.add.To(r.Target, add{N: r.N}))
		if r.N < 0 {
			return errRefused
		}
		return nil
	}, baton.MayCreate())
	a.forget = baton.DefineCommand(a.counters, "forget", func(d *baton.Decision, c counter, f forget) error {
		d.Cancel(f.Key)
		d.Result("sum", c.Sum)
		return nil
	}, baton.MayCreate())
	return a
}

// G6, W41: a timer commits with its decision, and fires once, never early, across a restart.
// F16: cancelling one that has fired, is cancelled or never was changes nothing.
func TestTimers(t *testing.T) {
	onBothStores(t, func(t *testing.T, config baton.Config) {
		a := newAlarms()
		config.Now = a.now
		node := open(t, a.app, config)
		for _, r := range []remind{
			{"own", "a", time.Hour, 1}, {"other", "b", time.Hour, 10}, {"cancelled", "a", time.Hour, 100},
			{"replaced", "a", time.Hour, 1000}, {"replaced", "a", 3 * time.Hour, 2}, {"soon", "c", 30 * time.Millisecond, 1},
		} {
			do(t, node, a.remind.To("a", r), nil)
		}
		do(t, node, a.remind.To("a", remind{"refused", "a", 0, -1}), errRefused)
		do(t, node, a.forget.To("a", forget{"cancelled"}), nil)
		until(t, "the near timer", func() bool { return a.sum(t, node, "c") == 1 })
		sums := func(after time.Duration) []int {
			a.advance(after)
			catchUp(t, node)
			return []int{a.sum(t, node, "a"), a.sum(t, node, "b")}
		}
		same(t, "early", sums(50*time.Minute), []int{-1, -1})
		timers, err := node.Timers(t.Context(), 10)
		must(t, err)
		same(t, "pending", fmt.Sprint(len(timers), timers[2].Key), "3replaced")

		must(t, node.Stop(t.Context()))
		node = open(t, a.app, config)
		same(t, "due", sums(10*time.Minute), []int{1, 10})
		for _, key := range []string{"own", "cancelled", "never"} {
			do(t, node, a.forget.To("a", forget{key}), nil)
		}
		same(t, "later", sums(2*time.Hour), []int{3, 10})
	})
}

// F16: when a cancel races with the firing, the timer fires before the cancel or not at all.
func TestCancelRacesWithFiring(t *testing.T) {
	a := newAlarms()
	node := open(t, a.app, baton.Config{})
	seen := make([]int, 200)
	var all sync.WaitGroup
	for i := range seen {
		all.Go(func() {
			id := fmt.Sprint(i)
			_, err := node.Execute(t.Context(), a.remind.To(id, remind{"k", id, time.Duration(i) * 20 * time.Microsecond, 1}))
			r, cancelErr := node.Execute(t.Context(), a.forget.To(id, forget{"k"}))
			if err != nil || cancelErr != nil || r.Results.Get("sum", &seen[i]) != nil {
				t.Error(err, cancelErr)
			}
		})
	}
	all.Wait()
	catchUp(t, node)
	for i, atCancel := range seen {
		same(t, "the sum since the cancel", max(a.sum(t, node, fmt.Sprint(i)), 0), atCancel)
	}
}

// F19: a timer whose command fails is kept, reported, and fires once it can. G6: also after a crash.
func TestAFailingTimerIsKept(t *testing.T) {
	a, d := newAlarms(), newDisk(t)
	a.decide.set(func(string, int) error { return errInjected })
	node := open(t, a.app, baton.Config{Store: d.url})
	do(t, node, a.remind.To("a", remind{"own", "a", 0, 1}), nil)
	do(t, node, a.remind.To("a", remind{"other", "b", 0, 1}), nil)
	until(t, "both failures", func() bool {
		timers, err := node.Timers(t.Context(), 10)
		must(t, err)
		return len(timers) == 2 && timers[0].Error != "" && timers[1].Error != ""
	})
	mended := newAlarms()
	mended.advance(time.Hour)
	node = open(t, mended.app, baton.Config{Store: d.crash(t).url, Now: mended.now})
	catchUp(t, node)
	same(t, "sums", []int{a.sum(t, node, "a"), a.sum(t, node, "b")}, []int{1, 1})
}

func TestATimerIsNotTakenForASagasCommand(t *testing.T) {
	l := newLab()
	both := baton.DefineCommand(l.counters, "both", func(d *baton.Decision, _ counter, r remind) error {
		d.Schedule("relay", d.Now, l.bump.To(r.Target, add{N: 100}))
		d.Emit(added{N: 1, Pass: []string{r.Target}})
		return nil
	}, baton.MayCreate())
	node := open(t, l.app, baton.Config{})
	do(t, node, l.add.To("b", add{}), nil)
	do(t, node, both.To("a", remind{Target: "b"}), nil)
	catchUp(t, node)
	same(t, "sum", l.sum(t, node, "b"), 101)

	// An id that no store could hold must never reach one.
	do(t, node, both.To("a", remind{Target: strings.Repeat("x", 2500)}), baton.ErrFailed)
}
