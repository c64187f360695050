package client

import (
	"context"
	"errors"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/wire"
	"github.com/baton-go/baton/socket"
)

const (
	// retryFor is how long a call without a Timeout is tried again, from its first failure.
	retryFor                 = 10 * time.Second
	firstRetry, slowestRetry = 2 * time.Millisecond, 200 * time.Millisecond
	// replyGrace is how long after its timeout a node's own account of a wait may still come.
	replyGrace = time.Second
)

var (
	errNoNode     = baton.ErrTimeout.Withf("no node answered in time")
	errClosed     = baton.ErrCanceled.Withf("the client is closed")
	errUnreadable = baton.ErrOutdated.Withf("this client cannot read the node's answer")
)

// A call is one request, through all its attempts.
type call struct {
	wire.Request
	client  *Client
	invalid *baton.Error // why it cannot be sent
	freshID bool         // the client made the request id, so a duplicate is of its own attempt
	page    []byte       // a read's answer

	// What earlier attempts have shown of the command.
	inDoubt, committed bool
}

// run makes attempts until one gets an answer that another node, or a later time, would not better.
func (c *call) run(ctx context.Context) baton.Result {
	if c.invalid != nil {
		return c.Refusal(c.invalid)
	}
	var deadline time.Time
	if c.Timeout > 0 {
		deadline = time.Now().Add(c.Timeout)
	}
	for attempts := 1; ; attempts++ {
		r, again := c.attempt(ctx)
		if c.settle(&r); !again {
			return r
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(retryFor)
		}
		pause := core.Backoff(attempts, firstRetry, slowestRetry)
		left := time.Until(deadline) - pause
		if left < time.Millisecond {
			return r
		}
		if c.Timeout > 0 {
			c.Timeout = left
		}
		core.Sleep(ctx, pause) // if ctx ends, the next attempt says so
	}
}

// settle makes an attempt's result true of the whole call.
func (c *call) settle(r *baton.Result) {
	r.Duplicate = r.Duplicate && !c.freshID
	// An authenticator may refuse with a code of its own too, but does so before the commit's hop.
	recorded := r.Error != nil && r.Hop.Stage == baton.Committed && !r.Error.Retry && !core.Reserved(r.Error.Code)
	switch {
	case c.committed || r.Committed == baton.CommittedYes:
		c.committed, r.Committed = true, baton.CommittedYes
	case r.Committed == baton.CommittedUnknown:
		c.inDoubt = true
	case c.inDoubt && !recorded:
		r.Committed = baton.CommittedUnknown // the earlier attempt may yet run
	}
}

func (c *call) attempt(ctx context.Context) (r baton.Result, again bool) {
	if err := c.addHeaders(ctx); err != nil {
		return c.Refusal(core.AsError(err, baton.ErrUnauthenticated.Withf("Config.Header failed: %v", err))), false
	}
	m := c.Encode()
	defer m.Release()
	if size := len(m.Bytes()); size > wire.MaxRequest {
		return c.Refusal(baton.ErrTooLarge.Withf("the request is %d bytes long; the limit for a body is %d", size, baton.MaxBody)), false
	}
	reply, sent, err := c.exchange(ctx, m.Bytes())
	if err != nil {
		return c.unanswered(ctx, sent, err)
	}
	defer reply.Release()

	if data := reply.Parts[0]; c.Verb == wire.Read && wire.KindOf(data) == wire.KindPage {
		c.page, err = wire.ReadPage(data)
	} else {
		err = wire.ReadResult(data, &r)
	}
	if err != nil {
		c.inDoubt = true
		return c.Refusal(core.Because(errUnreadable, err)), true
	}
	return r, r.Error != nil && c.mayPass(r.Error)
}

// mayPass reports whether an error is about the node that gave it. Busy is the caller's to act on,
// unless it would leave the command's fate open.
func (c *call) mayPass(err *baton.Error) bool {
	switch err.Code {
	case baton.ErrClosing.Code, baton.ErrUnknown.Code, baton.ErrUnavailable.Code, baton.ErrOutdated.Code:
		return true
	}
	return err.Is(baton.ErrBusy) && c.Verb == wire.Execute && (c.inDoubt || c.committed)
}

func (c *call) unanswered(ctx context.Context, sent bool, cause error) (r baton.Result, again bool) {
	c.inDoubt = c.inDoubt || sent
	switch {
	case ctx.Err() != nil:
		return c.Refusal(core.Because(baton.ErrCanceled, ctx.Err())), false
	case errors.Is(cause, socket.ErrTerminated):
		return c.Refusal(errClosed), false
	}
	return c.Refusal(core.Because(errNoNode, cause)), true
}

func (c *call) addHeaders(ctx context.Context) error {
	if c.client.header == nil {
		return nil
	}
	header, err := c.client.header(ctx)
	c.Headers = c.Headers[:0]
	for name, values := range header {
		for _, value := range values {
			c.Headers = append(c.Headers, wire.Header{Name: name, Value: value})
		}
	}
	return err
}

// exchange sends a request to the next node, and waits for the reply. Without a Timeout, that is
// for as long as the node lives, since the node has a limit of its own.
func (c *call) exchange(ctx context.Context, request []byte) (reply socket.Message, sent bool, err error) {
	if c.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, max(c.Timeout, c.Timeout+replyGrace))
		defer cancel()
	}
	reply, err = c.client.socket.Call(ctx, request)
	failure, ok := errors.AsType[*socket.Error](err)
	return reply, !ok || failure.Admitted, err
}
