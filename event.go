package baton

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/baton-go/baton/internal/codec"
	"github.com/baton-go/baton/internal/schema"
	"github.com/baton-go/baton/store"
)

type eventType struct {
	settings // its version is the revision
	name     string
	goType   reflect.Type
}

// DefineEvent adds an event to an aggregate. Evolve applies it to the state: it must give the
// same result every time, and do no I/O. It may be nil if the event changes nothing.
// Options: [Revision], [Upcast], [Formerly].
func DefineEvent[S, E any](a *Aggregate[S], name string, evolve func(*S, E), options ...Option) {
	t := &eventType{name: name, goType: reflect.TypeFor[E]()}
	culprit := fmt.Sprintf("event %q of %s", name, a.name)
	a.app.check(culprit, t.apply(eventKind, options), schema.CheckStorable(t.goType))
	a.app.check(culprit, a.events.add(t, append([]string{name}, t.formerly...)...), t.checkUpcasters())
	if other := a.emitted[t.goType]; other != nil {
		a.app.check(culprit, fmt.Errorf("its type %s is already the event %q", t.goType, other.name))
	}
	a.emitted[t.goType] = t
	a.evolvers[t] = func(s *S, stored *store.Event) error {
		event, err := decodeEvent[E](t, stored)
		if err == nil && evolve != nil {
			evolve(s, event)
		}
		return err
	}
}

// Revision numbers an event's form; the default is 1. Raise it when stored events would no longer
// decode into the type, or would mean something else, and give an [Upcast] from the one before.
func Revision(n int) Option {
	return option("Revision", func(s *settings) { s.version = n }, eventKind)
}

// Upcast turns an event stored at a revision into the next revision, whenever it is read.
// What is stored never changes.
func Upcast[From, To any](revision int, upcast func(From) To) Option {
	return option("Upcast", func(s *settings) {
		if s.upcasters == nil {
			s.upcasters = map[int]func([]byte) ([]byte, error){}
		}
		s.upcasters[revision] = func(data []byte) ([]byte, error) {
			var old From
			if err := codec.UnmarshalWhole(data, &old); err != nil {
				return nil, err
			}
			return codec.Marshal(upcast(old))
		}
	}, eventKind)
}

func (t *eventType) checkUpcasters() error {
	for revision := 1; revision < t.version; revision++ {
		if t.upcasters[revision] == nil {
			return fmt.Errorf("it is at revision %d, but has no baton.Upcast(%d, ...)", t.version, revision)
		}
	}
	if len(t.upcasters) > max(t.version-1, 0) {
		return fmt.Errorf("it has an upcaster that does not lead to its revision, %d; see baton.Revision", t.version)
	}
	return nil
}

// findEvent returns a stored event's type. Work on one that is unknown waits for a build that knows it.
func (a *aggregateType) findEvent(stored *store.Event) (*eventType, error) {
	t := a.events.byName[stored.Name]
	if t == nil || int(stored.Revision) > t.version {
		return nil, ErrOutdated.Withf("this build does not know revision %d of the event %q of %s", stored.Revision, stored.Name, a.name)
	}
	return t, nil
}

// current returns a stored event's data at the type's revision.
func (t *eventType) current(stored *store.Event) (data []byte, err error) {
	data = stored.Data
	for revision := max(int(stored.Revision), 1); revision < t.version && err == nil; revision++ {
		data, err = t.upcasters[revision](data)
	}
	return data, err
}

func decodeEvent[E any](t *eventType, stored *store.Event) (event E, err error) {
	data, err := t.current(stored)
	if err == nil {
		err = codec.UnmarshalWhole(data, &event)
	}
	if err == nil {
		return event, nil
	}
	path, problem := codec.Explain(err)
	if errors.Is(err, codec.ErrUnknownField) {
		return event, ErrOutdated.Withf("this build does not know the field %q of the event %q", path, t.name)
	}
	return event, fmt.Errorf("a stored %q event does not fit %s: %q %s", t.name, t.goType, path, problem)
}
