package baton

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/view"
	"github.com/baton-go/baton/internal/wait"
	"github.com/baton-go/baton/store"
)

const (
	defaultPage = 100
	// A page ends early once it has this many bytes, or has looked at this many documents.
	pageBytes, pageLooks = 4 << 20, 10_000
)

type rawItem = Item[json.RawMessage]

// Read answers a query, within the caller's tenant.
func (c Caller) Read(ctx context.Context, q Query) (Page, error) {
	page, err := c.read(ctx, &q)
	if err != nil {
		return Page{}, c.node.explain(err, "a read failed")
	}
	return page, nil
}

func (c Caller) read(ctx context.Context, q *Query) (_ Page, err error) {
	defer core.Recover(&err)
	if err := cmp.Or(checkQuery(q), checkPrincipal(c.principal)); err != nil {
		return Page{}, err
	}
	outside := c.source == core.Outside
	if q.Kind == QueryDocument || q.Kind == QueryDocuments {
		v := c.node.app.subscriptions.find(q.Name)
		switch {
		case v == nil || v.document == nil || outside && v.policy == nil:
			return Page{}, ErrNotFound.Withf("there is no view named %.80q", q.Name)
		case q.Kind == QueryDocument:
			return c.readDocument(ctx, v, q.ID)
		}
		return c.listDocuments(ctx, v, q.Selection)
	}
	a := c.node.app.aggregates.find(q.Name)
	switch {
	case a == nil || outside && a.policy == nil:
		return Page{}, ErrNotFound.Withf("there is no aggregate type named %.80q", q.Name)
	case q.Kind == QueryState:
		return c.readState(ctx, a, q)
	case q.Kind == QueryEvents:
		return c.readEvents(ctx, a, q)
	}
	return c.listStates(ctx, a, q.Selection)
}

func checkQuery(q *Query) *Error {
	switch {
	case q.Limit < 0:
		return ErrMalformedRequest.Withf("the limit cannot be negative")
	case q.Key != "" && q.Index == "":
		return ErrMalformedRequest.Withf("a key needs an index")
	case len(q.Key) > view.MaxIndexText:
		return ErrMalformedRequest.Withf("the key is %d bytes long; the limit is %d", len(q.Key), view.MaxIndexText)
	case q.Version != 0 && !q.At.IsZero():
		return ErrMalformedRequest.Withf("ask for a version or for a time, not both")
	}
	q.Limit = min(cmp.Or(q.Limit, defaultPage), MaxPage)
	switch q.Kind {
	case QueryState, QueryEvents, QueryDocument:
		return core.CheckID("id", q.ID)
	case QueryStates, QueryDocuments:
		return nil
	}
	return ErrMalformedRequest.Withf("%.80q is not a kind of query", q.Kind)
}

func (c Caller) stream(a *aggregateType, id string) store.Stream {
	return store.NewStream(a.name, c.principal.Tenant, id)
}

// current loads an aggregate that exists, if the caller may read it. Its present state also
// decides who may read its past.
func (c Caller) current(ctx context.Context, a *aggregateType, id string) (loaded, error) {
	l, err := c.node.load(ctx, a, c.stream(a, id), latest)
	switch {
	case err != nil:
		return l, err
	case l.version == 0:
		return l, ErrNotFound.Withf("there is no %s %q", a.name, id)
	case c.source == core.Outside && !l.state.permits(c.principal):
		return l, ErrForbidden
	}
	return l, nil
}

func (c Caller) readState(ctx context.Context, a *aggregateType, q *Query) (Page, error) {
	l, err := c.current(ctx, a, q.ID)
	if err != nil {
		return Page{}, err
	}
	if q.Version > l.version {
		return Page{}, ErrNotFound.Withf("%s %q is only at version %d", a.name, q.ID, l.version)
	}
	if until := (moment{version: cmp.Or(q.Version, l.version), time: q.At}); until.version < l.version || !q.At.IsZero() {
		if l, err = c.node.load(ctx, a, c.stream(a, q.ID), until); err != nil {
			return Page{}, err
		}
		if l.version == 0 {
			return Page{}, ErrNotFound.Withf("%s %q did not exist at that time", a.name, q.ID)
		}
	}
	document, err := l.state.Encode("")
	return Page{Items: []rawItem{{q.ID, l.version, document.Value}}}, err
}

func (c Caller) readEvents(ctx context.Context, a *aggregateType, q *Query) (page Page, err error) {
	l, err := c.current(ctx, a, q.ID)
	if err != nil {
		return Page{}, err
	}
	entries, err := c.node.store.ReadStream(ctx, c.stream(a, q.ID), min(max(q.From, 1)-1, l.version), q.Limit)
	if err != nil {
		return Page{}, unavailable(err)
	}
	for _, e := range entries {
		if e.Version > l.version || len(page.Events) > 0 && len(page.Events)+len(e.Events) > q.Limit {
			break
		}
		page.Events, page.Next = append(page.Events, c.node.app.eventsOf(e)...), ""
		if e.Version < l.version {
			page.Next = strconv.FormatUint(e.Version+1, 10)
		}
	}
	return page, nil
}

// eventsOf upcasts an entry's events. One that this build cannot read is given as it is stored.
func (app *App) eventsOf(e *store.Entry) []Event {
	events := make([]Event, len(e.Events))
	a := app.aggregates.byName[e.Stream.Aggregate()]
	for i, stored := range e.Events {
		events[i] = Event{Version: e.Version, Name: stored.Name, Data: stored.Data, Time: e.Time, RequestID: e.RequestID}
		if a == nil {
			continue
		}
		if t, err := a.findEvent(&stored); err == nil {
			if data, err := t.current(&stored); err == nil {
				events[i].Name, events[i].Data = t.name, data
			}
		}
	}
	return events
}

func (c Caller) listStates(ctx context.Context, a *aggregateType, s Selection) (Page, error) {
	switch {
	case a.noSnapshots:
		return Page{}, ErrMalformedRequest.Withf("%s has no snapshots, so it cannot be listed", a.name)
	case s.Index != "":
		return Page{}, ErrMalformedRequest.Withf("only views have indexes")
	}
	return c.list(ctx, wait.Snapshot, a, s, func(f *view.Found) (bool, error) {
		state, err := a.restore(&f.Document)
		if err != nil || f.Damaged {
			l, err := c.node.replay(ctx, a, f.Stream, view.Document{}, latest)
			if err != nil {
				return false, err
			}
			if f.Document, err = l.state.Encode(f.Stream); err != nil {
				return false, err
			}
			state, f.Version = l.state, l.version
		}
		return c.source != core.Outside || state.permits(c.principal), nil
	})
}

func (c Caller) readDocument(ctx context.Context, v *subscriptionType, id string) (Page, error) {
	f, err := c.node.views[v.name].Get(ctx, c.stream(v.only, id))
	if err != nil {
		return Page{}, unavailable(err)
	}
	switch visible, err := c.sees(v, &f); {
	case err != nil:
		return Page{}, err
	case len(f.Value) == 0:
		return Page{}, ErrNotFound.Withf("%s has no document %q", v.name, id)
	case !visible:
		return Page{}, ErrForbidden
	}
	return Page{Items: []rawItem{{id, f.Version, f.Value}}}, nil
}

func (c Caller) listDocuments(ctx context.Context, v *subscriptionType, s Selection) (Page, error) {
	if s.Index != "" {
		i := slices.IndexFunc(v.indexes, func(i index) bool { return strings.EqualFold(i.name, s.Index) })
		if i < 0 {
			return Page{}, ErrMalformedRequest.Withf("%s has no index named %.80q", v.name, s.Index)
		}
		s.Index = v.indexes[i].name
	}
	return c.list(ctx, v.name, v.only, s, func(f *view.Found) (bool, error) { return c.sees(v, f) })
}

func (c Caller) sees(v *subscriptionType, f *view.Found) (bool, error) {
	switch {
	case f.Damaged:
		return false, ErrFailed.Withf("a document of %s is damaged; rebuild the view", v.name)
	case len(f.Value) == 0 || c.source != core.Outside:
		return len(f.Value) > 0, nil
	}
	return v.document.permits(c.principal, f.Value)
}

// list fills a page with the documents that show lets through, and may correct.
func (c Caller) list(ctx context.Context, name string, a *aggregateType, s Selection, show func(*view.Found) (bool, error)) (Page, error) {
	after, err := c.node.cursors.Open(s.After)
	if err != nil {
		return Page{}, ErrMalformedRequest.Withf("after must be the next of an earlier page")
	}
	var page Page
	for looked, size := 0, 0; looked < pageLooks; looked += s.Limit + 1 {
		found, next, err := c.node.views[name].List(ctx, view.Selection{
			Aggregate: a.name, Tenant: c.principal.Tenant, Index: s.Index, Key: s.Key, Descending: s.Descending, After: after, Limit: s.Limit + 1,
		})
		if err != nil {
			return Page{}, unavailable(err)
		}
		for _, f := range found {
			if len(page.Items) == s.Limit || size >= pageBytes {
				page.Next = c.node.cursors.Close(after)
				return page, nil
			}
			visible, err := show(&f)
			if err != nil {
				return Page{}, err
			}
			if after = f.Cursor; visible {
				_, _, id := f.Stream.Split()
				page.Items, size = append(page.Items, rawItem{id, f.Version, f.Value}), size+len(f.Value)
			}
		}
		if after = next; next == "" {
			break
		}
	}
	page.Next = c.node.cursors.Close(after)
	return page, nil
}
