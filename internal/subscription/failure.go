package subscription

import (
	"errors"
	"strings"
	"time"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/ledger"
	"github.com/baton-go/baton/store"
)

const (
	// With this many aggregates failing and none succeeding, the fault is not theirs.
	systemic = 3
	// A parked aggregate is tried again this often, at doubling intervals.
	maxResumes   = 10
	firstResume  = 3 * time.Minute
	maxErrorText = 2000
)

// Permanent marks an error that no retry can cure.
type Permanent struct{ Err error }

func (p *Permanent) Error() string { return p.Err.Error() }

// Unwrap returns the error that was marked.
func (p *Permanent) Unwrap() error { return p.Err }

// Hold marks an error that is not the entry's fault, so that it is retried without end.
type Hold struct{ Err error }

func (h *Hold) Error() string { return h.Err.Error() }

// Unwrap returns the error that was marked.
func (h *Hold) Unwrap() error { return h.Err }

func isPermanent(err error) bool { return errors.As(err, new(*Permanent)) }

// isHold is also true of the runtime's own passing troubles: busy, unavailable, outdated.
func isHold(err error) bool {
	e, ok := errors.AsType[*core.Error](err)
	return !isPermanent(err) && (ok && e.Retry && core.Reserved(e.Code) || errors.As(err, new(*Hold)))
}

// judge says whether a failed entry is tried again, and when.
func (r *runner) judge(q *queue, e *store.Entry, err error, failures int) (pause time.Duration, again bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	q.trouble = errorText(err)
	if failures&(failures-1) == 0 {
		r.service.Logger.Warn("a subscription failed", "subscription", r.Name, "ref", core.RefOf(r.service.Context, e.Stream),
			"version", e.Version, "attempt", failures, "error", core.Describe(err))
	}
	pause = core.Backoff(failures, r.Retry.First, r.Retry.Most)
	switch {
	case isPermanent(err):
		return 0, false
	case isHold(err):
		return core.Backoff(failures, 100*time.Millisecond, 5*time.Second), true
	case errors.As(err, new(*core.Panic)), r.buffer != nil, q.resumes != nil:
		return pause, failures < r.Retry.Attempts
	}
	if len(r.failing) < systemic {
		r.failing[q.stream] = true
	}
	return pause, failures < r.Retry.Attempts || len(r.failing) >= systemic
}

// park sets an aggregate aside from the first of entries on.
func (r *runner) park(q *queue, entries []*store.Entry, step *ledger.Step, cause error) {
	e, now := entries[0], r.service.Now().UTC()
	row := &ledger.Parked{Stream: e.Stream, Version: e.Version, Position: e.Position, RequestID: e.RequestID, Error: errorText(cause), Since: now}
	if q.resumes != nil && q.resumes.Version == e.Version {
		row.Since, row.Resumes = q.resumes.Since, q.resumes.Resumes+1
	}
	if !isPermanent(cause) && row.Resumes < maxResumes {
		row.Next = now.Add(firstResume << row.Resumes)
	}
	record, err := ledger.Encode(r.space.ParkedKey(r.partition.Number(), e.Stream), row)
	if err != nil || r.commit(record) != nil {
		return // the queue holds the checkpoint, so the next tenure meets the entry again
	}
	r.service.Logger.Error("a subscription parked an aggregate", "subscription", r.Name, "ref", core.RefOf(r.service.Context, e.Stream),
		"version", e.Version, "error", core.Describe(cause))

	r.mu.Lock()
	defer r.mu.Unlock()
	r.parked[e.Stream] = row
	delete(r.failing, e.Stream)
	r.end(q)
	r.signal(e, step, r.errParked(e.Stream))
	for _, later := range append(entries[1:], r.release(q)...) {
		r.signal(later, nil, r.errParked(e.Stream))
	}
}

func (r *runner) errParked(stream store.Stream) *core.Error {
	return ledger.ErrParked(r.Name, core.RefOf(r.service.Context, stream))
}

func (r *runner) unpark(stream store.Stream) {
	delete(r.parked, stream)
	r.unparking.Add(1)
	r.partition.Write([]store.Record{{Key: r.space.ParkedKey(r.partition.Number(), stream)}}, func(error) { r.unparking.Add(-1) })
}

// resume reads a parked aggregate back from the log, and reports whether there was room to.
func (r *runner) resume(row *ledger.Parked) bool {
	if r.queues[row.Stream] != nil || len(r.queues) >= maxQueues || r.taken.Load() < row.Position {
		return false
	}
	q := r.begin(row.Stream, row.Version-1, row.Position)
	q.spilled, q.resumes = true, row
	return true
}

func (r *runner) resumeDue() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.loaded || len(r.parked) == 0 {
		return
	}
	now := r.service.Now()
	for _, row := range r.parked {
		if !row.Next.IsZero() && !now.Before(row.Next) {
			r.resume(row)
		}
	}
}

// obey carries out an operator's order, and reports false if it must be given again later.
func (r *runner) obey(order *ledger.Order) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	row := r.parked[order.Stream]
	if !r.loaded || row == nil {
		return r.loaded
	}
	if !r.resume(row) {
		return false
	}
	// The new queue cannot look at the entry before this lock is let go.
	if order.Skip == row.Position {
		record, err := ledger.Encode(r.space.SkipKey(r.partition.Number(), row.Position), row)
		r.skipped[row.Position] = err == nil && r.commit(record) == nil
	}
	return true
}

func errorText(err error) string {
	text := err.Error()
	return strings.ToValidUTF8(text[:min(len(text), maxErrorText)], "?")
}
