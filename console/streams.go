package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/internal/codec"
	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/web"
)

// A quiet feed is written to this often, so that proxies keep it open.
const heartbeat = 15 * time.Second

// A feed writes server-sent events.
type feed struct{ w http.ResponseWriter }

func openFeed(w http.ResponseWriter) feed {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	return feed{w}
}

// emit writes an event, with an id if that is not empty.
func emit[T any](f feed, name, id string, value T) error {
	data, err := codec.Marshal(value)
	if err != nil {
		return err
	}
	if id != "" {
		id = "id: " + id + "\n"
	}
	web.LimitWrite(f.w)
	_, err = fmt.Fprintf(f.w, "event: %s\n%sdata: %s\n\n", name, id, data)
	return err
}

// tail streams the log: an "entry" event for each that the query selects, a "cursor" event at the
// start and as a heartbeat, and a "failure" event if the log cannot be read.
func (c *console) tail(w http.ResponseWriter, r *http.Request) error {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	only := refOf(r)
	if err := c.checkAggregate(only.Aggregate); err != nil {
		return err
	}
	cursor, err := c.node.Cursor(ctx, cmp.Or(r.Header.Get("Last-Event-ID"), r.URL.Query().Get("cursor")))
	if err != nil {
		return err
	}

	var failure error // set before entries is closed
	entries := make(chan baton.Entry, 256)
	go func(from string) {
		defer close(entries)
		for entry, err := range c.node.Tail(ctx, from) {
			if failure = err; err != nil {
				return
			}
			select {
			case entries <- entry:
			case <-ctx.Done():
				return
			}
		}
	}(cursor)

	f, beat := openFeed(w), time.NewTicker(heartbeat)
	defer beat.Stop()
	for err = emit(f, "cursor", cursor, cursor); err == nil; {
		if len(entries) == 0 && web.Flush(w) != nil {
			break
		}
		select {
		case <-beat.C:
			err = emit(f, "cursor", cursor, cursor)
		case entry, open := <-entries:
			if !open {
				if failure != nil {
					_ = emit(f, "failure", "", core.AsError(failure, baton.ErrFailed))
				}
				return nil
			}
			if cursor = entry.Cursor; selects(only, entry.Ref) {
				err = emit(f, "entry", cursor, entry)
			}
		}
	}
	return nil // the reader has gone
}

// checkAggregate refuses a filter that would never select anything.
func (c *console) checkAggregate(name string) error {
	var known []string
	for _, a := range c.node.App().Describe().Aggregates {
		if name == "" || strings.EqualFold(name, a.Name) {
			return nil
		}
		known = append(known, a.Name)
	}
	return baton.ErrNotFound.Withf("there is no aggregate type named %.80q; there is %s", name, strings.Join(known, ", "))
}

// selects reports whether ref has each part that a filter gives.
func selects(only, ref baton.Ref) bool {
	return (only.Aggregate == "" || strings.EqualFold(only.Aggregate, ref.Aggregate)) &&
		(only.Tenant == "" || only.Tenant == ref.Tenant) && (only.ID == "" || only.ID == ref.ID)
}

// A sending is the body of POST /api/send.
type sending struct {
	Command   baton.Command `json:"command"`
	Tenant    string        `json:"tenant"`
	RequestID string        `json:"requestId"`
	Wait      string        `json:"wait"`
	Timeout   string        `json:"timeout"`
}

// A hop is a result, and when the wait gave it. A commit's own time is its decision's, before the sync.
type hop struct {
	baton.Result
	Reported time.Time `json:"reported"`
}

// send streams a "result" event for each hop of a command, and then an "end" event.
func (c *console) send(w http.ResponseWriter, r *http.Request) error {
	s, err := decode[sending](w, r)
	if err != nil {
		return err
	}
	timeout, err := time.ParseDuration(cmp.Or(strings.TrimSpace(s.Timeout), "0"))
	if err != nil {
		return baton.ErrMalformedRequest.Withf("timeout must be a duration, such as 30s")
	}
	ctx, operator := r.Context(), c.operator(r)
	principal := baton.Principal{Subject: operator, Tenant: s.Tenant}
	caller := c.node.Outside(principal)
	if c.SendAnything {
		caller = c.node.As(principal)
	}
	f, logged := openFeed(w), false
	results := caller.Stream(ctx, s.Command, baton.Wait(s.Wait), baton.Timeout(timeout), baton.RequestID(s.RequestID), baton.TraceParent(r.Header.Get("traceparent")))
	for result := range results { //nolint:errcheck // the result carries its error
		if !logged {
			c.Logger.Info("an operator sent a command", "operator", operator, "ref", result.Ref, "command", result.Command, "requestId", result.RequestID)
			logged = true
		}
		if errors.Join(emit(f, "result", "", hop{result, time.Now().UTC()}), web.Flush(w)) != nil {
			return nil // the reader has gone; the command goes on
		}
	}
	_ = emit(f, "end", "", struct{}{})
	return nil
}
