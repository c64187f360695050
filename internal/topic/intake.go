package topic

import (
	"context"
	"errors"
	"time"

	"github.com/baton-go/baton/broker"
	"github.com/baton-go/baton/internal/core"
)

const (
	// intakeConcurrency is how many aggregates' commands are under way at once, from each topic.
	intakeConcurrency = 1024
	// A command that has not found its owner by then is answered, and tried again.
	routeTimeout = 10 * time.Second
	// attempts is how often a command that fails is run before it is parked.
	attempts = 3
	// publishTimeout ends one attempt at a receipt or an event, and so bounds a stop in an outage.
	publishTimeout = 5 * time.Second
)

// intake returns the handler of a command topic, or of another service's events. It lets a message
// be acknowledged once its outcome is recorded, or once it is parked.
func (b *Bus) intake(topic string) broker.Handler[[]byte] {
	return func(ctx context.Context, d broker.Delivery[[]byte]) error {
		m := &message{Topic: topic, ID: d.ID, Seal: d.Headers[sealHeader], Body: d.Value}
		j, err := b.read(ctx, m)
		if err != nil && !errors.Is(err, core.ErrUnavailable) {
			return b.parkUnreadable(ctx, m, err)
		}
		if j == nil {
			return err
		}
		l, wasSkipped, err := b.lookUp(ctx, &j.command)
		var failure *core.Error
		switch {
		case err != nil:
			return err
		case wasSkipped:
			failure = b.skip(ctx, j)
		case l != nil:
			return b.parkBehind(ctx, j, m, l)
		default:
			failure = b.execute(ctx, j)
		}
		switch {
		case failure == nil:
			return nil
		case isPassing(failure), d.Attempt < attempts && failure.Is(core.ErrFailed):
			return broker.Requeue(core.Backoff(d.Attempt, 10*time.Millisecond, 2*time.Second))
		}
		return b.park(ctx, j, m, failure)
	}
}

// isPassing reports whether a failure is the node's, and says nothing about the command.
func isPassing(failure *core.Error) bool {
	return failure.Retry && core.Reserved(failure.Code) && !failure.Is(core.ErrOutdated)
}

// isEarly reports whether a failure is a decision's "not yet".
func isEarly(failure *core.Error) bool { return !core.Reserved(failure.Code) }

var errLaterFormat = core.ErrOutdated.Withf("this build does not know the message's format")

// execute takes a job to its outcome, and reports that to whoever awaits it.
func (b *Bus) execute(ctx context.Context, j *job) (failure *core.Error) {
	if j.outdated {
		return errLaterFormat
	}
	r, failure := b.decide(ctx, j)
	if j.command.Source == core.Queued && r.Error != nil && r.Error.Is(core.ErrForbidden) {
		// Another copy may be permitted before the mark is made, so only the answer after it is final.
		if failure = b.mark(ctx, forbidden, &j.command); failure == nil {
			r, failure = b.decide(ctx, j)
		}
	}
	if failure != nil {
		return failure
	}
	return b.report(ctx, j, &r)
}

func (b *Bus) decide(ctx context.Context, j *job) (r core.Result, failure *core.Error) {
	replied := make(reply, 1)
	c := new(j.command) // the kernel may keep it past ctx
	c.Reply, c.Deadline = replied, time.Now().Add(routeTimeout)
	if err := b.Route(c); err != nil {
		return r, err
	}
	select {
	case r = <-replied:
		if r.Status == core.Failed {
			return r, r.Error
		}
		return r, nil
	case <-ctx.Done():
		return r, core.ErrClosing
	}
}

type reply chan core.Result

func (c reply) Reply(r core.Result) { c <- r }

func (b *Bus) report(ctx context.Context, j *job, r *core.Result) (failure *core.Error) {
	r.Durable = true
	switch {
	case core.Live(j.command.Wait):
		b.Signal(j.command.Wait, r)
	case j.wait != address{}:
		err := b.sendReceipt(ctx, j, r)
		if err == nil {
			break
		}
		b.Logger.Warn("could not send a receipt", "service", j.sender, "ref", r.Ref, "error", err)
		if !errors.Is(err, errTooManySenders) {
			return core.ErrUnknown
		}
	case r.Error != nil:
		b.Logger.Warn("an accepted command did not succeed", "ref", r.Ref, "command", r.Command, "requestId", r.RequestID, "code", r.Error.Code)
	}
	return nil
}

// warn ends the wait for a command that is parked. Its result says that it may yet commit.
func (b *Bus) warn(j *job, why *core.Error) {
	if c := &j.command; core.Live(c.Wait) && !why.Is(core.ErrOutdated) {
		r := refused(c, core.Committed, why)
		r.Durable = true
		b.Signal(c.Wait, &r)
	}
}
