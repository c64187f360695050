package baton

import (
	"cmp"
	"context"
	"time"

	"github.com/baton-go/baton/internal/chain"
	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/store"
)

// A trace stops at this many commands, and at this depth.
const maxTraced, maxTraceDepth = 10_000, 200

// A Trace is one command of a chain, and all that it has caused so far.
type Trace struct {
	Ref       Ref    `json:"ref"`
	Command   string `json:"command"`
	CommandID ID     `json:"commandId"`
	RequestID string `json:"requestId"`
	// Compensation marks a command that a saga sent because another was rejected.
	Compensation bool `json:"compensation,omitzero"`

	// Status is empty, and Time zero, while the command has no outcome.
	Status  Status    `json:"status,omitempty"`
	Error   *Error    `json:"error,omitzero"`
	Time    time.Time `json:"time,omitzero"`
	Version uint64    `json:"version"`
	Events  []Event   `json:"events,omitempty"`

	Handlings []Handling `json:"handlings,omitempty"`
}

// A Handling is what one subscription has made of a commit.
type Handling struct {
	Subscription string `json:"subscription"`
	Kind         string `json:"kind"`
	// State is "pending", "handled", "parked" or "skipped".
	State string `json:"state"`
	Error string `json:"error,omitempty"`
	// Time is when a saga stored its step, or when the aggregate was parked. Nothing else stores one.
	Time     time.Time `json:"time,omitzero"`
	Commands []Trace   `json:"commands,omitempty"`
	// Omitted counts the commands left out, past 10,000 in the trace or 200 deep.
	Omitted int `json:"omitted,omitzero"`
}

// Trace returns a request's chain, as the store has it now.
func (n *Node) Trace(ctx context.Context, ref Ref, requestID string) (Trace, error) {
	if err := cmp.Or(n.checkRef(&ref), core.CheckID("request id", requestID)); err != nil {
		return Trace{}, err
	}
	t := tracer{Node: n, room: maxTraced}
	trace, err := t.trace(ctx, chain.Link{Command: &core.Command{Ref: ref, Stream: core.StreamOf(ref), RequestID: requestID}}, 0)
	switch {
	case err != nil:
		return Trace{}, unavailable(err)
	case trace.Status == "":
		return Trace{}, ErrNoSuchRequest
	}
	return trace, nil
}

type tracer struct {
	*Node
	room int
}

func (t *tracer) trace(ctx context.Context, link chain.Link, depth int) (Trace, error) {
	trace := Trace{Ref: link.Ref, Command: link.Name, CommandID: link.ID, RequestID: link.RequestID}
	r, e, err := t.chains.Outcome(ctx, link)
	if r == nil {
		return trace, err
	}
	trace.Command, trace.CommandID, trace.Status, trace.Error, trace.Version = r.Command, r.CommandID, r.Status, r.Error, r.Version
	if e == nil {
		return trace, nil
	}
	if trace.Time, trace.Events = e.Time, t.app.eventsOf(e); len(e.Events) == 0 {
		return trace, nil
	}
	for _, name := range t.app.directory.Covering(link.Ref) {
		handling, err := t.handling(ctx, name, e, depth)
		if err != nil {
			return trace, err
		}
		trace.Handlings = append(trace.Handlings, handling)
	}
	return trace, nil
}

func (t *tracer) handling(ctx context.Context, subscription string, e *store.Entry, depth int) (Handling, error) {
	h, err := t.chains.Handling(ctx, subscription, e)
	handling := Handling{Subscription: subscription, Kind: string(h.Kind), State: string(h.State)}
	if h.Step != nil {
		handling.Time = h.Step.Time
	}
	if h.Parked != nil {
		handling.Error, handling.Time = h.Parked.Error, h.Parked.Since
	}
	all := h.Step.Awaited(core.Everything)
	count := min(all, t.room)
	if depth == maxTraceDepth {
		count = 0
	}
	t.room, handling.Omitted = t.room-count, all-count
	for i, link := range t.chains.Links(subscription, e, h, count) {
		child, err := t.trace(ctx, link, depth+1)
		if err != nil {
			return handling, err
		}
		child.Compensation = i >= len(h.Step.Commands)
		handling.Commands = append(handling.Commands, child)
	}
	return handling, err
}
