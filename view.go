package baton

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/baton-go/baton/internal/codec"
	"github.com/baton-go/baton/internal/ledger"
	"github.com/baton-go/baton/internal/schema"
	"github.com/baton-go/baton/internal/subscription"
	"github.com/baton-go/baton/internal/view"
	"github.com/baton-go/baton/store"
)

// A View keeps a document V in the store for each aggregate of one type. Each event takes effect
// on it exactly once.
type View[V any] struct {
	*Subscription[*Doc[V]]
	keys []func(V) (key, sort string) // one for each index
	docs sync.Pool                    // of *Doc[V]
}

// A Doc is a view's document, for a handler to change. A handler does no I/O, and keeps nothing.
type Doc[V any] struct {
	Meta
	Value   V
	present bool
}

// Delete removes the document from the view. The next event that is handled starts a new one.
func (d *Doc[V]) Delete() { d.Value, d.present = *new(V), false }

// documentType is what reads need of a view.
type documentType struct {
	goType  reflect.Type
	permits func(p Principal, value []byte) (bool, error)
}

// NewView adds a view of an aggregate, built from the beginning of the log. A document appears
// with the first event that has a handler. Options: [Expose], [Index], [Version], [Retry].
func NewView[V, S any](a *Aggregate[S], name string, options ...Option) *View[V] {
	v := &View[V]{Subscription: newSubscription[*Doc[V]](a.app, name, ledger.View, settings{}, options)}
	policy, err := policyOf[V](&v.settings)
	v.only, v.document = a.aggregateType, &documentType{goType: reflect.TypeFor[V]()}
	a.app.check(v.culprit(), err, schema.CheckStorable(v.document.goType))
	v.document.permits = func(p Principal, data []byte) (bool, error) {
		var value V
		err := codec.Unmarshal(data, &value)
		return err == nil && policy(p, value), err
	}

	var names catalog[string]
	for _, i := range v.indexes {
		keys, ok := i.keys.(func(V) (string, string))
		if a.app.check(v.culprit(), names.add(i.name, i.name)); !ok {
			a.app.check(v.culprit(), fmt.Errorf("the function of index %q must take a %s", i.name, v.document.goType))
		}
		v.keys = append(v.keys, keys)
	}
	v.prelude = func(d *Doc[V]) { d.present = true }
	v.docs.New = func() any { return new(Doc[V]) }
	v.define = func(n *Node, d *subscription.Definition) {
		d.Indexes = slices.Sorted(slices.Values(names.all))
		d.View = func(_ store.Stream, stored *view.Document) (view.Value, error) {
			doc := &document[V]{of: v, node: n, present: len(stored.Value) > 0}
			if !doc.present {
				return doc, nil
			}
			return doc, codec.Unmarshal(stored.Value, &doc.value)
		}
	}
	return v
}

type index struct {
	name string
	keys any // a func(V) (key, sort string); only the view knows V
}

// Index lets a view's documents be listed by a key, such as a customer, in the byte order of a sort
// text, such as [SortTime] gives. A document with an empty key is left out. Each may be 500 bytes.
// After adding or changing an index, raise the view's [Version].
func Index[V any](name string, keys func(V) (key, sort string)) Option {
	return option("Index", func(s *settings) { s.indexes = append(s.indexes, index{name, keys}) }, ledger.View)
}

// SortInt returns a text that sorts as the number does.
func SortInt(n int64) string { return fmt.Sprintf("%016x", uint64(n)^1<<63) }

// SortTime returns a text that sorts as the time does.
func SortTime(t time.Time) string { return SortInt(t.UnixMicro()) }

type document[V any] struct {
	of      *View[V]
	node    *Node
	value   V
	present bool
}

func (d *document[V]) Evolve(e *store.Entry) error {
	doc := d.of.docs.Get().(*Doc[V])
	*doc = Doc[V]{Meta: d.node.meta(context.Background(), d.of.name, e), Value: d.value, present: d.present}
	err := d.of.handle(doc, &doc.Meta, e)
	d.value, d.present = doc.Value, doc.present
	d.of.docs.Put(doc)
	return err
}

func (d *document[V]) Encode(stream store.Stream) (stored view.Document, err error) {
	if !d.present {
		return stored, nil
	}
	for i, keys := range d.of.keys {
		key, sort := keys(d.value)
		if key == "" {
			continue
		}
		row, err := view.Row(d.of.indexes[i].name, stream, key, sort)
		if err != nil {
			return stored, Permanent(err)
		}
		stored.Rows = append(stored.Rows, row)
	}
	stored.Value, err = codec.Marshal(&d.value)
	return stored, err
}
