package topic

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/ledger"
	"github.com/baton-go/baton/store"
)

// Nudge has the parked messages that are due tried now, rather than within a second.
func (b *Bus) Nudge() {
	select {
	case b.nudged <- struct{}{}:
	default:
	}
}

// retryParked works off the due backlogs of the partitions that this node holds, until ctx ends.
func (b *Bus) retryParked(ctx context.Context) {
	for {
		if err := b.retryDue(ctx); err != nil && ctx.Err() == nil {
			b.Logger.Warn("could not retry the parked commands", "error", err)
		}
		select {
		case <-time.After(time.Second):
		case <-b.nudged:
		case <-ctx.Done():
			return
		}
	}
}

func (b *Bus) retryDue(ctx context.Context) (failed error) {
	held := b.Held()
	for record, err := range ledger.Scan(ctx, b.Store, store.Range{Prefix: backlogPrefix}) {
		if err != nil {
			return err
		}
		l, err := ledger.Decode[Backlog](record.Key, record.Value)
		for l != nil && !l.Next.IsZero() && !b.Now().Before(l.Next) && slices.Contains(held, l.Stream.Partition(b.Store.Partitions())) {
			if err = b.retryFirst(ctx, l); err != nil {
				break
			}
			l, err = ledger.Get[Backlog](ctx, b.Store, record.Key)
		}
		if failed == nil {
			failed = err
		}
	}
	return failed
}

// retryFirst takes a backlog's first message out of it, or else sets when it is next tried.
func (b *Bus) retryFirst(ctx context.Context, l *Backlog) error {
	m, err := ledger.Get[message](ctx, b.Store, l.messageKey(l.IDs[0]))
	if err != nil {
		return err
	}
	if m == nil { // a repeat was listed just as the first copy finished
		return b.removeFirst(ctx, l)
	}
	j, err := b.read(ctx, m)
	if errors.Is(err, core.ErrUnavailable) {
		return err
	}
	if err != nil && !l.Skip {
		return change(ctx, b.Store, l.key(), l.IDs[0], func(l *Backlog) {
			if l.Retries++; !l.Skip {
				l.Error, l.Next = describeUnreadable(m, err), time.Time{}
			}
		})
	}
	if j == nil {
		return b.removeFirst(ctx, l)
	}
	_, wasSkipped, err := b.lookUp(ctx, &j.command)
	var failure *core.Error
	switch {
	case err != nil:
		return err
	case l.Skip || wasSkipped:
		failure = b.skip(ctx, j)
	default:
		failure = b.execute(ctx, j)
	}
	switch {
	case failure == nil:
		return b.removeFirst(ctx, l)
	case isPassing(failure):
		return failure
	case isEarly(failure) && l.Alone == core.ID{}:
		if err := b.park(ctx, j, m, failure); err != nil {
			return err
		}
		return b.removeFirst(ctx, l)
	}
	return change(ctx, b.Store, l.key(), l.IDs[0], func(l *Backlog) {
		if l.Retries++; !l.Skip {
			l.failed(j, failure, b.Now().UTC())
		}
	})
}

// skip records a rejection for a command, so that its sender can compensate and no repeat runs.
// If its aggregate cannot even be loaded, a mark stands in for the entry.
func (b *Bus) skip(ctx context.Context, j *job) (failure *core.Error) {
	j.command.Source, j.command.Cause, j.outdated = core.Derived, skippedBy, false
	if failure = b.execute(ctx, j); failure == nil || isPassing(failure) {
		return failure
	}
	if failure = b.mark(ctx, skipped, &j.command); failure != nil {
		return failure
	}
	return b.report(ctx, j, new(j.command.Refusal(core.Committed, core.ErrCommandSkipped)))
}

func (b *Bus) removeFirst(ctx context.Context, l *Backlog) error {
	id, now := l.IDs[0], b.Now().UTC()
	key := l.messageKey(id)
	// The message goes first: a listed id with no message counts as finished, so a crash leaves no litter.
	stored, err := b.Store.Get(ctx, key)
	if err == nil && stored[0] != nil {
		_, err = b.Store.Swap(ctx, key, stored[0], nil)
	}
	return errors.Join(err, change(ctx, b.Store, l.key(), id, func(l *Backlog) {
		*l = Backlog{Stream: l.Stream, Alone: l.Alone, IDs: l.IDs[1:], Since: now, Next: now}
	}))
}
