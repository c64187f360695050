package baton

import (
	"cmp"
	"context"
	"iter"
	"strings"
	"time"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/wait"
	"github.com/baton-go/baton/store"
)

// arrivalGrace is how long a Follow with a plan looks for a request that may still be on its way.
const arrivalGrace = time.Second

// Follow waits for the chain of an earlier request, through any node, any time later. Without a
// [Wait] it returns that request's outcome. If none is recorded, the error is [ErrNoSuchRequest].
func (c Caller) Follow(ctx context.Context, ref Ref, requestID string, options ...CallOption) (Result, error) {
	return c.follow(ctx, ref, requestID, core.Resolve(options), false).last(ctx)
}

// FollowStream is Follow that yields each hop, as [Caller.Stream] does.
func (c Caller) FollowStream(ctx context.Context, ref Ref, requestID string, options ...CallOption) iter.Seq2[Result, error] {
	call := core.Resolve(options)
	return func(yield func(Result, error) bool) { c.follow(ctx, ref, requestID, call, true).each(ctx, yield) }
}

func (c Caller) follow(ctx context.Context, ref Ref, requestID string, call core.Call, stream bool) answer {
	command := &core.Command{Ref: ref, RequestID: requestID, InDoubt: true}
	began := time.Now()
	plan, err := c.findFollowed(ctx, command, &call)
	if err != nil {
		scrub(command)
		return answer{result: command.Refusal(Accepted, c.node.explain(err, "could not follow a request"))}
	}
	left := max(call.Timeout-time.Since(began), min(call.Timeout, 100*time.Millisecond))
	return c.answer(c.node.waits.Follow(command, plan, left, stream), command.ID)
}

// findFollowed fills in a command from its entry, and returns the plan to follow it by.
func (c Caller) findFollowed(ctx context.Context, command *core.Command, call *core.Call) (_ *wait.Plan, err error) {
	defer core.Recover(&err)
	n, ref := c.node, &command.Ref
	a := n.app.aggregates.find(ref.Aggregate)
	if c.source == core.Outside || ref.Tenant == "" {
		ref.Tenant = c.principal.Tenant
	}
	if a == nil || !n.isOwn(ref.Context) {
		return nil, ErrNoSuchRequest
	}
	ref.Context, ref.Aggregate = n.app.context, a.name
	plan, refusal := a.plan(cmp.Or(strings.TrimSpace(call.Wait), string(Committed)))
	refusal = cmp.Or(refusal, n.limit(call), core.CheckID("id", ref.ID), core.CheckText("tenant", ref.Tenant), core.CheckID("request id", command.RequestID))
	if refusal != nil {
		return nil, refusal
	}
	command.Stream = core.StreamOf(*ref)

	var patience time.Duration
	if call.Wait != "" {
		if patience = call.Timeout; !n.dispatch(*ref).Brokered {
			patience = min(patience, arrivalGrace)
		}
	}
	var e *store.Entry
	err = n.waits.Count(func() (err error) {
		e, err = n.awaitRequest(ctx, command.Stream, command.RequestID, patience)
		return err
	})
	if err == nil && c.source == core.Outside {
		err = c.mayFollow(ctx, a, e)
	}
	if err != nil {
		return nil, err
	}
	command.ID, command.Name, command.Correlation = e.ID, e.Command, e.Correlation
	return plan, nil
}

func (n *Node) awaitRequest(ctx context.Context, stream store.Stream, requestID string, patience time.Duration) (*store.Entry, error) {
	for looks, began := 1, time.Now(); ; looks++ {
		e, err := n.store.FindRequest(ctx, stream, requestID)
		switch {
		case err != nil:
			return nil, unavailable(err)
		case e != nil:
			return e, nil
		case n.stopping.Load():
			return nil, ErrClosing
		case time.Since(began) >= patience:
			return nil, ErrNoSuchRequest
		case !core.Sleep(ctx, core.Backoff(looks, 2*time.Millisecond, 250*time.Millisecond)):
			return nil, core.Because(ErrCanceled, ctx.Err())
		}
	}
}

// mayFollow applies the policy of the command that made an entry.
func (c Caller) mayFollow(ctx context.Context, a *aggregateType, e *store.Entry) error {
	t := a.commands.find(e.Command)
	if t == nil || t.policy == nil || strings.HasPrefix(e.RequestID, core.DerivedPrefix) {
		return ErrNoSuchRequest
	}
	l, err := c.node.load(ctx, a, e.Stream, latest)
	if err == nil && !t.permits(c.principal, l.state, e) {
		return ErrForbidden
	}
	return err
}
