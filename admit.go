package baton

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/wait"
)

// admit checks all that can be checked without the aggregate's state. Even with an error it
// returns the command, so that the refusal can name it.
func (c Caller) admit(ctx context.Context, command Command, call *core.Call) (admitted *core.Command, plan *wait.Plan, refusal *Error) {
	n := c.node
	admitted = &core.Command{
		ID: core.NewID(), RequestID: call.RequestID, Name: command.Name, Body: command.body(),
		Ref:    Ref{Context: n.app.context, Aggregate: command.Aggregate, Tenant: c.principal.Tenant, ID: command.ID},
		Expect: call.Expect, ExpectedVersion: call.ExpectedVersion, Source: c.source, Principal: c.principal,
	}
	if admitted.RequestID == "" {
		admitted.RequestID = admitted.ID.String()
	}
	if isTraceParent(call.Trace) {
		admitted.Trace = call.Trace
	}
	defer func() {
		if refusal != nil {
			scrub(admitted)
		}
	}()

	if !n.isOwn(command.Context) {
		plan, refusal = c.admitRemote(command, admitted, call)
		return admitted, plan, refusal
	}
	t, refusal := n.app.findCommand(command.Aggregate, command.Name)
	if refusal != nil || c.source == core.Outside && t.policy == nil {
		return admitted, nil, errNoCommand(command.Aggregate, command.Name)
	}
	admitted.Ref.Aggregate, admitted.Name = t.aggregate.name, t.name
	if command.ID == "" && t.presence != core.MustExist {
		admitted.Ref.ID = createdID(admitted)
	}
	if refusal = cmp.Or(command.err, checkRequest(admitted, call), n.limit(call)); refusal != nil {
		return admitted, nil, refusal
	}
	if plan, refusal = t.aggregate.plan(cmp.Or(strings.TrimSpace(call.Wait), t.wait)); refusal != nil {
		return admitted, nil, refusal
	}
	admitted.Stream = core.StreamOf(admitted.Ref)
	if err := n.decode(ctx, t, admitted, call.RequestID != ""); err != nil {
		return admitted, nil, n.explain(err, "a command's validation failed")
	}
	return admitted, plan, nil
}

// admitRemote checks what can be checked of another service's command, whose definition is not here.
func (c Caller) admitRemote(command Command, admitted *core.Command, call *core.Call) (*wait.Plan, *Error) {
	n := c.node
	remote := n.app.findRemote(command.Context)
	if c.source == core.Outside {
		return nil, errNoCommand(command.Aggregate, command.Name)
	}
	if remote == "" {
		return nil, ErrUnhandled.Withf("%s knows no service named %.80q; see baton.NewRemote", n.app.context, command.Context)
	}
	if admitted.Ref.Context = remote; command.ID == "" {
		admitted.Ref.ID = createdID(admitted)
	}
	if refusal := cmp.Or(command.err, checkNames(admitted), checkRequest(admitted, call), n.limit(call)); refusal != nil {
		return nil, refusal
	}
	return n.app.directory.Compile(call.Wait, remote, command.Aggregate)
}

func checkNames(c *core.Command) *Error {
	if !core.IsName(c.Ref.Aggregate) || !core.IsName(c.Name) {
		return errNoCommand(c.Ref.Aggregate, c.Name)
	}
	return nil
}

func (n *Node) isOwn(context string) bool {
	return context == "" || strings.EqualFold(context, n.app.context)
}

// decode gives a command its decider. A retry gets its first outcome, even if time or a new build
// has made it invalid since: a refusal would invite its caller to send it under a new id.
func (n *Node) decode(ctx context.Context, t *commandType, c *core.Command, mayBeRetry bool) (err error) {
	defer core.Recover(&err)
	decider, refusal := t.bind(n, c.Body, false)
	if refusal == nil {
		c.Decider = decider
		return nil
	}
	if decider != nil && mayBeRetry {
		switch earlier, err := n.store.FindRequest(ctx, c.Stream, c.RequestID); {
		case err != nil:
			return unavailable(err)
		case earlier != nil && decider.Matches(earlier):
			return nil
		}
	}
	return refusal
}

// explain returns what a caller is told of an error. One from users' code is only logged.
func (n *Node) explain(err error, event string) *Error {
	told := core.AsError(err, ErrFailed)
	if cause := told.Unwrap(); cause != nil && (told.Is(ErrFailed) || told.Is(ErrUnavailable)) {
		n.config.Logger.Error(event, "error", core.Describe(cause))
	}
	return told
}

func checkRequest(c *core.Command, call *core.Call) *Error {
	switch {
	case len(c.Body) > MaxBody:
		return ErrTooLarge.Withf("the body is %d bytes long; the limit is %d", len(c.Body), MaxBody)
	case strings.HasPrefix(c.RequestID, core.DerivedPrefix):
		return ErrMalformedRequest.Withf("request ids that begin with %q are reserved", core.DerivedPrefix)
	case call.RequestID != "":
		if err := core.CheckID("request id", call.RequestID); err != nil {
			return err
		}
	}
	return cmp.Or(core.CheckID("id", c.Ref.ID), checkPrincipal(c.Principal))
}

func checkPrincipal(p Principal) *Error {
	const maxRoles = 256
	if len(p.Roles) > maxRoles {
		return ErrMalformedRequest.Withf("the principal has %d roles; the limit is %d", len(p.Roles), maxRoles)
	}
	err := cmp.Or(core.CheckText("tenant", p.Tenant), core.CheckText("subject", p.Subject))
	for _, role := range p.Roles {
		err = cmp.Or(err, core.CheckText("role", role))
	}
	return err
}

// createdID is the id of a creation that has none. A retry gets the same one, and nobody can aim
// at another's. It is part of the stored format.
func createdID(c *core.Command) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", c.Ref.Aggregate, c.Principal.Tenant, c.Principal.Subject, c.RequestID))
	return ID(sum[:16]).String()
}

// isTraceParent reports whether text can be stored as one. The standard has a bad one ignored.
func isTraceParent(text string) bool {
	return len(text) == 55 && strings.Trim(text, "0123456789abcdef-") == ""
}

// scrub makes a refused command's names safe to repeat in JSON.
func scrub(c *core.Command) {
	for _, text := range []*string{&c.RequestID, &c.Name, &c.Ref.Aggregate, &c.Ref.Tenant, &c.Ref.ID} {
		*text = strings.ToValidUTF8((*text)[:min(len(*text), core.MaxText)], "\uFFFD")
	}
}
