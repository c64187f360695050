package baton

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/baton-go/baton/internal/codec"
	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/ledger"
	"github.com/baton-go/baton/internal/schema"
	"github.com/baton-go/baton/store"
)

// A Command is a request to one aggregate. [CommandType.To] makes one from a typed value.
type Command struct {
	Context   string `json:"context,omitempty"` // empty means the service that is called
	Aggregate string `json:"aggregate"`
	// ID may be empty for a creation, which then gets one made from the sender and the request id.
	ID   string          `json:"id,omitempty"`
	Name string          `json:"name"`
	Body json.RawMessage `json:"body,omitempty"` // empty means {}

	err *Error
}

// Err says why To could not encode the command's value, or is nil. Sending it gives this error.
func (c Command) Err() error {
	if c.err == nil {
		return nil
	}
	return c.err
}

// body is the command's JSON, however it was typed or saved.
func (c Command) body() []byte {
	if body := bytes.TrimSpace(bytes.TrimPrefix(c.Body, []byte("\uFEFF"))); len(body) > 0 {
		return body
	}
	return []byte("{}")
}

// store checks a command that is to be sent later, and returns it as it is kept.
func (app *App) store(c Command) (ledger.Command, error) {
	if err := app.checkSendable(c); err != nil {
		return ledger.Command{}, err
	}
	stored := ledger.Command{Context: c.Context, Aggregate: c.Aggregate, ID: c.ID, Name: c.Name, Body: c.body()}
	if c.Context == "" || c.Context == app.context {
		t, _ := app.findCommand(c.Aggregate, c.Name)
		stored.Context, stored.Aggregate, stored.Name = "", t.aggregate.name, t.name
	}
	return stored, nil
}

func commandOf(stored *ledger.Command) Command {
	return Command{Context: stored.Context, Aggregate: stored.Aggregate, ID: stored.ID, Name: stored.Name, Body: json.RawMessage(stored.Body)}
}

// A CommandType makes commands whose values are a C.
type CommandType[C any] struct {
	context, aggregate string
	names              []string // the current one first
}

// To returns a command for the aggregate with an id.
func (t *CommandType[C]) To(id string, value C) Command {
	c := Command{Context: t.context, Aggregate: t.aggregate, ID: id, Name: t.names[0]}
	var err error
	if c.Body, err = codec.MarshalInput(&value); err != nil {
		c.err = core.Because(ErrMalformedCommand.Withf("the %s command's value cannot be written as JSON: %v", c.Name, err), err)
	}
	return c
}

// From returns the value of a command, if it is of this type.
func (t *CommandType[C]) From(c Command) (value C, ok bool) {
	ok = (c.Context == "" || c.Context == t.context) && c.Aggregate == t.aggregate && slices.Contains(t.names, c.Name)
	return value, ok && codec.Unmarshal(c.body(), &value) == nil
}

type commandType struct {
	settings
	aggregate *aggregateType
	name      string
	goType    reflect.Type
	// bind decodes and validates a body, as [kernel.Model] describes. Stored says that a build of
	// this service has admitted it.
	bind func(n *Node, body []byte, stored bool) (core.Decider, *Error)
	// permits is the policy's answer for a new command or, given its entry, for an earlier one.
	permits func(p Principal, s core.State, earlier *store.Entry) bool
}

func (t *commandType) culprit() string {
	return fmt.Sprintf("command %q of %s", t.name, t.aggregate.name)
}

// DefineCommand adds a command to an aggregate. Decide looks at the state and emits events, or
// none for no change, or returns [Reject] or [NotYet]. It must not change the state or keep it.
//
// Before decide sees a C, it is checked against its validate tags, which are those of
// github.com/go-playground/validator, and by its Validate() error method if it has one.
// Options: [Expose], [Creates], [MayCreate], [DefaultWait], [Formerly].
func DefineCommand[S, C any](a *Aggregate[S], name string, decide func(*Decision, S, C) error, options ...Option) *CommandType[C] {
	t := &commandType{aggregate: a.aggregateType, name: name, goType: reflect.TypeFor[C]()}
	a.app.check(t.culprit(), t.apply(commandKind, options), schema.CheckStorable(t.goType), schema.CheckRules(t.goType))
	names := append([]string{name}, t.formerly...)
	policy, err := policyOf[S](&t.settings)
	a.app.check(t.culprit(), err, a.commands.add(t, names...))
	if decide == nil {
		a.app.check(t.culprit(), errors.New("its decide function is nil"))
	}

	t.permits = func(p Principal, s core.State, earlier *store.Entry) bool {
		switch {
		case policy == nil:
			return false
		case earlier != nil && earlier.Subject == p.Subject && p.Subject != "":
			return true // their own request, even if it has since changed who is permitted
		case earlier != nil && t.presence == core.MustBeNew:
			return earlier.Subject == p.Subject && policy(p, *new(S))
		}
		return policy(p, stateOf[S](s))
	}
	hasRules := schema.HasRules(t.goType)
	t.bind = func(n *Node, body []byte, stored bool) (core.Decider, *Error) {
		d := &decider[S, C]{commandType: t, node: n, decide: decide}
		if err := d.read(body, stored); err != nil {
			return nil, err
		}
		return d, d.validate(hasRules)
	}
	return &CommandType[C]{a.app.context, a.name, names}
}

// Creates marks a command that makes its aggregate, and is refused if that exists.
// Without this or [MayCreate], a command is refused unless its aggregate exists.
func Creates() Option {
	return option("Creates", func(s *settings) { s.presence = core.MustBeNew }, commandKind)
}

// MayCreate marks a command that makes its aggregate if there is none yet.
func MayCreate() Option {
	return option("MayCreate", func(s *settings) { s.presence = core.MayBeNew }, commandKind)
}

// DefaultWait is a command's plan when its caller gives no [Wait].
func DefaultWait(plan string) Option {
	return option("DefaultWait", func(s *settings) { s.wait = plan }, commandKind)
}

func stateOf[S any](s core.State) S {
	return s.(*state[S]).value
}

// A decider is one decoded command.
type decider[S, C any] struct {
	*commandType
	node        *Node
	decide      func(*Decision, S, C) error
	value       C
	fingerprint [16]byte
}

func (d *decider[S, C]) read(body []byte, stored bool) *Error {
	err := codec.UnmarshalInput(body, &d.value)
	if stored && errors.Is(err, codec.ErrUnknownField) {
		path, _ := codec.Explain(err)
		if d.value = *new(C); codec.UnmarshalWhole(body, &d.value) != nil {
			return ErrOutdated.Withf("this build does not know the field %q of the command %q", path, d.name)
		}
	} else if err != nil {
		return schema.Malformed(err)
	}
	if d.fingerprint, err = codec.Fingerprint(&d.value); err != nil {
		return schema.Malformed(err)
	}
	return nil
}

func (d *decider[S, C]) validate(hasRules bool) *Error {
	if hasRules {
		if err := schema.Validate(&d.value); err != nil {
			return err
		}
	}
	if own, ok := any(&d.value).(interface{ Validate() error }); ok {
		if err := own.Validate(); err != nil {
			return ErrInvalidCommand.Withf("%s", storableText(err.Error()))
		}
	}
	return nil
}

func (d *decider[S, C]) Presence() core.Presence { return d.presence }

func (d *decider[S, C]) Fingerprint() [16]byte { return d.fingerprint }

func (d *decider[S, C]) Matches(e *store.Entry) bool {
	return e.Fingerprint == d.fingerprint && d.aggregate.commands.find(e.Command) == d.commandType
}

func (d *decider[S, C]) Permits(p Principal, s core.State, earlier *store.Entry) bool {
	return d.permits(p, s, earlier)
}

func (d *decider[S, C]) Decide(c *core.Command, s core.State, entry *store.Entry) ([]store.Record, error) {
	decision := newDecision(d.node, d.aggregate, c, entry)
	return decision.finish(d.decide(decision, stateOf[S](s), d.value))
}
