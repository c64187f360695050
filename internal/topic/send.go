package topic

import (
	"context"
	"errors"
	"time"

	"github.com/baton-go/baton/broker"
	"github.com/baton-go/baton/internal/core"
)

// Send writes a caller's command to its context's topic. It refuses the command at once, or else
// replies at Accepted by the command's deadline. The outcome comes as a signal.
func (b *Bus) Send(c *core.Command) *core.Error {
	m, refusal := b.encode(c, c.Wait)
	if refusal != nil {
		return refusal
	}
	b.pool.Go(task(func() {
		if err := b.deliver(c, m); err != nil {
			c.Reply.Reply(refused(c, core.Accepted, err))
			return
		}
		r := c.Result(core.Accepted)
		r.Durable = true
		c.Reply.Reply(r)
	}))
	return nil
}

type task func()

func (t task) Run() { t() }

var (
	errNoConfirm = core.ErrTimeout.Withf("the broker did not confirm the command")
	errTooLarge  = core.ErrTooLarge.Withf("a command that goes by a broker may have %d bytes, with its ids and its principal", broker.DefaultMaxSize)
)

// deliver publishes a command until the broker confirms it, or its deadline passes.
func (b *Bus) deliver(c *core.Command, m broker.Message[[]byte]) *core.Error {
	ctx, cancel := context.WithDeadline(b.life, c.Deadline)
	defer cancel()
	for failures := 1; ; failures++ {
		err := b.commands[c.Ref.Context].Publish(ctx, m)
		switch {
		case err == nil:
			return nil
		case errors.Is(err, broker.ErrInvalid):
			return errTooLarge
		case errors.Is(err, broker.ErrClosed), b.life.Err() != nil:
			return core.ErrClosing
		case !core.Sleep(ctx, core.Backoff(failures, 20*time.Millisecond, time.Second)):
			return errNoConfirm
		}
	}
}

// refused is the result of a command that has no outcome. After a failure it may yet get one.
func refused(c *core.Command, stage core.Stage, err *core.Error) core.Result {
	r := c.Refusal(stage, err)
	if r.Status == core.Failed {
		r.Committed = core.Unknown
	}
	return r
}
