package console

import (
	"context"
	"encoding/json"
	"math"
	"net/http"
	"slices"

	"github.com/baton-go/baton"
)

// A list is a page of items, and what to ask for to get the next.
type list[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next,omitempty"`
}

func (c *console) parked(r *http.Request) (list[baton.Parked], error) {
	items, err := c.node.Parked(r.Context())
	return list[baton.Parked]{Items: items}, err
}

func (c *console) timers(r *http.Request) (page list[baton.Timer], err error) {
	most, err := limit(r, 100, baton.MaxPage)
	if err == nil {
		page.Items, err = c.node.Timers(r.Context(), most)
	}
	return page, err
}

func (c *console) trace(r *http.Request) (baton.Trace, error) {
	return c.node.Trace(r.Context(), refOf(r), r.URL.Query().Get("requestId"))
}

func (c *console) aggregates(r *http.Request) (none list[baton.Item[json.RawMessage]], err error) {
	most, err := limit(r, 50, baton.MaxPage)
	if err != nil {
		return none, err
	}
	ref := refOf(r)
	page, err := c.node.As(baton.Principal{Tenant: ref.Tenant}).Read(r.Context(), baton.Query{
		Kind: baton.QueryStates, Name: ref.Aggregate, After: r.URL.Query().Get("after"), Limit: most,
	})
	return list[baton.Item[json.RawMessage]]{page.Items, page.Next}, err
}

// A history is an aggregate as it is now, and some of its commits, the newest first.
type history struct {
	Version uint64          `json:"version"`
	State   json.RawMessage `json:"state"`
	Commits []commit        `json:"commits"`
}

type commit struct {
	Version uint64          `json:"version"`
	Events  []baton.Event   `json:"events"`
	State   json.RawMessage `json:"state,omitempty"`
}

// A past state is replayed from version 1. Above this, only a page's first commit has its state.
const maxReplayed = 2000

func (c *console) history(r *http.Request) (h history, err error) {
	most, err := limit(r, 20, 100)
	if err != nil {
		return h, err
	}
	newest, err := number(r, "version", math.MaxUint64)
	if err != nil {
		return h, err
	}
	ctx, ref := r.Context(), refOf(r)
	reader := aggregateReader{c.node.As(baton.Principal{Tenant: ref.Tenant}), ref}
	now, err := reader.state(ctx, 0)
	if err != nil {
		return h, err
	}
	h.Version, h.State, newest = now.Version, now.Value, min(newest, now.Version)
	if h.Commits, err = reader.commits(ctx, newest-min(newest, uint64(most))+1, newest); err != nil {
		return h, err
	}
	slices.Reverse(h.Commits)
	for i, commit := range h.Commits {
		then := now
		if commit.Version != now.Version {
			if i > 0 && commit.Version > maxReplayed {
				continue
			}
			if then, err = reader.state(ctx, commit.Version); err != nil {
				return h, err
			}
		}
		h.Commits[i].State = then.Value
	}
	return h, nil
}

type aggregateReader struct {
	caller baton.Caller
	ref    baton.Ref
}

// state reads the aggregate at a version; zero means the latest.
func (a aggregateReader) state(ctx context.Context, version uint64) (baton.Item[json.RawMessage], error) {
	page, err := a.caller.Read(ctx, baton.Query{Kind: baton.QueryState, Name: a.ref.Aggregate, ID: a.ref.ID, Version: version})
	if err != nil {
		return baton.Item[json.RawMessage]{}, err
	}
	return page.Items[0], nil
}

// commits reads the versions from first to last. A read of events never splits a commit.
func (a aggregateReader) commits(ctx context.Context, first, last uint64) (commits []commit, err error) {
	for from := first; from <= last; from = commits[len(commits)-1].Version + 1 {
		page, err := a.caller.Read(ctx, baton.Query{
			Kind: baton.QueryEvents, Name: a.ref.Aggregate, ID: a.ref.ID, From: from, Limit: int(last - from + 1),
		})
		if err != nil || len(page.Events) == 0 {
			return commits, err
		}
		for _, event := range page.Events {
			if len(commits) == 0 || commits[len(commits)-1].Version != event.Version {
				commits = append(commits, commit{Version: event.Version})
			}
			newest := &commits[len(commits)-1]
			newest.Events = append(newest.Events, event)
		}
	}
	return commits, nil
}
