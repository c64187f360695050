package topic

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/ledger"
	"github.com/baton-go/baton/store"
)

// Intake is the name under which operators see parked messages.
const Intake = "baton.intake"

// Unreadable stands for the aggregate in the ref of a message that names none.
const Unreadable = "unreadable"

const (
	backlogPrefix = "q/b/"
	messagePrefix = "q/m/"
	// Past this many, an aggregate's commands wait with the broker, and in time hold up their shard.
	maxBacklog = 10_000
)

// A Backlog is parked messages, in order. An aggregate has one for a failed command and those that
// came after it. A command that came early, or an unreadable message, has one to itself, and so
// holds up nothing. No partition owns these records: any node may be given a topic's shard.
type Backlog struct {
	Stream store.Stream `json:"stream"`
	Alone  core.ID      `json:"alone,omitzero"`
	IDs    []core.ID    `json:"ids"` // of the messages, each of which is a record

	// The rest is about the first message.
	RequestID string    `json:"requestId"`
	Error     string    `json:"error"`
	Since     time.Time `json:"since"`
	Retries   int       `json:"retries,omitzero"`
	// Next is when it is tried again. Zero means that it waits for an operator.
	Next time.Time `json:"next,omitzero"`
	Skip bool      `json:"skip,omitzero"`
}

func backlogKey(stream store.Stream) string { return backlogPrefix + string(stream) + "\x00" }

func (l *Backlog) key() string {
	if l.Alone == (core.ID{}) {
		return backlogKey(l.Stream)
	}
	return backlogKey(l.Stream) + l.Alone.String()
}

func (l *Backlog) messageKey(id core.ID) string {
	return messagePrefix + strings.TrimPrefix(l.key(), backlogPrefix) + "/" + id.String()
}

// Stuck reports whether the first message has failed. If not, the backlog is being worked off.
func (l *Backlog) Stuck() bool { return l.Error != "" }

// failed notes why the first message has no outcome, and when to try it again.
func (l *Backlog) failed(j *job, failure *core.Error, now time.Time) {
	l.RequestID, l.Error = j.command.RequestID, failure.Error()
	l.Next = now.Add(core.Backoff(l.Retries+1, time.Second, 5*time.Minute))
}

func (b *Bus) parkUnreadable(ctx context.Context, m *message, why error) error {
	id := core.DeriveID(core.ID{}, m.Topic+m.ID+string(m.Body), 0)
	l := &Backlog{Stream: store.NewStream(Unreadable, "", id.String()), Alone: id, RequestID: id.String()}
	l.Since, l.Error = b.Now().UTC(), describeUnreadable(m, why)
	b.Logger.Error("the intake parked a message", "error", l.Error)
	return b.append(ctx, l, id, m)
}

func describeUnreadable(m *message, why error) string {
	return strings.ToValidUTF8(fmt.Sprintf("the message %.80q on %s is unreadable: %.500s", m.ID, m.Topic, why), "?")
}

func (b *Bus) park(ctx context.Context, j *job, m *message, failure *core.Error) error {
	c := &j.command
	l := &Backlog{Stream: c.Stream, Since: b.Now().UTC()}
	if l.failed(j, failure, l.Since); isEarly(failure) {
		l.Alone = c.ID
	}
	if err := b.append(ctx, l, c.ID, m); err != nil {
		return err
	}
	b.Logger.Warn("the intake parked a command", "ref", c.Ref, "command", c.Name, "requestId", c.RequestID, "error", failure)
	b.warn(j, failure)
	return nil
}

var errBehind = core.ErrParked.Withf("an earlier command of the aggregate is parked; this one is kept, and runs after it")

// lookUp returns the backlog of a command's aggregate, if any, and whether the command is marked as skipped.
func (b *Bus) lookUp(ctx context.Context, c *core.Command) (l *Backlog, wasSkipped bool, err error) {
	key := backlogKey(c.Stream)
	values, err := b.Store.Get(ctx, key, skipped.key(c))
	if err != nil {
		return nil, false, err
	}
	l, err = ledger.Decode[Backlog](key, values[0])
	return l, values[1] != nil, err
}

// parkBehind adds a message to its aggregate's backlog.
func (b *Bus) parkBehind(ctx context.Context, j *job, m *message, l *Backlog) error {
	c := &j.command
	if len(l.IDs) >= maxBacklog {
		return fmt.Errorf("%s has %d parked commands", c.Ref, len(l.IDs))
	}
	// Should the backlog have ended meanwhile, this one is due at once.
	now := b.Now().UTC()
	if err := b.append(ctx, &Backlog{Stream: c.Stream, RequestID: c.RequestID, Since: now, Next: now}, c.ID, m); err != nil {
		return err
	}
	if l.Stuck() && !strings.HasPrefix(l.Error, core.ErrOutdated.Code) {
		b.warn(j, errBehind)
	}
	return nil
}

// append stores a message, and then lists it in the backlog that has fresh's key, or else in fresh.
func (b *Bus) append(ctx context.Context, fresh *Backlog, id core.ID, m *message) error {
	if _, err := ledger.Update(ctx, b.Store, fresh.messageKey(id), func(*message) (*message, error) { return m, nil }); err != nil {
		return err
	}
	_, err := ledger.Update(ctx, b.Store, fresh.key(), func(l *Backlog) (*Backlog, error) {
		if l == nil {
			l = new(*fresh)
		}
		if slices.Contains(l.IDs, id) {
			return nil, nil
		}
		l.IDs = append(l.IDs, id)
		return l, nil
	})
	return err
}

// change applies f to a backlog if id is still its first message. An empty backlog is deleted.
func change(ctx context.Context, s store.Store, key string, id core.ID, f func(*Backlog)) error {
	for {
		old, err := s.Get(ctx, key)
		if err != nil {
			return err
		}
		l, err := ledger.Decode[Backlog](key, old[0])
		if l == nil || l.IDs[0] != id {
			return err
		}
		var record store.Record
		if f(l); len(l.IDs) > 0 {
			if record, err = ledger.Encode(key, l); err != nil {
				return err
			}
		}
		if swapped, err := s.Swap(ctx, key, old[0], record.Value); swapped || err != nil {
			return err
		}
	}
}

// Backlogs lists up to limit of them.
func Backlogs(ctx context.Context, r store.Reader, limit int) ([]*Backlog, error) {
	return ledger.List[Backlog](ctx, r, backlogPrefix, limit)
}

// Order has an aggregate's parked messages tried now. Skip, unless nil, is the request id of one to give up.
func Order(ctx context.Context, s store.Store, stream store.Stream, skip *string, now time.Time) error {
	backlogs, err := ledger.List[Backlog](ctx, s, backlogKey(stream), maxBacklog)
	backlogs = slices.DeleteFunc(backlogs, func(l *Backlog) bool { return !l.Stuck() })
	if err == nil && len(backlogs) == 0 {
		return core.ErrNotFound.Withf("%s has nothing parked under that ref", Intake)
	}
	slices.SortStableFunc(backlogs, func(a, b *Backlog) int { return a.Since.Compare(b.Since) })
	named := func(l *Backlog) bool { return skip != nil && *skip == l.RequestID }
	if err == nil && skip != nil && !slices.ContainsFunc(backlogs, named) {
		return ledger.ErrParkedElsewhere(Intake, backlogs[0].RequestID)
	}
	for i := 0; i < len(backlogs) && err == nil; i++ {
		err = change(ctx, s, backlogs[i].key(), backlogs[i].IDs[0], func(l *Backlog) { l.Next, l.Skip = now, l.Skip || named(l) })
	}
	return err
}
