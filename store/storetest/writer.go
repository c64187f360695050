package storetest

import (
	"context"
	"fmt"
	"testing"

	"github.com/baton-go/baton/store"
)

// A Writer holds every partition of a store, and numbers entries as the kernel would.
// It is for one goroutine.
type Writer struct {
	Store    store.Store
	Leases   []store.Lease
	versions map[store.Stream]uint64
	batches  []store.Batch
}

// NewWriter claims the partitions of a store that has no entries yet, as the node "writer".
func NewWriter(t testing.TB, s store.Store) *Writer {
	t.Helper()
	w := &Writer{versions: map[store.Stream]uint64{}}
	w.Resume(t, s)
	return w
}

// Resume claims the partitions of the store, which has been opened again.
func (w *Writer) Resume(t testing.TB, s store.Store) {
	t.Helper()
	w.Store, w.Leases = s, nil
	for partition := range s.Partitions() {
		w.Leases = append(w.Leases, must(s.Claim(t.Context(), partition, "writer"))(t))
	}
}

// Write gives the entries their positions and versions, and commits them, with the records under
// partition 0. A fenced batch is an error.
func (w *Writer) Write(ctx context.Context, entries []*store.Entry, records []store.Record) error {
	if w.batches == nil {
		w.batches = make([]store.Batch, len(w.Leases))
	}
	for p := range w.batches {
		w.batches[p] = store.Batch{Lease: w.Leases[p], Entries: w.batches[p].Entries[:0]}
	}
	w.batches[0].Records = records
	for _, e := range entries {
		b := &w.batches[e.Stream.Partition(len(w.batches))]
		if e.Version = w.versions[e.Stream]; len(e.Events) > 0 {
			e.Version++
			w.versions[e.Stream] = e.Version
		}
		b.Entries = append(b.Entries, e)
		e.Position = b.Head + uint64(len(b.Entries))
	}
	var batches []store.Batch
	for _, b := range w.batches {
		if len(b.Entries)+len(b.Records) > 0 {
			batches = append(batches, b)
		}
	}

	fenced, err := w.Store.Commit(ctx, batches)
	if err == nil && len(fenced) > 0 {
		err = fmt.Errorf("partitions %v were fenced", fenced)
	}
	if err != nil {
		for _, e := range entries {
			if len(e.Events) > 0 {
				w.versions[e.Stream]--
			}
		}
		return err
	}
	for _, b := range batches {
		w.Leases[b.Partition].Head += uint64(len(b.Entries))
	}
	return nil
}
