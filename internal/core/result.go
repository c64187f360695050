package core

import (
	"fmt"
	"slices"
	"time"

	"github.com/baton-go/baton/internal/codec"
	"github.com/baton-go/baton/store"
)

// A Stage is how far a command has come.
type Stage string

// The stages, in order.
const (
	Accepted  Stage = "accepted"
	Committed Stage = "committed"
	Handled   Stage = "handled"
	Settled   Stage = "settled"
)

// A Hop is a point in a command's chain. Only a Handled one has a subscription.
type Hop struct {
	Stage        Stage  `json:"stage"`
	Context      string `json:"context"`
	Subscription string `json:"subscription,omitempty"`
}

// String gives the hop as a plan would, without its context.
func (h Hop) String() string {
	if h.Subscription == "" {
		return string(h.Stage)
	}
	return string(h.Stage) + "(" + h.Subscription + ")"
}

// A Status says how a hop ended.
type Status string

// The statuses.
const (
	Succeeded Status = "succeeded"
	Rejected  Status = "rejected"
	Failed    Status = "failed"
)

// A Commitment says whether the caller's own command committed.
type Commitment string

// The commitments.
const (
	Yes     Commitment = "yes"
	No      Commitment = "no"
	Unknown Commitment = "unknown"
)

// A Result reports one hop of one command. After a saga's hop, that is a derived command.
type Result struct {
	Status Status `json:"status"`
	Hop    Hop    `json:"hop"`

	Ref       Ref    `json:"ref"`
	Command   string `json:"command,omitempty"`
	CommandID ID     `json:"commandId,omitzero"`
	RequestID string `json:"requestId"`
	// CorrelationID is the CommandID of the command that began the chain.
	CorrelationID ID `json:"correlationId,omitzero"`

	// Version is the aggregate's version after the command, or the one that refused it.
	Version uint64 `json:"version"`
	// Committed is about the caller's own command, whichever command the result is about.
	Committed Commitment `json:"committed"`
	// Duplicate marks a replay of the outcome that the request id already had.
	Duplicate bool `json:"duplicate"`
	// Unchanged marks a command that succeeded without events.
	Unchanged bool `json:"unchanged,omitzero"`
	// Durable says that an accepted command is with a broker, and survives this node.
	Durable bool `json:"durable,omitzero"`
	// Results are the values that the command's decision put.
	Results Results `json:"results"`

	// Derived lists the commands that a saga sent, on its hop.
	Derived []ID `json:"derived,omitempty"`
	// ChainEnded says that a saga derived nothing, so that the Pending hops will never be reached.
	ChainEnded bool `json:"chainEnded,omitzero"`
	// Pending lists the plan's hops that were not reached, on a wait's last result.
	Pending []Hop `json:"pending"`
	// Unsettled lists the first hundred things that an unfinished settled hop still awaited.
	Unsettled []Unsettled `json:"unsettled,omitempty"`

	// Error is set unless the status is Succeeded.
	Error *Error    `json:"error,omitzero"`
	Time  time.Time `json:"time"`
}

// An Unsettled is a hop that one command of a chain has not reached.
type Unsettled struct {
	CommandID ID  `json:"commandId"`
	Ref       Ref `json:"ref,omitzero"` // known once the command has committed
	Hop       Hop `json:"hop"`
}

// Err is nil if the result leaves nothing of its plan to wait for, and otherwise says why.
func (r Result) Err() error {
	switch {
	case r.Error != nil:
		return r.Error
	case len(r.Pending) > 0 && !r.ChainEnded:
		return ErrPending
	}
	return nil
}

// Fail makes r a refusal or a failure.
func Fail(r *Result, err *Error) {
	r.Status, r.Error = err.Status(), err
}

// ResultOf is an entry's result at Committed.
func ResultOf(ref Ref, e *store.Entry) Result {
	r := Result{
		Status: Succeeded, Hop: Hop{Stage: Committed, Context: ref.Context},
		Ref: ref, Command: e.Command, CommandID: e.ID, RequestID: e.RequestID, CorrelationID: CorrelationOf(e),
		Version: e.Version, Committed: Yes, Unchanged: len(e.Events) == 0, Results: e.Results, Time: e.Time,
	}
	if e.Code != "" {
		r.Committed, r.Unchanged = No, false
		Fail(&r, &Error{Code: e.Code, Message: e.Message})
	}
	return r
}

// CorrelationOf is the ID of the command that began an entry's chain.
func CorrelationOf(e *store.Entry) ID {
	if e.Correlation == (ID{}) {
		return e.ID
	}
	return e.Correlation
}

// Results is a JSON object of named values.
type Results []byte

// Get decodes the value of a name into what target points to.
func (r Results) Get(name string, target any) error {
	var values map[string]codec.Raw
	object, _ := r.MarshalJSON()
	if err := codec.Unmarshal(object, &values); err != nil {
		return err
	}
	value, ok := values[name]
	if !ok {
		return fmt.Errorf("baton: there is no result named %q", name)
	}
	return codec.Unmarshal(value, target)
}

func (r Results) String() string {
	object, _ := r.MarshalJSON()
	return string(object)
}

// MarshalJSON implements [encoding/json.Marshaler].
func (r Results) MarshalJSON() ([]byte, error) {
	if len(r) == 0 {
		return []byte("{}"), nil
	}
	return r, nil
}

// UnmarshalJSON implements [encoding/json.Unmarshaler].
func (r *Results) UnmarshalJSON(object []byte) error {
	*r = nil
	if string(object) != "{}" && string(object) != "null" {
		*r = slices.Clone(object)
	}
	return nil
}
