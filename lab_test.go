package baton_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/internal/pgtest"
	_ "github.com/baton-go/baton/store/postgres"
)

// patience is how long a test waits for what must happen. Only a failing test takes that long.
const patience = time.Minute

// A lab is a service of counters whose every part a test can hold up or break.
type lab struct {
	app      *baton.App
	counters *baton.Aggregate[counter]
	totals   *baton.View[total]
	add      *baton.CommandType[add]
	create   *baton.CommandType[add]
	bump     *baton.CommandType[add] // only for a counter that exists

	decide, fold, project, derive hook
	decided                       atomic.Int64
}

type counter struct {
	Sum   int
	Owner string
}

type add struct {
	N    int
	Do   string   `json:",omitempty"` // what decide does instead
	Pass []string `json:",omitempty"` // counters that the saga bumps by N in turn
}

type added struct {
	N     int
	Owner string   `json:",omitempty"`
	Pass  []string `json:",omitempty"`
}

type total struct {
	Sum, Events int
	Owner       string
}

// A hook is a function that a test can swap while the node runs. It gets the counter's id and N.
type hook struct {
	f atomic.Pointer[func(id string, n int) error]
}

func (h *hook) set(f func(id string, n int) error) { h.f.Store(&f) }

func (h *hook) call(id string, n int) error {
	if f := h.f.Load(); f != nil && *f != nil {
		return (*f)(id, n)
	}
	return nil
}

// hold blocks the hook for one counter until release. Entered gets each call that it blocks.
func (h *hook) hold(t *testing.T, held string) (entered <-chan int, release func()) {
	calls, open := make(chan int, 1000), make(chan struct{})
	h.set(func(id string, n int) error {
		if id == held {
			calls <- n
			<-open
		}
		return nil
	})
	release = sync.OnceFunc(func() { close(open) })
	context.AfterFunc(t.Context(), release)
	return calls, release
}

var errRefused = baton.Reject("counter.refused", "it would rather not")

func ownerOnly(p baton.Principal, c counter) bool { return c.Owner == p.Subject }

func newLab(sagaOptions ...baton.Option) *lab {
	l := &lab{app: baton.NewApp("lab")}
	l.counters = baton.NewAggregate[counter](l.app, "counter", baton.Expose(ownerOnly))
	baton.DefineEvent(l.counters, "added", func(c *counter, e added) {
		if c.Sum += e.N; c.Owner == "" {
			c.Owner = e.Owner
		}
	})
	l.add = baton.DefineCommand(l.counters, "add", l.decideAdd, baton.MayCreate())
	l.create = baton.DefineCommand(l.counters, "create", l.decideAdd, baton.Creates(), baton.Expose(baton.Anyone[counter]))
	l.bump = baton.DefineCommand(l.counters, "bump", l.decideAdd, baton.Expose(ownerOnly))

	quick := baton.Retry(3, time.Millisecond, 4*time.Millisecond)
	l.totals = baton.NewView[total](l.counters, "totals", quick,
		baton.Expose(func(p baton.Principal, t total) bool { return t.Owner == p.Subject }),
		baton.Index("by-owner", func(t total) (string, string) { return t.Owner, baton.SortInt(int64(t.Sum)) }))
	baton.On(l.totals, func(d *baton.Doc[total], e added) error {
		if d.Value.Sum, d.Value.Events = d.Value.Sum+e.N, d.Value.Events+1; d.Value.Owner == "" {
			d.Value.Owner = e.Owner
		}
		return l.fold.call(d.Ref.ID, e.N)
	})
	baton.On(baton.NewProjection(l.app, "report", quick), func(m *baton.Meta, e added) error { return l.project.call(m.Ref.ID, e.N) })

	relay := baton.NewSaga(l.app, "relay", append([]baton.Option{quick, baton.IgnoreRejections()}, sagaOptions...)...)
	baton.On(relay, func(s *baton.Step, e added) error {
		for _, target := range e.Pass {
			next, rest, _ := strings.Cut(target, ">")
			s.Send(l.bump.To(next, add{N: e.N, Pass: strings.Fields(rest)}))
		}
		return l.derive.call(s.Ref.ID, e.N)
	})
	return l
}

func (l *lab) decideAdd(d *baton.Decision, c counter, a add) error {
	l.decided.Add(1)
	if err := l.decide.call(d.Ref.ID, a.N); err != nil {
		return err
	}
	d.Result("sum", c.Sum+a.N)
	switch a.Do {
	case "nothing":
		return nil
	case "refuse":
		d.Emit(added{N: a.N})
		return errRefused
	case "panic":
		panic("the secret is hunter2")
	case "stray":
		d.Emit(total{})
	}
	d.Emit(added{N: a.N, Owner: d.Principal.Subject, Pass: a.Pass})
	return nil
}

// open starts a node that the test's end stops.
func open(t *testing.T, app *baton.App, config baton.Config) *baton.Node {
	t.Helper()
	if config.Store == "" {
		config.Store = "memory://"
	}
	if config.Logger == nil {
		config.Logger = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelError}))
	}
	if config.Partitions == 0 {
		config.Partitions = 4
	}
	config.DefaultTimeout = patience
	node, err := baton.Open(t.Context(), app, config)
	must(t, err)
	t.Cleanup(func() { _ = node.Stop(context.Background()) })
	return node
}

// onBothStores runs a test on a folder and on PostgreSQL.
func onBothStores(t *testing.T, test func(t *testing.T, config baton.Config)) {
	t.Run("folder", func(t *testing.T) { test(t, baton.Config{Store: t.TempDir()}) })
	t.Run("postgres", func(t *testing.T) { test(t, baton.Config{Store: pgtest.URL(t)}) })
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

// do executes a command that must end in want, which may be nil.
func do(t *testing.T, s baton.Service, c baton.Command, want error, options ...baton.CallOption) baton.Result {
	t.Helper()
	r, err := s.Execute(t.Context(), c, options...)
	is(t, err, want)
	return r
}

// later executes a command in the background.
func later(t *testing.T, s baton.Service, c baton.Command, options ...baton.CallOption) <-chan baton.Result {
	results := make(chan baton.Result, 1)
	go func() {
		r, _ := s.Execute(t.Context(), c, options...)
		results <- r
	}()
	return results
}

func receive[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(patience):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}

// until polls for what no event announces.
func until(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for began := time.Now(); !happened(); time.Sleep(time.Millisecond) {
		if time.Since(began) > patience {
			t.Fatalf("%s never happened", what)
		}
	}
}

func catchUp(t *testing.T, node *baton.Node) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	must(t, node.CatchUp(ctx))
}

func status(t *testing.T, node *baton.Node) baton.NodeStatus {
	t.Helper()
	s, err := node.Status(t.Context())
	must(t, err)
	return s
}

// sum is a counter's state, or -1 if there is no such counter.
func (l *lab) sum(t *testing.T, s baton.Service, id string) int {
	t.Helper()
	item, err := l.counters.Get(t.Context(), s, id)
	if errors.Is(err, baton.ErrNotFound) {
		return -1
	}
	must(t, err)
	return item.Value.Sum
}

func (l *lab) total(t *testing.T, s baton.Service, id string) total {
	t.Helper()
	item, err := l.totals.Get(t.Context(), s, id)
	if !errors.Is(err, baton.ErrNotFound) {
		must(t, err)
	}
	return item.Value
}

// brief is the part of a result that most tests look at.
func brief(r baton.Result) string {
	text := fmt.Sprintf("%s %s %s v%d %s", r.Ref.ID, r.Hop, r.Status, r.Version, r.Committed)
	if r.Duplicate {
		text += " duplicate"
	}
	if len(r.Pending) > 0 {
		text += fmt.Sprint(" pending", r.Pending)
	}
	return text
}

var (
	committed = baton.Wait("committed")
	settled   = baton.Wait("settled")
	briefly   = baton.Timeout(150 * time.Millisecond)
)
