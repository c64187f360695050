package baton_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/store"
)

// G9, W42: a stop admits no more, and finishes what was admitted: accepted commands, waits, and
// executions that outlived theirs. It leaves no goroutine behind.
func TestStopLosesNothing(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	l, config := newLab(), baton.Config{Store: t.TempDir()}
	node := open(t, l.app, config)
	do(t, node, l.add.To("b", add{}), nil)
	entered, release := l.decide.hold(t, "a")
	outlived := later(t, node, l.add.To("a", add{N: 1}), baton.Timeout(time.Second))
	receive(t, entered)
	is(t, receive(t, outlived).Err(), baton.ErrTimeout)
	for range 100 {
		_, err := node.Accept(t.Context(), l.add.To("a", add{N: 1}))
		must(t, err)
	}
	waiting := later(t, node, l.add.To("a", add{N: 1, Pass: []string{"b"}}), settled)
	until(t, "the wait", func() bool { return status(t, node).Commands == 102 })

	stopped := make(chan error)
	go func() { stopped <- node.Stop(t.Context()) }()
	until(t, "the end of admission", func() bool {
		_, err := node.Execute(t.Context(), l.add.To("c", add{}), committed)
		return err != nil
	})
	is(t, node.Ready(), baton.ErrClosing)
	same(t, "a latecomer", do(t, node, l.add.To("a", add{N: 1}), baton.ErrClosing).Committed, baton.CommittedNo)
	release()
	must(t, receive(t, stopped))
	must(t, receive(t, waiting).Err())
	_, err := l.counters.Get(t.Context(), node, "a")
	is(t, err, baton.ErrClosing)

	node = open(t, l.app, config)
	same(t, "sums", []int{l.sum(t, node, "a"), l.sum(t, node, "b")}, []int{102, 1})
	must(t, node.Stop(t.Context()))
}

// G9: at its deadline a stop says what is left. W48: such an accepted command is lost.
func TestStopReportsWhatIsLeft(t *testing.T) {
	l, config := newLab(), baton.Config{Store: t.TempDir(), StopTimeout: 50 * time.Millisecond}
	node := open(t, l.app, config)
	entered, _ := l.decide.hold(t, "a")
	_, err := node.Accept(t.Context(), l.add.To("a", add{N: 1}))
	must(t, err)
	receive(t, entered)
	err = node.Stop(t.Context())
	if is(t, err, context.DeadlineExceeded); !strings.Contains(err.Error(), "1 commands were unfinished") {
		t.Fatal(err)
	}
	same(t, "sum", l.sum(t, open(t, l.app, config), "a"), -1)
}

func TestAFolderHasOneProcessAndOneService(t *testing.T) {
	config := baton.Config{Store: t.TempDir()}
	node := open(t, newLab().app, config)
	_, err := baton.Open(t.Context(), newLab().app, config)
	is(t, err, store.ErrLocked)
	must(t, node.Stop(t.Context()))
	if _, err = baton.Open(t.Context(), baton.NewApp("other"), config); err == nil || !strings.Contains(err.Error(), `belongs to the service "lab"`) {
		t.Fatal(err)
	}
	open(t, newLab().app, config)
}

func TestMistakesFailOpenAndNameTheCulprit(t *testing.T) {
	type (
		secretive struct{ hidden int } //nolint:unused // being unexported is its job
		item      struct {
			N int `validate:"gt=0"`
		}
		shallow  struct{ Items []item }
		misspelt struct {
			N int `validate:"positiv"`
		}
	)
	decide := func(*baton.Decision, counter, add) error { return nil }
	project := func(*baton.Meta, added) error { return nil }
	for want, define := range map[string]func(*lab){
		`aggregate "Counter": the name "Counter" is used twice`:   func(l *lab) { baton.NewAggregate[counter](l.app, "Counter") },
		`aggregate "a b": "a b" is not a name`:                    func(l *lab) { baton.NewAggregate[counter](l.app, "a b") },
		`aggregate "s": the field secretive.hidden is unexported`: func(l *lab) { baton.NewAggregate[secretive](l.app, "s") },
		`aggregate "s": the policy given to Expose must be`:       func(l *lab) { baton.NewAggregate[total](l.app, "s", baton.Expose(ownerOnly)) },
		`aggregate "s": Creates is for`:                           func(l *lab) { baton.NewAggregate[total](l.app, "s", baton.Creates()) },
		`event "again" of counter: its type`:                      func(l *lab) { baton.DefineEvent(l.counters, "again", func(*counter, added) {}) },
		`event "e" of counter: it is at revision 2, but has no`:   func(l *lab) { baton.DefineEvent(l.counters, "e", func(*counter, item) {}, baton.Revision(2)) },
		`command "c" of counter: its default wait`:                func(l *lab) { baton.DefineCommand(l.counters, "c", decide, baton.DefaultWait("handled(x)")) },
		`command "c" of counter: the name "add" is used twice`:    func(l *lab) { baton.DefineCommand(l.counters, "c", decide, baton.Formerly("add")) },
		`command "c" of counter: the items of shallow.Items`: func(l *lab) {
			baton.DefineCommand(l.counters, "c", func(*baton.Decision, counter, shallow) error { return nil })
		},
		`positiv`: func(l *lab) {
			baton.DefineCommand(l.counters, "c", func(*baton.Decision, counter, misspelt) error { return nil })
		},
		`not a pointer`: func(l *lab) {
			baton.DefineCommand(l.counters, "c", func(*baton.Decision, counter, *item) error { return nil })
		},
		`saga "s": say what a rejected command does`: func(l *lab) { baton.NewSaga(l.app, "s") },
		`projection "p": it has no handlers`:         func(l *lab) { baton.NewProjection(l.app, "p") },
		`projection "snapshot": that is the name of`: func(l *lab) { baton.On(baton.NewProjection(l.app, "snapshot"), project) },
		`projection "p": it handles baton_test.item`: func(l *lab) {
			baton.On(baton.NewProjection(l.app, "p"), func(*baton.Meta, item) error { return nil })
		},
	} {
		l := newLab()
		define(l)
		if _, err := baton.Open(t.Context(), l.app, baton.Config{Store: "memory://"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := baton.Open(t.Context(), newLab().app, baton.Config{Partitions: -1}); err == nil || strings.Count(err.Error(), "Config.") != 2 {
		t.Errorf("got %v, want Store and Partitions named", err)
	}
}
