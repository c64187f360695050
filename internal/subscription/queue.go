package subscription

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/ledger"
	"github.com/baton-go/baton/internal/view"
	"github.com/baton-go/baton/store"
)

const (
	maxQueues = 1024 // aggregates that one runner handles at once
	// Past this size, a runner's queues drop what they are given, and read it back later.
	heldBytes = 4 << 20
)

// A queue is one aggregate's unfinished entries. It has a goroutine until it is empty.
// The runner's mutex guards it.
type queue struct {
	runner  *runner
	stream  store.Stream
	done    uint64 // the last version finished
	hold    uint64 // the checkpoint stays before this position
	entries []*store.Entry
	spilled bool           // there may be entries in the store that it was not given
	resumes *ledger.Parked // if set, this record covers the queue, and it holds no checkpoint
	trouble string
}

func (r *runner) begin(stream store.Stream, done, hold uint64) *queue {
	q := &queue{runner: r, stream: stream, done: done, hold: hold}
	if r.queues[stream] = q; r.loaded {
		r.workers.Add(1)
		r.service.pool.Go(q)
	}
	return q
}

func (r *runner) push(q *queue, e *store.Entry) {
	if q.spilled = q.spilled || r.held > heldBytes; !q.spilled {
		q.entries, r.held = append(q.entries, e), r.held+e.Size()
	}
}

// release takes a queue's entries out of it.
func (r *runner) release(q *queue) []*store.Entry {
	entries := q.entries
	for _, e := range entries {
		r.held -= e.Size()
	}
	q.entries = nil
	return entries
}

func (r *runner) end(q *queue) {
	delete(r.queues, q.stream)
	if r.advanced.Store(time.Now().UnixMilli()); r.full {
		r.nudge()
	}
}

// Run handles the queue until it is empty or parked.
func (q *queue) Run() {
	r := q.runner
	defer r.workers.Done()
	for r.running.Err() == nil {
		entries, ok := r.more(q)
		if !ok || !r.deliver(q, entries) {
			return
		}
	}
}

// more returns the entries that follow the queue's last, or else ends the queue.
func (r *runner) more(q *queue) (entries []*store.Entry, ok bool) {
	r.mu.Lock()
	entries, spilled, taken := r.release(q), q.spilled, r.taken.Load()
	entries = slices.DeleteFunc(entries, func(e *store.Entry) bool { return e.Version <= q.done })
	inOrder := len(entries) > 0 && entries[0].Version == q.done+1 && entries[len(entries)-1].Version == q.done+uint64(len(entries))
	switch {
	case inOrder:
		r.mu.Unlock()
		return entries, true
	case len(entries) == 0 && !spilled:
		if r.end(q); q.resumes != nil {
			r.unpark(q.stream)
		}
		r.mu.Unlock()
		return nil, false
	}
	q.spilled = false
	r.mu.Unlock()

	ok = r.insist(func() (err error) {
		entries, err = r.service.Store.ReadStream(r.running, q.stream, q.done, readLimit)
		return err
	})
	// The runner has yet to come to the later ones, and will give them to a queue then.
	entries = slices.DeleteFunc(entries, func(e *store.Entry) bool { return e.Position > taken })
	if len(entries) > 0 {
		r.mu.Lock()
		q.spilled = true
		r.mu.Unlock()
	}
	return entries, ok
}

// deliver handles entries in order, with retries. It reports false if the queue is not to go on.
func (r *runner) deliver(q *queue, entries []*store.Entry) bool {
	most := 1
	if r.Batches || r.buffer != nil {
		most = len(entries)
	}
	for failures := 0; len(entries) > 0 && r.running.Err() == nil; {
		batch := entries[:min(most, len(entries))]
		step, err := r.handle(batch, failures > 0 || q.resumes != nil)
		behind, _ := errors.AsType[*view.Behind](err)
		switch {
		case err == nil:
			r.advance(q, batch, step)
			entries, failures = entries[len(batch):], 0
		case r.running.Err() != nil:
		case behind != nil:
			r.mu.Lock()
			q.done, q.spilled = behind.Version, true
			r.mu.Unlock()
			return true
		case len(batch) > 1 && !isHold(err):
			most = 1 // to find the entry at fault
		default:
			failures++
			pause, again := r.judge(q, batch[0], err, failures)
			if !again {
				r.park(q, entries, step, err)
				return false
			}
			core.Sleep(r.running, pause)
		}
	}
	return true
}

func (r *runner) advance(q *queue, batch []*store.Entry, step *ledger.Step) {
	last := batch[len(batch)-1]
	r.mu.Lock()
	defer r.mu.Unlock()
	q.done, q.hold, q.trouble = last.Version, max(q.hold, last.Position+1), ""
	if len(r.failing) > 0 && r.wants(last) {
		clear(r.failing)
	}
	for _, e := range batch {
		if r.skipped[e.Position] {
			r.signal(e, nil, core.ErrSkipped)
		} else {
			r.signal(e, step, nil)
		}
	}
}

// handle makes one attempt. Again says that there may have been an earlier one in this tenure.
func (r *runner) handle(batch []*store.Entry, again bool) (_ *ledger.Step, err error) {
	defer core.Recover(&err)
	batch = r.withoutSkipped(batch)
	if r.buffer != nil {
		return nil, r.apply(batch)
	}
	if r.Derive != nil && r.wants(batch[0]) {
		return r.step(batch[0], again)
	}
	batch = slices.DeleteFunc(slices.Clone(batch), func(e *store.Entry) bool { return len(e.Events) == 0 || !r.wants(e) })
	if len(batch) == 0 {
		return nil, nil
	}
	ctx, cancel := r.callContext()
	defer cancel()
	return nil, r.Handle(ctx, r.generation, batch)
}

// withoutSkipped empties the entries that an operator skipped. A view still counts their versions.
func (r *runner) withoutSkipped(batch []*store.Entry) []*store.Entry {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.skipped) == 0 {
		return batch
	}
	batch = slices.Clone(batch)
	for i, e := range batch {
		if r.skipped[e.Position] {
			batch[i] = new(*e)
			batch[i].Events = nil
		}
	}
	return batch
}

func (r *runner) apply(batch []*store.Entry) error {
	// The buffer's last write of the document may still be on its way.
	if err := r.commit(); err != nil {
		return err
	}
	records, err := view.Apply(r.handling, r.service.Store, r.space, r.View, batch)
	if err != nil {
		return err
	}
	return r.commit(records...)
}

func (r *runner) commit(records ...store.Record) error {
	if err := r.partition.Commit(records...); err != nil {
		return core.Because(core.ErrUnavailable, err)
	}
	return nil
}

func (r *runner) callContext() (context.Context, context.CancelFunc) {
	if r.Timeout == 0 {
		return r.handling, func() {}
	}
	return context.WithTimeout(r.handling, r.Timeout)
}
