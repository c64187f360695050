package wait

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/store"
)

const (
	shards = 16
	// A command counts once against the limit, and once more for each unit of its body.
	bodyUnit = 8 << 10
	// maxRecovering bounds the load that late waits add to a node that is already slow.
	maxRecovering = 16
)

// A Walker finds in the store the results that signals would have brought.
type Walker interface {
	// Poll offers those that it has not offered before, and reports whether there were any.
	Poll(ctx context.Context, offer func(*core.Result)) (bool, error)
}

// Config is what a Coordinator needs.
type Config struct {
	Node   string // where signals are to be sent
	Logger *slog.Logger
	Limit  int // of waits, and of commands without an outcome

	// Walk returns a walker of a command's chain. With own, an entry of another attempt under
	// the same request id does not count.
	Walk func(c *core.Command, route core.Route, own bool) Walker
}

// A Dispatch is the way that a command takes to its aggregate.
type Dispatch struct {
	// Send refuses the command at once, or else has it replied to.
	Send func(*core.Command) *core.Error
	// Brokered says that the reply is the broker's, at Accepted. The outcome is then a signal.
	Brokered bool
}

// A Coordinator holds a node's waits, and the commands that outlive them.
type Coordinator struct {
	Config
	waits, executions *core.Gate
	lastID            atomic.Uint64
	recovering        chan struct{}
	ctx               context.Context
	cancel            context.CancelFunc
	spare             sync.Pool // of *Wait

	registry [shards]struct {
		sync.Mutex
		waits map[uint64]*Wait
	}
}

// NewCoordinator returns a coordinator that takes commands.
func NewCoordinator(config Config) *Coordinator {
	c := &Coordinator{
		Config: config, waits: core.NewGate(config.Limit), executions: core.NewGate(config.Limit),
		recovering: make(chan struct{}, maxRecovering),
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	for i := range c.registry {
		c.registry[i].waits = map[uint64]*Wait{}
	}
	return c
}

// Execute registers a wait, then sends its command. With stream, the wait keeps every result.
func (c *Coordinator) Execute(command *core.Command, plan *Plan, timeout time.Duration, via Dispatch, stream bool) *Wait {
	accepted := command.Result(core.Accepted)
	w := c.newWait(command, plan, &accepted, timeout, stream)
	// The lock keeps a quick reply behind Accepted, which must not be shown for a refused command.
	defer w.unlock()
	err := c.waits.Enter(1)
	if err == nil {
		w.counted = true
		err = c.executions.Enter(weight(command))
	}
	if err != nil {
		w.machine.Offer(new(command.Refusal(core.Accepted, err)))
		return w
	}
	command.Reply, command.Deadline = w, w.deadline
	w.signalled = plan.route != "" || via.Brokered && plan.End() != core.Accepted
	if w.signalled {
		command.Wait = store.Wait{Node: c.Node, ID: w.id, Deadline: w.deadline.UnixMilli(), Route: string(plan.route)}
	}
	w.begin(timeout)
	if err := via.Send(command); err != nil {
		c.executions.Leave(weight(command))
		w.machine.Offer(new(command.Refusal(core.Accepted, err)))
	} else if !via.Brokered && plan.hops[0].Stage == core.Accepted {
		w.machine.Offer(&accepted)
	}
	return w
}

// Accept sends a command that nobody waits for. A stop waits for its outcome, which is only logged.
func (c *Coordinator) Accept(command *core.Command, send func(*core.Command) *core.Error) core.Result {
	accepted, units := command.Result(core.Accepted), weight(command)
	if err := c.executions.Enter(units); err != nil {
		return command.Refusal(core.Accepted, err)
	}
	command.Reply = core.ReplyFunc(func(r core.Result) {
		c.logOutcome("an accepted command did not succeed", slog.LevelWarn, &r)
		c.executions.Leave(units)
	})
	if err := send(command); err != nil {
		c.executions.Leave(units)
		return command.Refusal(core.Accepted, err)
	}
	return accepted
}

// Follow waits for the chain of a command that has its entry, by looking in the store.
func (c *Coordinator) Follow(command *core.Command, plan *Plan, timeout time.Duration, stream bool) *Wait {
	w := c.newWait(command, plan, new(command.Result(core.Accepted)), timeout, stream)
	defer w.unlock()
	if err := c.waits.Enter(1); err != nil {
		w.machine.Abort(err, time.Now().UTC())
		return w
	}
	w.counted, w.following = true, true
	w.begin(timeout)
	go w.follow()
	return w
}

// Count has f count as a wait while it runs, or refuses it.
func (c *Coordinator) Count(f func() error) error {
	if err := c.waits.Enter(1); err != nil {
		return err
	}
	defer c.waits.Leave(1)
	return f()
}

// Signal gives a result to a wait of this node. It is dropped if the wait has ended.
func (c *Coordinator) Signal(id uint64, r *core.Result) {
	shard := &c.registry[id%shards]
	shard.Lock()
	w := shard.waits[id]
	shard.Unlock()
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.unlock()
	if w.id == id {
		w.take(r)
	}
}

// Counts returns how many waits there are, and about how many commands without an outcome.
func (c *Coordinator) Counts() (waits, executions int) { return c.waits.Count(), c.executions.Count() }

// Drain admits no more, and waits for the waits and for the commands that outlived theirs.
func (c *Coordinator) Drain(ctx context.Context) error {
	c.waits.Close()
	c.executions.Close()
	if waits, executions := c.waits.Drain(ctx), c.executions.Drain(ctx); waits != nil || executions != nil {
		return fmt.Errorf("%d waits and %d commands were unfinished: %w", c.waits.Count(), c.executions.Count(), ctx.Err())
	}
	return nil
}

// Close ends the waits that still expect signals.
func (c *Coordinator) Close() {
	c.cancel()
	waits := map[uint64]*Wait{}
	for i := range c.registry {
		shard := &c.registry[i]
		shard.Lock()
		maps.Copy(waits, shard.waits)
		shard.Unlock()
	}
	for id, w := range waits {
		w.abort(id, core.ErrClosing)
	}
}

func (c *Coordinator) register(w *Wait) {
	shard := &c.registry[w.id%shards]
	shard.Lock()
	defer shard.Unlock()
	shard.waits[w.id] = w
}

func (c *Coordinator) unregister(w *Wait) {
	shard := &c.registry[w.id%shards]
	shard.Lock()
	defer shard.Unlock()
	delete(shard.waits, w.id)
}

// logOutcome logs a refusal at the given level, and a success for debugging.
func (c *Coordinator) logOutcome(message string, level slog.Level, r *core.Result) {
	if r.Error != nil {
		c.Logger.Log(c.ctx, level, message, "ref", r.Ref, "command", r.Command, "requestId", r.RequestID, "code", r.Error.Code)
	} else if c.Logger.Enabled(c.ctx, slog.LevelDebug) {
		c.Logger.Debug("a command succeeded with nobody waiting", "ref", r.Ref, "command", r.Command, "requestId", r.RequestID, "version", r.Version)
	}
}

func weight(c *core.Command) int { return 1 + len(c.Body)/bodyUnit }
