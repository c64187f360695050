package baton

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/baton-go/baton/internal/codec"
)

// A Query is a read, for [Service.Read]. The methods of [Aggregate] and [View] make typed ones.
type Query struct {
	Kind QueryKind `json:"kind"`
	Name string    `json:"name"`         // of the aggregate or the view
	ID   string    `json:"id,omitempty"` // empty for a list

	// Version and At, if set, ask for a past state.
	Version uint64    `json:"version,omitzero"`
	At      time.Time `json:"at,omitzero"`
	// From is the first version of the events to read.
	From uint64 `json:"from,omitzero"`

	Selection `json:"selection,omitzero"`
}

// A QueryKind is what a [Query] reads.
type QueryKind string

// The kinds of query.
const (
	QueryState     QueryKind = "state"
	QueryStates    QueryKind = "states"
	QueryEvents    QueryKind = "events"
	QueryDocument  QueryKind = "document"
	QueryDocuments QueryKind = "documents"
)

// MaxPage is the most items in a page.
const MaxPage = 1000

// A Selection is one page of a list, in the byte order of the ids or else of an index.
type Selection struct {
	// Index names one of a view's. Key keeps only the documents with that key; empty keeps all.
	Index      string `json:"index,omitempty"`
	Key        string `json:"key,omitempty"`
	Descending bool   `json:"descending,omitzero"`
	// After is the Next of the page before.
	After string `json:"after,omitempty"`
	// Limit is 100 if zero, and is cut to [MaxPage].
	Limit int `json:"limit,omitzero"`
}

// A Page answers a [Query].
type Page struct {
	Items  []Item[json.RawMessage] `json:"items,omitempty"`
	Events []Event                 `json:"events,omitempty"`
	// Next is the After of the next page or, for events, its From in decimal. It is empty at the end.
	// A page may be short, even empty, and still have one.
	Next string `json:"next,omitempty"`
}

// An Item is an aggregate's state or a view's document, with the version that it has reached.
type Item[V any] struct {
	ID      string `json:"id"`
	Version uint64 `json:"version"`
	Value   V      `json:"value"`
}

// An Event is a stored event, under its current name and at its current revision.
type Event struct {
	Version   uint64          `json:"version"` // the events of one commit share it
	Name      string          `json:"name"`
	Data      json.RawMessage `json:"data"`
	Time      time.Time       `json:"time"`
	RequestID string          `json:"requestId"`
}

// Get returns an aggregate's state, with every commit that was acknowledged before the call.
func (a *Aggregate[S]) Get(ctx context.Context, from Service, id string) (Item[S], error) {
	return readOne[S](ctx, from, Query{Kind: QueryState, Name: a.name, ID: id})
}

// GetVersion returns an aggregate's state as it was at a version.
func (a *Aggregate[S]) GetVersion(ctx context.Context, from Service, id string, version uint64) (Item[S], error) {
	if version == 0 {
		return Item[S]{}, ErrNotFound.Withf("versions begin at 1")
	}
	return readOne[S](ctx, from, Query{Kind: QueryState, Name: a.name, ID: id, Version: version})
}

// GetAt returns an aggregate's state as it was at a time.
func (a *Aggregate[S]) GetAt(ctx context.Context, from Service, id string, at time.Time) (Item[S], error) {
	if at.IsZero() {
		return Item[S]{}, ErrNotFound.Withf("nothing existed at the zero time")
	}
	return readOne[S](ctx, from, Query{Kind: QueryState, Name: a.name, ID: id, At: at})
}

// List returns a page of states, and the After of the next page. It reads the snapshots, which
// have a commit once a "snapshot" wait for it has ended.
func (a *Aggregate[S]) List(ctx context.Context, from Service, s Selection) (items []Item[S], next string, err error) {
	return readPage[S](ctx, from, Query{Kind: QueryStates, Name: a.name, Selection: s})
}

// Events returns a page of an aggregate's events, from a version on. It never splits a commit.
func (a *Aggregate[S]) Events(ctx context.Context, from Service, id string, version uint64) ([]Event, error) {
	page, err := from.Read(ctx, Query{Kind: QueryEvents, Name: a.name, ID: id, From: version, Limit: MaxPage})
	return page.Events, err
}

// Get returns an aggregate's document. It has a commit once a wait for the view has ended.
func (v *View[V]) Get(ctx context.Context, from Service, id string) (Item[V], error) {
	return readOne[V](ctx, from, Query{Kind: QueryDocument, Name: v.name, ID: id})
}

// List returns a page of documents, and the After of the next page.
func (v *View[V]) List(ctx context.Context, from Service, s Selection) (items []Item[V], next string, err error) {
	return readPage[V](ctx, from, Query{Kind: QueryDocuments, Name: v.name, Selection: s})
}

func readOne[V any](ctx context.Context, from Service, q Query) (Item[V], error) {
	items, _, err := readPage[V](ctx, from, q)
	if len(items) == 0 {
		return Item[V]{}, err
	}
	return items[0], err
}

func readPage[V any](ctx context.Context, from Service, q Query) ([]Item[V], string, error) {
	page, err := from.Read(ctx, q)
	if err != nil {
		return nil, "", err
	}
	items := make([]Item[V], len(page.Items))
	for i, item := range page.Items {
		items[i].ID, items[i].Version = item.ID, item.Version
		if err := codec.Unmarshal(item.Value, &items[i].Value); err != nil {
			return nil, "", fmt.Errorf("baton: decoding %s %q: %w", q.Name, item.ID, err)
		}
	}
	return items, page.Next, nil
}
