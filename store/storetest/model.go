package storetest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/baton-go/baton/store"
)

// A Model is what a store should hold. The zero Model is an empty store's.
type Model struct {
	entries []*store.Entry
	records map[string][]byte
}

// With returns the model after a commit.
func (m Model) With(entries []*store.Entry, records []store.Record) Model {
	next := Model{entries: slices.Concat(m.entries, entries), records: map[string][]byte{}}
	maps.Copy(next.records, m.records)
	for _, r := range records {
		if next.records[r.Key] = r.Value; r.Value == nil {
			delete(next.records, r.Key)
		}
	}
	return next
}

// Len is the number of entries.
func (m Model) Len() int { return len(m.entries) }

// Check fails the test unless every kind of read agrees with the model.
func (m Model) Check(t testing.TB, r store.Reader) {
	t.Helper()
	logs := make([][]*store.Entry, r.Partitions())
	streams := map[store.Stream][]*store.Entry{}
	for _, e := range m.entries {
		p := e.Stream.Partition(len(logs))
		logs[p] = append(logs[p], e)
		if len(e.Events) > 0 {
			streams[e.Stream] = append(streams[e.Stream], e)
		}
		equal(t, "request "+e.RequestID, must(r.FindRequest(t.Context(), e.Stream, e.RequestID))(t), e)
	}
	heads := must(r.Heads(t.Context()))(t)
	for p, log := range logs {
		equal(t, fmt.Sprint("head of partition ", p), heads[p], uint64(len(log)))
		equalLists(t, fmt.Sprint("partition ", p), pages(t, func(after uint64) ([]*store.Entry, error) {
			return r.ReadPartition(t.Context(), p, after, 50)
		}), log)
		checkHashes(t, r, p, log)
	}
	for stream, entries := range streams {
		equalLists(t, fmt.Sprintf("stream %q", stream), pages(t, func(after uint64) ([]*store.Entry, error) {
			return r.ReadStream(t.Context(), stream, after, 7)
		}), entries)
	}
	var records []store.Record
	for _, key := range slices.Sorted(maps.Keys(m.records)) {
		records = append(records, store.Record{Key: key, Value: m.records[key]})
	}
	equalLists(t, "records", scanAll(t, r, store.Range{Limit: 50}), records)
}

// pages reads a partition or a stream to its end. Either is numbered from 1 without gaps.
func pages(t testing.TB, read func(after uint64) ([]*store.Entry, error)) (all []*store.Entry) {
	t.Helper()
	for {
		page := must(read(uint64(len(all))))(t)
		if len(page) == 0 {
			return all
		}
		all = append(all, page...)
	}
}

func scanAll(t testing.TB, r store.Reader, span store.Range) (all []store.Record) {
	t.Helper()
	for {
		page := must(r.Scan(t.Context(), span))(t)
		if len(page) == 0 {
			return all
		}
		if len(page) > span.Limit {
			t.Fatalf("a scan for %d records returned %d", span.Limit, len(page))
		}
		all, span.After = append(all, page...), page[len(page)-1].Key
	}
}

func checkHashes(t testing.TB, r store.Reader, partition int, log []*store.Entry) {
	t.Helper()
	got, want := map[uint64]bool{}, map[uint64]bool{}
	for _, hash := range must(r.RequestHashes(t.Context(), partition))(t) {
		got[hash] = true
	}
	for _, e := range log {
		want[e.Stream.RequestHash(e.RequestID)] = true
	}
	if !maps.Equal(got, want) {
		t.Fatalf("partition %d: its %d hashes are not the %d of its log", partition, len(got), len(want))
	}
}

// RandomCommit returns one or more entries, and some records, over a few streams and keys.
func RandomCommit(random *rand.Rand) (entries []*store.Entry, records []store.Record) {
	for range 1 + random.IntN(8) {
		stream, requestID := Account(random.IntN(12)), fmt.Sprintf("%x", random.Uint64())
		e := Deposit(stream, requestID)
		switch random.IntN(8) {
		case 0:
			e = rejection(stream, requestID)
		case 1:
			e.Events = append(e.Events, store.Event{Name: "noted", Data: jsonOfSize(2 + random.IntN(6000))})
		}
		entries = append(entries, e)
	}
	for range random.IntN(5) {
		r := store.Record{Key: fmt.Sprintf("%d/%d", random.IntN(4), random.IntN(10))}
		if random.IntN(4) > 0 {
			r.Value = fmt.Append(nil, random.Uint64())
		}
		records = append(records, r)
	}
	return entries, records
}

func jsonOfSize(size int) []byte { return []byte(`"` + strings.Repeat("x", size-2) + `"`) }

func matchesModel(f *fixture) {
	random := rand.New(rand.NewPCG(1, 2))
	var model Model
	for step := 1; step <= 100; step++ {
		switch random.IntN(20) {
		case 0:
			prefix := fmt.Sprint(random.IntN(4), "/")
			f.ok(f.Store.Drop(f.Context(), prefix))
			maps.DeleteFunc(model.records, func(key string, _ []byte) bool { return strings.HasPrefix(key, prefix) })
		case 1:
			f.ok(f.Store.Close())
			f.Resume(f, f.open(partitions))
		default:
			entries, records := RandomCommit(random)
			f.write(entries, records...)
			model = model.With(entries, records)
		}
		if step%50 == 0 {
			model.Check(f, f.Store)
		}
	}
}
