package topic

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"github.com/baton-go/baton/broker"
	"github.com/baton-go/baton/internal/codec"
	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/store"
)

// format is the version of envelopes and receipts. A later one keeps the id and the ref as they
// are, so that this build can hold it in its aggregate's order.
const format = 1

// An envelope is a command on a topic.
type envelope struct {
	Format    int       `json:"format"`
	ID        core.ID   `json:"id"`
	RequestID string    `json:"requestId,omitempty"`
	From      string    `json:"from"`
	Ref       core.Ref  `json:"ref"`
	Command   string    `json:"command"`
	Body      codec.Raw `json:"body,omitzero"`

	ExpectedVersion *uint64  `json:"expectedVersion,omitzero"`
	Subject         string   `json:"subject,omitempty"`
	Roles           []string `json:"roles,omitempty"`
	Outside         bool     `json:"outside,omitzero"` // the command's policy must permit the sender
	CorrelationID   core.ID  `json:"correlationId,omitzero"`
	Trace           string   `json:"traceparent,omitempty"`

	Wait address `json:"wait,omitzero"`
}

// An address is who awaits an outcome. It converts to a [store.Wait].
type address struct {
	Node     string `json:"node"`
	ID       uint64 `json:"id"`
	Deadline int64  `json:"deadline"`
	Route    string `json:"route,omitempty"`
}

// A receipt is a relayed command's outcome, on its way back.
type receipt struct {
	Format int         `json:"format"`
	Wait   address     `json:"wait"`
	Result core.Result `json:"result"`
}

// encode returns a command's message, with its outcome addressed to wait.
func (b *Bus) encode(c *core.Command, wait store.Wait) (broker.Message[[]byte], *core.Error) {
	e := envelope{
		Format: format, ID: c.ID, RequestID: c.RequestID, From: b.Context, Ref: c.Ref, Command: c.Name, Body: c.Body,
		Subject: c.Principal.Subject, Roles: c.Principal.Roles, Outside: c.Source == core.Outside,
		CorrelationID: c.Correlation, Trace: c.Trace, Wait: address(wait),
	}
	if c.Expect {
		e.ExpectedVersion = &c.ExpectedVersion
	}
	data, err := codec.Marshal(&e)
	if err != nil {
		return broker.Message[[]byte]{}, core.ErrMalformedCommand.Withf("the body is not valid JSON")
	}
	m := broker.Message[[]byte]{ID: c.ID.String(), Key: c.Ref.String(), Value: data}
	if c.Ref.Context == b.Context {
		m.Headers = map[string]string{sealHeader: b.seal.of(data)}
	}
	return m, nil
}

// Other services can write to a command topic too. A seal tells the service's own commands, which
// need not be exposed and may name a wait.
type seal []byte

const sealHeader = "baton-seal"

func newSeal(secret []byte) seal {
	key := sha256.Sum256(append([]byte(sealHeader), secret...))
	return key[:]
}

func (s seal) of(data []byte) string {
	mac := hmac.New(sha256.New, s)
	mac.Write(data)
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:16])
}

// A message is what the intake was delivered. It is stored as it came, if it is parked.
type message struct {
	Topic string `json:"topic"`
	ID    string `json:"id"`
	Seal  string `json:"seal,omitempty"`
	Body  []byte `json:"body"`
}

// A job is a message that has been read.
type job struct {
	command  core.Command
	sender   string  // another service, which may want a receipt
	wait     address // the sender's
	outdated bool    // only a later build can run it
}

// read returns a message's job, which is nil for an event that no build takes. Any error but
// [core.ErrUnavailable] is the message's fault.
func (b *Bus) read(ctx context.Context, m *message) (j *job, err error) {
	if strings.HasSuffix(m.Topic, ".events") {
		j, err = b.readEvent(ctx, m)
	} else {
		j, err = b.readCommand(m)
	}
	if j == nil || err != nil {
		return nil, err
	}
	if refusal := b.Check(&j.command); refusal != nil {
		return nil, errors.New(refusal.Message)
	}
	j.command.Stream = core.StreamOf(j.command.Ref)
	return j, nil
}

func (b *Bus) readCommand(m *message) (*job, error) {
	var e envelope
	if err := codec.Unmarshal(m.Body, &e); err != nil {
		return nil, unreadable(err)
	}
	own := strings.EqualFold(e.From, b.Context)
	switch {
	case e.Format < 1 || e.ID == core.ID{}:
		return nil, errors.New("it needs a format and an id")
	case !core.IsName(e.From):
		return nil, errors.New("its from must name the service that sent it")
	case !strings.EqualFold(e.Ref.Context, b.Context):
		return nil, fmt.Errorf("its ref must have the context %q", b.Context)
	case own && !hmac.Equal([]byte(m.Seal), []byte(b.seal.of(m.Body))):
		return nil, fmt.Errorf("it claims to be from %s, but no node of this store sent it", b.Context)
	}
	e.Ref.Context = b.Context
	j := &job{outdated: e.Format > format, command: core.Command{
		ID: e.ID, RequestID: e.RequestID, Ref: e.Ref, Name: e.Command, Body: e.Body, Source: core.Derived,
		Principal:   core.Principal{Subject: e.Subject, Tenant: e.Ref.Tenant, Roles: e.Roles},
		Correlation: e.CorrelationID, Trace: e.Trace,
	}}
	c := &j.command
	if c.RequestID == "" {
		c.RequestID = c.ID.String()
	}
	if len(c.Body) == 0 {
		c.Body = []byte("{}")
	}
	if e.ExpectedVersion != nil {
		c.Expect, c.ExpectedVersion = true, *e.ExpectedVersion
	}
	switch {
	case !own:
		j.sender, j.wait, c.Cause = e.From, e.Wait, relayedBy+e.From
	case e.Outside:
		c.Source, c.Wait = core.Queued, store.Wait(e.Wait)
	default:
		c.Wait = store.Wait(e.Wait)
	}
	return j, nil
}

func unreadable(err error) error {
	path, problem := codec.Explain(err)
	return fmt.Errorf("%s %s", cmp.Or(path, "it"), problem)
}

// These causes cannot be a saga's, since a name has no space.
const (
	relayedBy   = "service "
	publishedBy = "event of "
	skippedBy   = "an operator's skip"
)

// SenderOf returns the service that relayed a command, if one did.
func SenderOf(c *core.Command) (service string, relayed bool) {
	return strings.CutPrefix(c.Cause, relayedBy)
}

// IsSkipped reports whether a command is to be recorded as [core.ErrCommandSkipped], and not decided.
func IsSkipped(c *core.Command) bool { return c.Cause == skippedBy }
