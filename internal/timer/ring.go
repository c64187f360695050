package timer

import (
	"context"
	"errors"
	"time"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/ledger"
	"github.com/baton-go/baton/store"
)

var errCancelled = &core.Error{Code: "timer.cancelled", Message: "the timer was cancelled or replaced"}

// ring fires an alarm's timer, and then deletes the alarm or sets it for another attempt.
func (c *Clock) ring(record store.Record) {
	a, err := ledger.Decode[alarm](record.Key, record.Value)
	if err != nil {
		c.Logger.Error("a timer cannot be read", "error", err)
		return
	}
	records := []store.Record{{Key: record.Key}}
	if err = c.fire(record.Key, a); c.ctx.Err() != nil {
		return
	}
	if err != nil {
		a.Attempts, a.Error = a.Attempts+1, err.Error()
		at := c.Now().Add(core.Backoff(a.Attempts, time.Second, 5*time.Minute))
		c.Logger.Warn("a timer failed", "ref", core.RefOf(c.Context, a.Stream), "key", a.Key, "attempt", a.Attempts, "next", at, "error", err)
		again, err := ledger.Encode(alarmKey(c.partition.Number(), at, a.ID), a)
		if err != nil {
			return
		}
		records = append(records, again)
	}
	_ = c.partition.Commit(records...) // if it fails, the next tenure rings the alarm again
}

// fire claims the timer in its aggregate's lane, so that it is either cancelled or fired. A command
// to the same aggregate commits with the claim. One to another is first moved into the alarm.
func (c *Clock) fire(key string, a *alarm) error {
	t, err := a.timer(c.ctx, c.Store)
	if t == nil {
		return err
	}
	command := t.Command.Ready(c.Context, t.ID, t.Sender)
	command.Cause = "timer " + t.Key
	if a.Claimed != nil {
		return c.send(command)
	}
	ref := core.RefOf(c.Context, t.Stream)
	if command.Ref == ref {
		command.Claim = c.claim(*a, Cancel(t.Stream, t.Key))
		return ignoreCancelled(c.send(command))
	}

	claimed := *a
	claimed.Claimed = t
	moved, err := ledger.Encode(key, &claimed)
	if err != nil {
		return err
	}
	id := core.NewID()
	err = c.send(&core.Command{
		ID: id, RequestID: core.DerivedPrefix + id.String(), Ref: ref, Stream: t.Stream, Source: core.Derived,
		Claim: c.claim(*a, Cancel(t.Stream, t.Key), moved),
	})
	if err != nil {
		return ignoreCancelled(err)
	}
	*a = claimed
	return c.send(command)
}

func (c *Clock) claim(a alarm, records ...store.Record) func(context.Context) ([]store.Record, error) {
	return func(ctx context.Context) ([]store.Record, error) {
		t, err := a.timer(ctx, c.Store)
		if t == nil && err == nil {
			err = errCancelled
		}
		return records, err
	}
}

// send returns nil once the command has an outcome. A rejection is one.
func (c *Clock) send(command *core.Command) error {
	replied := make(chan core.Result, 1)
	command.Reply, command.Deadline = core.ReplyFunc(func(r core.Result) { replied <- r }), time.Now().Add(sendTimeout)
	send := c.Send
	if command.Claim != nil {
		send = c.partition.Submit // a claim holds only in the tenure that made it
	}
	if err := send(command); err != nil {
		return err
	}
	select {
	case r := <-replied:
		if r.Status == core.Failed || errors.Is(r.Err(), errCancelled) {
			return r.Error
		}
		if r.Error != nil {
			c.Logger.Info("a timer's command was rejected", "ref", r.Ref, "command", r.Command, "code", r.Error.Code)
		}
		return nil
	case <-c.ctx.Done():
		return c.ctx.Err()
	}
}

func ignoreCancelled(err error) error {
	if errors.Is(err, errCancelled) {
		return nil
	}
	return err
}
