package ledger

import (
	"slices"
	"time"

	"github.com/baton-go/baton/internal/codec"
	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/store"
)

// A Step is what a saga or a reactor made of one entry. It is stored before any of its commands
// is sent, and recovery sends these, whatever the handler would say by then.
type Step struct {
	Time     time.Time `json:"time"`
	Commands []Command `json:"commands,omitempty"`
	// Rejections are in the order of their commands.
	Rejections []Rejection `json:"rejections,omitempty"`
	// Compensated says that the rejection policy has run, and made Compensations.
	Compensated   bool      `json:"compensated,omitzero"`
	Compensations []Command `json:"compensations,omitempty"`
}

// A Command is a stored command, to be sent under the tenant of whoever stored it.
type Command struct {
	Context   string    `json:"context,omitempty"` // if another service's
	Aggregate string    `json:"aggregate"`
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	Body      codec.Raw `json:"body"`
}

// A Rejection is the answer to one of a step's commands. Compensations are counted after them.
type Rejection struct {
	Index   int    `json:"index"`
	Code    string `json:"code"`
	Message string `json:"message"`
}

// StepKey is the key of an entry's Step.
func StepKey(subscription string, partition int, position uint64) string {
	return core.Place("s/"+subscription+"/", partition, position)
}

// At returns the step's command or, past those, its compensation.
func (s *Step) At(index int) *Command {
	if index < len(s.Commands) {
		return &s.Commands[index]
	}
	return &s.Compensations[index-len(s.Commands)]
}

// Awaited is how many of the step's commands a route goes on to. Only settled awaits compensations.
func (s *Step) Awaited(route core.Route) int {
	if _, more := route.Next(); s == nil || !more {
		return 0
	}
	if route == core.Everything {
		return len(s.Commands) + len(s.Compensations)
	}
	return len(s.Commands)
}

// RejectionOf returns the recorded rejection of a command, or nil.
func (s *Step) RejectionOf(index int) *core.Error {
	i, ok := slices.BinarySearchFunc(s.Rejections, index, func(r Rejection, index int) int { return r.Index - index })
	if !ok {
		return nil
	}
	return &core.Error{Code: s.Rejections[i].Code, Message: s.Rejections[i].Message}
}

// Ready makes a stored command one that can be sent. It is the same whenever id is.
func (c *Command) Ready(context string, id core.ID, sender core.Principal) *core.Command {
	ref := core.Ref{Context: context, Aggregate: c.Aggregate, Tenant: sender.Tenant, ID: c.ID}
	if c.Context != "" {
		ref.Context = c.Context
	}
	if ref.ID == "" {
		ref.ID = id.String()
	}
	requestID, _ := id.AppendText(append(make([]byte, 0, 48), core.DerivedPrefix...))
	return &core.Command{
		ID: id, RequestID: string(requestID), Ref: ref, Stream: core.StreamOf(ref), Name: c.Name, Body: c.Body,
		Source: core.Derived, Principal: sender,
	}
}

// Derive readies the step's command at an index, on behalf of whoever caused the entry.
func (s *Step) Derive(context, subscription string, e *store.Entry, index int) *core.Command {
	_, tenant, _ := e.Stream.Split()
	c := s.At(index).Ready(context, core.DeriveID(e.ID, subscription, index), core.Principal{Subject: e.Subject, Tenant: tenant, Roles: e.Roles})
	c.Correlation, c.Cause, c.Trace = core.CorrelationOf(e), subscription, e.Trace
	return c
}

// Report is a subscription's result for an entry, for a wait with the given route. Step may be
// nil. Setback is why the subscription did not finish with the entry, or nil if it did.
func Report(context, subscription string, e *store.Entry, route core.Route, step *Step, setback *core.Error) core.Result {
	r := core.HandledResult(context, subscription, e)
	if step != nil {
		count := max(len(step.Commands), step.Awaited(route))
		for i := range count {
			r.Derived = append(r.Derived, core.DeriveID(e.ID, subscription, i))
		}
		// A wait that goes on to the commands meets the rejection there.
		if _, more := route.Next(); len(step.Rejections) > 0 && route != core.Everything && (!more || setback != nil) {
			first := step.Rejections[0]
			c := step.At(first.Index)
			setback = step.RejectionOf(first.Index).Withf("%s to %s %q was rejected", c.Name, c.Aggregate, c.ID)
		}
	}
	if setback != nil {
		core.Fail(&r, setback)
	}
	return r
}
