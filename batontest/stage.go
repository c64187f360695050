package batontest

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/internal/backstage"
	"github.com/baton-go/baton/internal/codec"
	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/store"
)

// Stored is an event as some build stored it. Give one in place of a typed event to test an
// upcaster or a former name.
type Stored struct {
	Name     string
	Revision int // 1 if zero
	JSON     string
}

// A stage is a node that runs no subscription and no timer, on which a test writes history.
type stage struct {
	*backstage.Stage
	t         testing.TB
	node      *baton.Node
	app       baton.Description
	principal baton.Principal
	given     []any // not yet committed, because only When says whose they are
}

func openStage(t testing.TB, app *baton.App) *stage {
	t.Helper()
	open := backstage.Open.(backstage.Opener[baton.App, baton.Config, baton.Node])
	node, inside, err := open(t.Context(), app, inMemory(t, func() time.Time { return Epoch }))
	check(t, err)
	stopAtEnd(t, node)
	return &stage{Stage: inside, t: t, node: node, app: app.Describe()}
}

// flush commits the given events, one by one.
func (s *stage) flush(ref baton.Ref) {
	s.t.Helper()
	for _, event := range s.given {
		s.commit(ref, event)
	}
	s.given = nil
}

// commit stores events as one command's outcome.
func (s *stage) commit(ref baton.Ref, events ...any) *store.Entry {
	s.t.Helper()
	ref.Context, ref.Tenant = s.app.Context, s.principal.Tenant
	if err := core.CheckID("id of the aggregate that has the events", ref.ID); err != nil {
		s.t.Fatal(err.Message)
	}
	id, replied := core.NewID(), make(chan core.Result, 1)
	refusal := s.Send(&core.Command{
		ID: id, RequestID: id.String(), Ref: ref, Stream: core.StreamOf(ref), Name: "given", Principal: s.principal,
		Decider: history(s.encode(ref.Aggregate, events)), Reply: core.ReplyFunc(func(r core.Result) { replied <- r }),
	})
	if refusal == nil {
		refusal = (<-replied).Error
	}
	if refusal != nil {
		s.t.Fatalf("%s cannot take the events: %s", ref, core.Describe(refusal))
	}
	return s.entry(ref, id.String())
}

func (s *stage) entry(ref baton.Ref, requestID string) *store.Entry {
	s.t.Helper()
	entry, err := s.Store.FindRequest(s.t.Context(), core.StreamOf(ref), requestID)
	check(s.t, err)
	return entry
}

func (s *stage) encode(aggregate string, events []any) (stored []store.Event) {
	s.t.Helper()
	i := slices.IndexFunc(s.app.Aggregates, func(a baton.AggregateInfo) bool { return a.Name == aggregate })
	if i < 0 {
		s.t.Fatalf("%s has no aggregate named %q", s.app.Context, aggregate)
	}
	for _, event := range events {
		e, err := encodeEvent(s.app.Aggregates[i], event)
		check(s.t, err)
		stored = append(stored, e)
	}
	return stored
}

func encodeEvent(a baton.AggregateInfo, event any) (store.Event, error) {
	if old, ok := event.(Stored); ok {
		return store.Event{Name: old.Name, Revision: uint32(max(old.Revision, 1)), Data: []byte(old.JSON)}, nil
	}
	goType := reflect.TypeOf(event)
	for _, e := range a.Events {
		if goType == e.Type || goType == reflect.PointerTo(e.Type) {
			data, err := codec.Marshal(event)
			return store.Event{Name: e.Name, Revision: uint32(e.Revision), Data: data}, err
		}
	}
	return store.Event{}, fmt.Errorf("%T is not an event of %s", event, a.Name)
}

// history is a command that emits its events, whatever the state.
type history []store.Event

func (history) Presence() core.Presence                               { return core.MayBeNew }
func (history) Fingerprint() [16]byte                                 { return [16]byte{} }
func (history) Matches(*store.Entry) bool                             { return false }
func (history) Permits(core.Principal, core.State, *store.Entry) bool { return false }

func (h history) Decide(_ *core.Command, _ core.State, entry *store.Entry) ([]store.Record, error) {
	entry.Events = h
	return nil, nil
}

func showEvents(t testing.TB, events []store.Event) string {
	t.Helper()
	var text strings.Builder
	for _, e := range events {
		text.WriteString(e.Name + " " + show(t, codec.Raw(e.Data)))
	}
	return text.String()
}

func (s *stage) showCommands(commands ...baton.Command) string {
	s.t.Helper()
	var text strings.Builder
	for _, c := range commands {
		check(s.t, c.Err())
		if c.Context != "" && c.Context != s.app.Context {
			c.Aggregate = c.Context + "." + c.Aggregate
		}
		if len(c.Body) == 0 {
			c.Body = []byte("{}")
		}
		fmt.Fprintf(&text, "%s to %s/%s %s", c.Name, c.Aggregate, c.ID, show(s.t, codec.Raw(c.Body)))
	}
	return text.String()
}

// explain is an error's text, with the cause that callers are not shown.
func explain(err error) string {
	if e, ok := errors.AsType[*baton.Error](err); ok {
		return core.Describe(e)
	}
	return err.Error()
}
