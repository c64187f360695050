// Package timer stores scheduled commands, and sends each once when its time has come.
//
// A timer is two records in its aggregate's partition. The first, under the aggregate and the
// timer's key, is the truth: a decision sets, replaces or deletes it without reading it. The
// second, an alarm, sorts by time and may be stale. Only the alarms that are due are in memory.
package timer

import (
	"context"
	"time"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/ledger"
	"github.com/baton-go/baton/store"
)

const timerPrefix, alarmPrefix = "t", "a"

// A Timer is a command that an aggregate has scheduled.
type Timer struct {
	ID      core.ID        `json:"id"` // also its command's
	Stream  store.Stream   `json:"stream"`
	Key     string         `json:"key"`
	At      time.Time      `json:"at"`
	Command ledger.Command `json:"command"`
	Sender  core.Principal `json:"sender,omitzero"`
}

type alarm struct {
	ID     core.ID      `json:"id"`
	Stream store.Stream `json:"stream"`
	Key    string       `json:"key"`
	// Claimed is the timer, once it is too late to cancel and its command is for another aggregate.
	Claimed  *Timer `json:"claimed,omitzero"`
	Attempts int    `json:"attempts,omitzero"`
	Error    string `json:"error,omitempty"`
}

func timerKey(stream store.Stream, key string) string {
	return timerPrefix + string(stream) + "\x00" + key
}

// alarmKey rounds up, so that no alarm rings early.
func alarmKey(partition int, at time.Time, id core.ID) string {
	return core.Place(alarmPrefix, partition, uint64(max(at.Add(time.Microsecond-1).UnixMicro(), 0))) + string(id[:])
}

func ringsAt(key string) time.Time {
	return time.UnixMicro(int64(core.NumberIn(alarmPrefix, key))).UTC()
}

// Set returns the records that schedule t, in place of any timer under its key.
func Set(t *Timer, partitions int) ([]store.Record, error) {
	truth, err := ledger.Encode(timerKey(t.Stream, t.Key), t)
	if err != nil {
		return nil, err
	}
	ring, err := ledger.Encode(alarmKey(t.Stream.Partition(partitions), t.At, t.ID), &alarm{ID: t.ID, Stream: t.Stream, Key: t.Key})
	return []store.Record{truth, ring}, err
}

// Cancel returns the record that deletes the timer under a key, if there is one.
func Cancel(stream store.Stream, key string) store.Record {
	return store.Record{Key: timerKey(stream, key)}
}

// A Pending is a timer that has not fired.
type Pending struct {
	Timer
	Next     time.Time // later than At after a failure
	Attempts int
	Error    string
}

// Soonest returns a partition's pending timers that ring by a time, up to limit. With the zero
// time, it returns the first to ring.
func Soonest(ctx context.Context, r store.Reader, partition int, by time.Time, limit int) ([]Pending, error) {
	var pending []Pending
	for record, err := range ledger.Scan(ctx, r, store.Range{Prefix: core.Within(alarmPrefix, partition), Limit: min(limit, 1000)}) {
		if err != nil {
			return nil, err
		}
		if len(pending) == limit || !by.IsZero() && ringsAt(record.Key).After(by) {
			break
		}
		a, err := ledger.Decode[alarm](record.Key, record.Value)
		if err != nil {
			return nil, err
		}
		t, err := a.timer(ctx, r)
		if err != nil {
			return nil, err
		}
		if t != nil {
			pending = append(pending, Pending{*t, ringsAt(record.Key), a.Attempts, a.Error})
		}
	}
	return pending, nil
}

// timer returns the alarm's timer, or nil if it has been cancelled or replaced.
func (a *alarm) timer(ctx context.Context, r store.Reader) (*Timer, error) {
	if a.Claimed != nil {
		return a.Claimed, nil
	}
	t, err := ledger.Get[Timer](ctx, r, timerKey(a.Stream, a.Key))
	if err != nil {
		return nil, core.Because(core.ErrUnavailable, err)
	}
	if t == nil || t.ID != a.ID {
		return nil, nil
	}
	return t, nil
}
