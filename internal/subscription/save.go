package subscription

import (
	"slices"
	"time"

	"github.com/baton-go/baton/internal/view"
	"github.com/baton-go/baton/store"
)

const (
	// Progress is saved this long after it is made: soon when there is little of it, and later
	// under load, so that many entries cost one write of a document.
	soonestSave    = 20 * time.Millisecond
	latestSave     = 200 * time.Millisecond
	latestViewSave = time.Second
	pausePerEntry  = 2 * time.Millisecond
	// maxDirty is how many changed documents make a save come early.
	maxDirty = 4096
)

// pauseAfter is the time from the save that is about to be made to the next.
func (r *runner) pauseAfter(previous time.Duration) time.Duration {
	latest := latestSave
	if r.buffer != nil {
		latest = latestViewSave
	}
	if r.unsaved == 0 {
		return min(2*previous, latest) // only a slow queue is keeping the checkpoint back
	}
	return min(max(time.Duration(r.unsaved)*pausePerEntry, soonestSave), latest)
}

// save writes the changed documents and the checkpoint. One save is on its way at a time.
func (r *runner) save() {
	r.saving <- struct{}{}
	r.mu.Lock()
	defer r.mu.Unlock()
	var flush view.Flush
	if r.buffer != nil {
		r.buffer.SaveAll(&flush)
	}
	checkpoint := r.taken.Load()
	for _, q := range r.queues {
		if q.resumes == nil {
			checkpoint = min(checkpoint, q.hold-1)
		}
	}
	if r.unsaved = 0; checkpoint > r.saved {
		r.saved = checkpoint
		flush.Records = append(flush.Records, r.space.Checkpoint(r.partition.Number(), checkpoint))
	}
	if len(flush.Records) == 0 {
		<-r.saving
		return
	}
	r.partition.WriteSoon(flush.Records, func(error) {
		flush.Done()
		<-r.saving
	})
}

// saveAwaited writes the documents that somebody is waiting for, and then signals.
func (r *runner) saveAwaited(entries []*store.Entry) {
	flush := view.Flush{Records: make([]store.Record, 0, len(entries))}
	entries = slices.DeleteFunc(entries, func(e *store.Entry) bool {
		return r.queues[e.Stream] != nil || !r.buffer.Save(&flush, e.Stream) // then its queue signals
	})
	r.partition.Write(flush.Records, func(err error) {
		flush.Done()
		for i := 0; i < len(entries) && err == nil; i++ {
			r.signal(entries[i], nil, nil)
		}
	})
}

// redo gives a queue the entries of a document that the buffer could not make.
func (r *runner) redo(stream store.Stream, version uint64) {
	if r.queues[stream] == nil {
		r.begin(stream, version, r.saved+1).spilled = true
	}
}
