package baton

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/baton-go/baton/internal/codec"
	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/timer"
	"github.com/baton-go/baton/store"
)

// maxEntryBytes bounds the events and results of one decision.
const maxEntryBytes = 16 << 20

// A Decision gathers what a command leads to. All of it commits together; a rejection keeps only
// the results. It must not be used after decide has returned.
type Decision struct {
	Ref       Ref
	Version   uint64    // of the state that is being decided on; zero if the aggregate is new
	Now       time.Time // the time that the entry is stored with
	Principal Principal
	RequestID string

	node      *Node
	aggregate *aggregateType
	entry     *store.Entry
	events    []store.Event
	results   []codec.Member
	first     [1]codec.Member // room for the usual single result
	timers    []store.Record
	err       error
}

var decisions = sync.Pool{New: func() any { return new(Decision) }}

func newDecision(n *Node, a *aggregateType, c *core.Command, entry *store.Entry) *Decision {
	d := decisions.Get().(*Decision)
	d.Ref, d.Version, d.Now, d.Principal, d.RequestID = c.Ref, entry.Version, entry.Time, c.Principal, c.RequestID
	d.node, d.aggregate, d.entry, d.results = n, a, entry, d.first[:0]
	return d
}

// Emit adds an event, whose type must have been given to [DefineEvent] for this aggregate.
func (d *Decision) Emit(event any) {
	goType := reflect.TypeOf(event)
	t := d.aggregate.emitted[goType]
	if t == nil && goType != nil && goType.Kind() == reflect.Pointer {
		t = d.aggregate.emitted[goType.Elem()]
	}
	if t == nil {
		d.fail(fmt.Errorf("%v is not an event of %s; give it to baton.DefineEvent", goType, d.aggregate.name))
		return
	}
	data, err := codec.MarshalDynamic(event)
	d.fail(err)
	d.events = append(d.events, store.Event{Name: t.name, Revision: uint32(t.version), Data: data})
}

// Result gives the caller a named value. It is stored, so a duplicate gets it too.
func (d *Decision) Result(name string, value any) {
	d.results = slices.DeleteFunc(d.results, func(m codec.Member) bool { return m.Name == name })
	d.results = append(d.results, codec.Member{Name: name, Value: value})
}

// Schedule has a command sent once, at a time or soon after, on behalf of this command's sender.
// It replaces the aggregate's timer under the same key, if there is one.
func (d *Decision) Schedule(key string, at time.Time, command Command) {
	stored, err := d.node.app.store(command)
	if bad := core.CheckID("id that a timer is for", command.ID); bad != nil && command.ID != "" {
		d.fail(errors.New(bad.Message))
	}
	if d.fail(err); !d.checkKey(key) {
		return
	}
	// The space keeps the id apart from those that a saga of the key's name derives.
	records, err := timer.Set(&timer.Timer{
		ID: core.DeriveID(d.entry.ID, "timer "+key, len(d.timers)), Stream: d.entry.Stream, Key: key, At: at.UTC(), Command: stored, Sender: d.Principal,
	}, d.node.store.Partitions())
	d.fail(err)
	d.timers = append(d.timers, records...)
}

// Cancel deletes the aggregate's timer under a key. If that has fired, or never was, nothing happens.
func (d *Decision) Cancel(key string) {
	if d.checkKey(key) {
		d.timers = append(d.timers, timer.Cancel(d.entry.Stream, key))
	}
}

func (d *Decision) checkKey(key string) bool {
	if err := core.CheckText("timer's key", key); err != nil {
		d.fail(errors.New(err.Message))
	}
	return d.err == nil
}

func (d *Decision) fail(err error) {
	if d.err == nil {
		d.err = err
	}
}

// finish fills in the entry, unless the decision was a refusal or went wrong.
func (d *Decision) finish(verdict error) ([]store.Record, error) {
	defer func() {
		*d = Decision{}
		decisions.Put(d)
	}()
	refusal, refused := errors.AsType[*Error](verdict)
	if refused {
		d.err = nil // it was about events and timers, which a refusal drops
	} else {
		d.fail(verdict)
		d.entry.Events = d.events
	}
	if len(d.results) > 0 && d.err == nil {
		d.entry.Results, d.err = codec.Object(d.results)
	}
	if size := d.entry.Size(); size > maxEntryBytes {
		d.fail(fmt.Errorf("its events and results take %d bytes; the limit is %d", size, maxEntryBytes))
	}
	if d.err != nil {
		return nil, core.Because(ErrFailed, d.err)
	}
	if refused {
		return nil, &Error{Code: storableText(refusal.Code), Message: storableText(refusal.Message), Retry: refusal.Retry || refusal.Code == ""}
	}
	return d.timers, nil
}
