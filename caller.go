package baton

import (
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/metrics"
	"github.com/baton-go/baton/internal/wait"
)

// A Service is what takes commands and reads: a [Node], a [Caller], or a client in another process.
type Service interface {
	Execute(ctx context.Context, command Command, options ...CallOption) (Result, error)
	Stream(ctx context.Context, command Command, options ...CallOption) iter.Seq2[Result, error]
	Accept(ctx context.Context, command Command, options ...CallOption) (Result, error)
	Follow(ctx context.Context, ref Ref, requestID string, options ...CallOption) (Result, error)
	FollowStream(ctx context.Context, ref Ref, requestID string, options ...CallOption) iter.Seq2[Result, error]
	Read(ctx context.Context, query Query) (Page, error)
}

// A CallOption changes one call.
type CallOption = core.CallOption

// Wait says how far to wait, as in "committed", "handled(statement)", "settled", or
// "committed > handled(transfers) > committed". docs/waits.md has the grammar. Without it, a
// command waits for its [DefaultWait], or else for its snapshot.
func Wait(plan string) CallOption { return core.Option(core.Call{Wait: plan}) }

// Timeout says how long to wait. It does not stop a command whose turn has come.
func Timeout(d time.Duration) CallOption { return core.Option(core.Call{Timeout: d}) }

// RequestID makes a command safe to send again: for its aggregate, an id has one outcome, for good.
// Without it the command gets a random one, which its result shows.
func RequestID(id string) CallOption { return core.Option(core.Call{RequestID: id}) }

// ExpectVersion refuses a command unless its aggregate is at a version; zero means absent.
func ExpectVersion(version uint64) CallOption {
	return core.Option(core.Call{Expect: true, ExpectedVersion: version})
}

// TraceParent stores a W3C traceparent with a command, and with all that are derived from it.
func TraceParent(header string) CallOption { return core.Option(core.Call{Trace: header}) }

// A Caller is a node, as one principal sees it. It is a small value, and costs nothing to make.
type Caller struct {
	node      *Node
	principal Principal
	source    core.Source
}

// As returns a trusted caller that acts for a principal, within that principal's tenant.
func (n *Node) As(p Principal) Caller { return Caller{n, p, core.Local} }

// Outside returns a caller that reaches only what [Expose] permits a principal. Ports use it.
func (n *Node) Outside(p Principal) Caller { return Caller{n, p, core.Outside} }

// Execute sends a command and returns the last result of its wait. The error is nil only if the
// whole plan was reached; otherwise the result still says what was, and whether the command
// committed. If ctx ends, so does the wait, but not the command.
func (c Caller) Execute(ctx context.Context, command Command, options ...CallOption) (Result, error) {
	return c.start(ctx, command, core.Resolve(options), false).last(ctx)
}

// Stream is Execute that yields each hop as it is reached. Only the last can have an error.
// The command is sent when the loop begins.
func (c Caller) Stream(ctx context.Context, command Command, options ...CallOption) iter.Seq2[Result, error] {
	call := core.Resolve(options)
	return func(yield func(Result, error) bool) { c.start(ctx, command, call, true).each(ctx, yield) }
}

// Accept is Execute with the plan "accepted": it returns once the command has been checked and
// queued. A stop finishes such a command, but a crash loses it, unless the result is Durable.
func (c Caller) Accept(ctx context.Context, command Command, options ...CallOption) (Result, error) {
	call := core.Resolve(options)
	call.Wait = string(Accepted)
	return c.start(ctx, command, call, false).last(ctx)
}

func (c Caller) start(ctx context.Context, command Command, call core.Call, stream bool) answer {
	m := measure{call: metrics.Begin()}
	admitted, plan, err := c.admit(ctx, command, &call)
	if err == nil && ctx.Err() != nil {
		err = core.Because(ErrCanceled, ctx.Err())
	}
	if err != nil {
		c.node.telemetry.admitted(ctx, &m, admitted, nil)
		return answer{result: admitted.Refusal(Accepted, err), measure: m}
	}
	c.node.telemetry.admitted(ctx, &m, admitted, plan)
	via := c.node.dispatch(admitted.Ref)
	if plan.End() == Accepted && !via.Brokered {
		return answer{result: c.node.waits.Accept(admitted, via.Send), measure: m}
	}
	id := admitted.ID
	a := c.answer(c.node.waits.Execute(admitted, plan, call.Timeout, via, stream), id)
	a.measure = m
	return a
}

// An answer is a wait, or else the only result that there will be.
type answer struct {
	wait   *wait.Wait
	result Result
	// An outside caller may see all only of their own command.
	caller Caller
	own    ID

	measure measure
}

func (c Caller) answer(w *wait.Wait, id ID) answer {
	return answer{wait: w, caller: c, own: id}
}

func (a answer) last(ctx context.Context) (Result, error) {
	if a.wait != nil {
		a.result = a.wait.Result(ctx)
		a.redact(&a.result)
	}
	a.measure.end(&a.result)
	return a.result, a.result.Err()
}

func (a answer) each(ctx context.Context, yield func(Result, error) bool) {
	defer a.measure.end(&a.result) // a loop that is left early counts as the last hop that it saw
	if a.wait == nil {
		yield(a.result, a.result.Err())
		return
	}
	for a.result = range a.wait.Results(ctx) {
		if a.redact(&a.result); !yield(a.result, a.result.Err()) {
			return
		}
	}
}

// redact hides what a derived command returned, such as the balance of whoever was paid. Its
// version and the words of its rejection can tell as much.
func (a *answer) redact(r *Result) {
	if a.caller.source != core.Outside || r.CommandID == a.own {
		return
	}
	if r.Results = nil; a.caller.mayReadAny(r.Ref) {
		return
	}
	if r.Version = 0; r.Error != nil && !core.Reserved(r.Error.Code) {
		r.Error = r.Error.Withf("%s was rejected", r.Command)
	}
}

// mayReadAny reports whether an aggregate's policy permits the caller without a state to go by.
func (c Caller) mayReadAny(ref Ref) bool {
	defer core.Recover(new(error))
	a := c.node.app.aggregates.find(ref.Aggregate)
	return a != nil && c.node.isOwn(ref.Context) && a.newState().permits(c.principal)
}

// limit settles how long a call waits.
func (n *Node) limit(call *core.Call) *Error {
	if call.Timeout != 0 && call.Timeout < time.Millisecond {
		return ErrInvalidWait.Withf("the timeout is %v; it must be 1 ms or more", call.Timeout)
	}
	call.Timeout = min(cmp.Or(call.Timeout, n.config.DefaultTimeout), n.config.MaxTimeout)
	return nil
}
