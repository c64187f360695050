package kernel

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/baton-go/baton/internal/cache"
	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/digest"
	"github.com/baton-go/baton/store"
)

// laneOverhead is about what an idle lane with a small state takes, in bytes.
const laneOverhead = 320

// A lane is one aggregate's queue and its cached state. It has a goroutine only while it has
// commands to decide, so a slow decision holds up no other aggregate.
type lane struct {
	cache.Slot
	partition *Partition
	stream    store.Stream
	open      atomic.Int32 // commands queued, deciding or committing
	ahead     atomic.Int32 // entries that are not durable yet

	// Guarded by the partition's mutex.
	queue   []*core.Command
	running bool

	// The running goroutine's.
	state   core.State // nil until loaded
	version uint64
	size    int // grows with each event, so a state that has grown is reloaded and weighed again
}

func (l *lane) Pinned() bool { return l.running || l.open.Load() > 0 }

// Run decides what is queued, until nothing is.
func (l *lane) Run() {
	p := l.partition
	var commands []*core.Command
	for {
		p.mu.Lock()
		if len(l.queue) == 0 {
			if l.running = false; cap(commands) <= 4 {
				l.queue = commands[:0]
			}
			p.lanes.Weigh(l, laneOverhead+min(l.size, p.heaviest))
			p.lanes.Trim()
			p.mu.Unlock()
			return
		}
		commands, l.queue = l.queue, commands[:0]
		p.mu.Unlock()

		for _, c := range commands {
			p.kernel.enqueue(l.execute(c))
		}
		clear(commands)
	}
}

// execute takes one command to the write that will answer it.
func (l *lane) execute(c *core.Command) write {
	w := write{partition: l.partition, lane: l, command: c}
	var err error
	if c.Expired() {
		err = core.ErrTimeout
	} else if err = l.partition.ctx.Err(); err == nil {
		err = l.decide(c, &w)
	}
	if err != nil {
		w.entry, w.records, w.earlier = nil, nil, nil
		w.refusal = core.AsError(err, core.ErrFailed)
		if l.state != nil && w.refusal.Code != core.ErrForbidden.Code {
			w.version = l.version
		}
		if cause := errors.Unwrap(w.refusal); cause != nil && l.partition.ctx.Err() == nil {
			l.partition.kernel.Logger.Error("a command failed", "ref", c.Ref, "command", c.Name, "requestId", c.RequestID, "error", core.Describe(cause))
		}
	} else if w.entry != nil {
		l.ahead.Add(1)
	}
	return w
}

// decide gives w a new entry or an earlier one. An error is an answer that is not recorded.
func (l *lane) decide(c *core.Command, w *write) (err error) {
	defer core.Recover(&err)
	earlier, err := l.findRequest(c.RequestID)
	if err != nil {
		return err
	}
	c.InDoubt = false // the log has just said what became of any earlier attempt
	if earlier != nil && earlier.ID == c.ID {
		w.earlier = earlier
		return nil
	}
	if c.Claim != nil {
		if w.records, err = l.claim(c); err != nil || c.Name == "" {
			return err
		}
	}
	if err := l.load(); err != nil {
		return err
	}

	// A decision may change the decoded command, so a second attempt decodes it afresh.
	decider := c.Decider
	c.Decider = nil
	var refusal *core.Error
	if decider == nil {
		decider, refusal = l.partition.kernel.Model.Bind(c)
	}
	switch {
	case decider == nil && (earlier != nil || refusal.Status() == core.Failed):
		return refusal
	case refusal != nil && earlier == nil:
	case earlier != nil && c.Source.Guarded() && !decider.Permits(c.Principal, l.state, earlier):
		return core.ErrForbidden
	case earlier != nil && !decider.Matches(earlier):
		return core.ErrRequestIDReused
	case earlier != nil:
		w.earlier = earlier
		return nil
	default:
		refusal = l.guard(c, decider)
	}
	// Recording a stranger's attempt would let them use up the aggregate's request ids.
	if resent := c.Source == core.Derived || c.Source == core.Queued; refusal != nil && (!resent || refusal == core.ErrForbidden) {
		return refusal
	}

	w.entry = l.newEntry(c)
	if decider != nil {
		w.entry.Fingerprint = decider.Fingerprint()
	}
	if refusal == nil {
		records, err := decider.Decide(c, l.state, w.entry)
		if err == nil {
			w.records = append(w.records, records...)
			return l.evolve(c, w.entry)
		}
		if refusal = core.AsError(err, core.ErrFailed); refusal.Status() == core.Failed {
			return refusal
		}
	}
	w.entry.Code, w.entry.Message = refusal.Code, refusal.Message
	return nil
}

func (l *lane) claim(c *core.Command) ([]store.Record, error) {
	if err := l.catchUp(); err != nil {
		return nil, err
	}
	return c.Claim(l.partition.ctx)
}

func (l *lane) guard(c *core.Command, decider core.Decider) *core.Error {
	switch exists := l.version > 0; {
	case !exists && decider.Presence() == core.MustExist:
		return core.ErrNotFound.Withf("there is no %s %q", c.Ref.Aggregate, c.Ref.ID)
	case c.Source.Guarded() && !decider.Permits(c.Principal, l.state, nil):
		return core.ErrForbidden
	case exists && decider.Presence() == core.MustBeNew:
		return core.ErrExists.Withf("%s %q already exists", c.Ref.Aggregate, c.Ref.ID)
	case c.Expect && c.ExpectedVersion != l.version:
		return core.ErrVersionMismatch.Withf("the version is %d, not %d", l.version, c.ExpectedVersion)
	}
	return nil
}

func (l *lane) newEntry(c *core.Command) *store.Entry {
	return &store.Entry{
		Stream: l.stream, Version: l.version, Time: l.partition.kernel.Now().UTC().Truncate(time.Microsecond),
		ID: c.ID, RequestID: c.RequestID, Command: c.Name,
		Subject: c.Principal.Subject, Roles: c.Principal.Roles,
		Correlation: c.Correlation, Cause: c.Cause, Trace: c.Trace,
	}
}

// evolve moves the state past a new entry. It decodes the stored bytes, as a replay will.
func (l *lane) evolve(c *core.Command, entry *store.Entry) error {
	if len(entry.Events) == 0 {
		return nil
	}
	entry.Version++
	if c.Wait.Route != "" {
		entry.Wait = c.Wait
	}
	state := l.state
	l.state = nil // stays so if Evolve fails or panics half-way
	if err := state.Evolve(entry); err != nil {
		return core.Because(core.ErrFailed, err)
	}
	l.state, l.version = state, entry.Version
	l.partition.seen.note(digest.OfVersion(l.stream, l.version))
	for _, event := range entry.Events {
		l.size += len(event.Data)
	}
	return nil
}

func (l *lane) findRequest(requestID string) (*store.Entry, error) {
	p := l.partition
	if !p.seen.note(digest.OfRequest(l.stream, requestID)) {
		return nil, nil
	}
	// The first attempt may still be on its way to the disk.
	if err := l.catchUp(); err != nil {
		return nil, err
	}
	if p.seen.takeTurn() {
		defer p.seen.endTurn()
	}
	ctx, cancel := context.WithTimeout(p.ctx, storeTimeout)
	defer cancel()
	earlier, err := p.kernel.Store.FindRequest(ctx, l.stream, requestID)
	if err != nil {
		return nil, core.Because(core.ErrUnavailable, fmt.Errorf("looking up a request id: %w", err))
	}
	return earlier, nil
}

func (l *lane) load() (err error) {
	if l.state != nil {
		return nil
	}
	p := l.partition
	if !l.mayHave(1) {
		l.state = p.kernel.Model.New(l.stream)
		return nil
	}
	if err := l.catchUp(); err != nil {
		return err
	}
	state, version, size, err := p.kernel.Model.Load(p.ctx, l.stream, l.mayHave)
	if err == nil {
		l.state, l.version, l.size = state, version, size
	}
	return err
}

// mayHave reports whether the aggregate may have reached a version.
func (l *lane) mayHave(version uint64) bool {
	return l.partition.seen.mayHold(digest.OfVersion(l.stream, version))
}

// catchUp waits until the store has every entry that this lane has made.
func (l *lane) catchUp() error {
	if l.ahead.Load() == 0 {
		return nil
	}
	return l.partition.Commit()
}
