package topic

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/baton-go/baton/broker"
	"github.com/baton-go/baton/internal/codec"
	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/store"
)

// RelayWait is the wait that receipts for [Bus.Relay] are addressed to. No caller's has this id.
const RelayWait = 1 << 52

const (
	// A command with no receipt is published again, ever more rarely: usually the other service is
	// down, and has the first copy waiting.
	firstResend, rarestResend = 15 * time.Second, 10 * time.Minute
	// An errand is forgotten once its sender has not asked after it for this long.
	forgetAfter = time.Minute
)

// An errand is a relayed command that awaits its receipt. It outlasts the sender's attempts, and is
// only in memory: after a restart the sender asks again, and the other service repeats its answer.
type errand struct {
	answered chan struct{}
	result   core.Result

	// The table's mutex guards these.
	done   bool
	sends  int
	resend time.Time
	expiry *time.Timer
}

type errands struct {
	mu   sync.Mutex
	byID map[core.ID]*errand
}

// Relay takes a saga's, a reactor's or a timer's command to another service. It refuses the command
// at once, or else replies by its deadline: with the outcome, or with a failure that asks for it again.
func (b *Bus) Relay(c *core.Command) *core.Error {
	e, due := b.errands.open(c.ID)
	b.pool.Go(task(func() { c.Reply.Reply(b.run(e, c, due)) }))
	return nil
}

func (b *Bus) run(e *errand, c *core.Command, due bool) core.Result {
	if due {
		m, err := b.encode(c, store.Wait{Node: b.Node, ID: RelayWait, Deadline: time.Now().Add(time.Hour).UnixMilli()})
		if err == nil {
			err = b.deliver(c, m)
		}
		if err != nil {
			return refused(c, core.Committed, err)
		}
		b.errands.sent(e)
	}
	select {
	case <-e.answered:
		b.errands.forget(c.ID, e)
		return e.result
	case <-time.After(time.Until(c.Deadline)):
		return refused(c, core.Committed, core.ErrTimeout.Withf("the broker has the command, but %s has not answered", c.Ref.Context))
	case <-b.life.Done():
		return refused(c, core.Committed, core.ErrClosing)
	}
}

// open returns a command's errand, and whether it is to be published now.
func (t *errands) open(id core.ID) (e *errand, due bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if e = t.byID[id]; e != nil {
		e.expiry.Reset(forgetAfter)
		return e, !e.done && time.Now().After(e.resend)
	}
	e = &errand{answered: make(chan struct{})}
	e.expiry, t.byID[id] = time.AfterFunc(forgetAfter, func() { t.forget(id, e) }), e
	return e, true
}

func (t *errands) sent(e *errand) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e.sends++
	e.resend = time.Now().Add(core.Backoff(e.sends, firstResend, rarestResend))
}

func (t *errands) forget(id core.ID, e *errand) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if e.expiry.Stop(); t.byID[id] == e {
		delete(t.byID, id)
	}
}

// Receive gives an outcome to this node's errand, and reports whether there is one.
func (b *Bus) Receive(r *core.Result) bool {
	b.errands.mu.Lock()
	defer b.errands.mu.Unlock()
	e := b.errands.byID[r.CommandID]
	if e != nil && !e.done {
		e.result, e.done = *r, true
		close(e.answered)
	}
	return e != nil
}

// takeReceipt passes a receipt on to the node that awaits it, which need not be this one.
func (b *Bus) takeReceipt(_ context.Context, d broker.Delivery[[]byte]) error {
	var r receipt
	if err := codec.Unmarshal(d.Value, &r); err != nil {
		return broker.DeadLetter(unreadable(err))
	}
	switch result := &r.Result; {
	case r.Format != format:
		return broker.DeadLetter(errors.New("this build does not know its format"))
	case result.Hop.Stage != core.Committed || (result.Error == nil) != (result.Status == core.Succeeded):
		return broker.DeadLetter(errors.New("its result is not an outcome"))
	case !b.Receive(result):
		b.Signal(store.Wait(r.Wait), result)
	}
	return nil
}

// sendReceipt tells another service of its command's outcome.
func (b *Bus) sendReceipt(ctx context.Context, j *job, r *core.Result) error {
	receipts, err := b.receiptsTo(ctx, j.sender)
	if err != nil {
		return err
	}
	answer := receipt{format, j.wait, *r}
	// A sender that names the id of another's command, as an event's correlation shows it, gets that outcome.
	if len(r.Results) > broker.DefaultMaxSize-64<<10 || !b.Exposes(j.sender, r.Ref.Aggregate, r.Command) {
		answer.Result.Results = nil
	}
	data, err := codec.Marshal(&answer)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	return receipts.Publish(ctx, broker.Message[[]byte]{Value: data})
}
