package baton

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/baton-go/baton/internal/codec"
	"github.com/baton-go/baton/internal/schema"
	"github.com/baton-go/baton/internal/view"
	"github.com/baton-go/baton/internal/wait"
	"github.com/baton-go/baton/store"
)

// An Aggregate is a kind of thing whose state S is the sum of its events. Each one, named by its
// id, decides its commands one at a time.
type Aggregate[S any] struct {
	*aggregateType
	evolvers map[*eventType]func(*S, *store.Event) error
	policy   func(Principal, S) bool
}

type aggregateType struct {
	settings
	app       *App
	name      string
	stateType reflect.Type
	shape     uint32
	newState  func() aggregateState
	events    catalog[*eventType]
	emitted   map[reflect.Type]*eventType
	commands  catalog[*commandType]

	plans     sync.Map // of *wait.Plan, by text
	planCount atomic.Int32
}

// aggregateState is one aggregate's state, its type erased. It is also its snapshot's value.
type aggregateState interface {
	view.Value
	decode([]byte) error
	permits(Principal) bool
}

// NewAggregate adds an aggregate to an app. S starts as its zero value, and is stored as JSON in
// snapshots. Options: [Expose], [Version], [NoSnapshots].
func NewAggregate[S any](app *App, name string, options ...Option) *Aggregate[S] {
	a := &Aggregate[S]{
		aggregateType: &aggregateType{app: app, name: name, stateType: reflect.TypeFor[S](), emitted: map[reflect.Type]*eventType{}},
		evolvers:      map[*eventType]func(*S, *store.Event) error{},
	}
	a.newState = func() aggregateState { return &state[S]{of: a} }
	culprit := fmt.Sprintf("aggregate %q", name)
	app.check(culprit, a.apply(aggregateKind, options), app.aggregates.add(a.aggregateType, name))

	var err error
	a.policy, err = policyOf[S](&a.settings)
	if lossy := schema.CheckStorable(a.stateType); lossy != nil && !a.noSnapshots {
		err = errors.Join(err, fmt.Errorf("%w; change it, or use baton.NoSnapshots()", lossy))
	}
	if strings.EqualFold(name, "views") {
		err = errors.Join(err, errors.New("that name is taken by the URLs of views"))
	}
	app.check(culprit, err)
	a.shape = schema.Shape(a.stateType, a.version)
	return a
}

// NoSnapshots has an aggregate loaded from all of its events each time. It cannot be listed, and
// its default wait is "committed". If the option is later removed, each aggregate joins the list
// with its next event.
func NoSnapshots() Option {
	return option("NoSnapshots", func(s *settings) { s.noSnapshots = true }, aggregateKind)
}

// Name is the aggregate's stored name.
func (a *Aggregate[S]) Name() string { return a.name }

// Ref names the aggregate with an id, in the default tenant.
func (a *Aggregate[S]) Ref(id string) Ref {
	return Ref{Context: a.app.context, Aggregate: a.name, ID: id}
}

// plan compiles a plan for one of the aggregate's commands.
func (a *aggregateType) plan(text string) (*wait.Plan, *Error) {
	const mostCached = 256 // callers choose the text
	if cached, ok := a.plans.Load(text); ok {
		return cached.(*wait.Plan), nil
	}
	plan, err := a.app.directory.Compile(text, a.app.context, a.name)
	if err == nil && a.planCount.Load() < mostCached {
		a.planCount.Add(1)
		a.plans.Store(strings.Clone(text), plan)
	}
	return plan, err
}

// restore returns the state in a snapshot, or an error if this build must not trust it.
func (a *aggregateType) restore(d *view.Document) (aggregateState, error) {
	s := a.newState()
	switch {
	case d.Version == 0:
		return s, nil
	case d.Schema != a.shape:
		return nil, errors.New("the snapshot is of another version of the state")
	}
	return s, s.decode(d.Value)
}

type state[S any] struct {
	of    *Aggregate[S]
	value S
}

func (s *state[S]) Evolve(e *store.Entry) error {
	for i := range e.Events {
		t, err := s.of.findEvent(&e.Events[i])
		if err != nil {
			return err
		}
		if err := s.of.evolvers[t](&s.value, &e.Events[i]); err != nil {
			return err
		}
	}
	return nil
}

func (s *state[S]) Encode(store.Stream) (view.Document, error) {
	data, err := codec.Marshal(&s.value)
	return view.Document{Schema: s.of.shape, Value: data}, err
}

func (s *state[S]) decode(data []byte) error { return codec.UnmarshalWhole(data, &s.value) }

func (s *state[S]) permits(p Principal) bool { return s.of.policy != nil && s.of.policy(p, s.value) }
