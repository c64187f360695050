package storetest

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/baton-go/baton/store"
)

// FullEntry returns an entry with every field set, to values that a store might be tempted to change.
func FullEntry() *store.Entry {
	return &store.Entry{
		Stream: store.NewStream("order", "ten'ant", `ü/"日本" \x 🙂`),
		Time:   time.Date(1999, 12, 31, 23, 59, 59, 999_999_000, time.UTC),
		ID:     [16]byte{0: 0xff, 15: 1}, RequestID: `a "b", {c}`, Command: "place", Fingerprint: [16]byte{7: 7},
		Events: []store.Event{
			{Name: "placed", Revision: math.MaxUint32, Data: []byte(` {"z":"\u0000", "a":"\ud800","a":1e999999} `)},
			{Name: "NULL", Data: []byte("\"\xff\"")},
		},
		Results: []byte(`{"n":123456789012345678901234567890}`), Code: "order.late", Message: "two\nlines",
		Subject: "alice", Roles: []string{"admin", "", "a,b"},
		Correlation: [16]byte{3: 3}, Cause: "saga/1", Trace: "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01",
		Wait: store.Wait{Node: "node-1", ID: math.MaxUint64, Deadline: -1, Route: "statement"},
	}
}

func entriesAreKept(f *fixture) {
	entries := []*store.Entry{FullEntry(), {Stream: store.NewStream("", "", "")}, Deposit(Account(1), "r"), rejection(Account(1), "s")}
	f.write(entries)
	Model{}.With(entries, nil).Check(f, f.Store)
}

func deposits(stream store.Stream, prefix string, count int) (entries []*store.Entry) {
	for i := range count {
		entries = append(entries, Deposit(stream, fmt.Sprint(prefix, i)))
	}
	return entries
}

func logIsPaged(f *fixture) {
	stream := accountIn(1)
	entries := deposits(stream, "r", 1500)
	for commit := range slices.Chunk(entries, 700) {
		f.write(commit)
	}
	for _, after := range []uint64{0, 1, 511, 512, 699, 700, 1499, 1500, 1501, math.MaxUint64} {
		for _, limit := range []int{1, 3, 130} {
			want := entries[min(after, 1500):]
			want = want[:min(limit, len(want))]
			what := fmt.Sprintf("%d after %d", limit, after)
			equalLists(f, "partition: "+what, must(f.Store.ReadPartition(f.Context(), 1, after, limit))(f), want)
			equalLists(f, "stream: "+what, must(f.Store.ReadStream(f.Context(), stream, after, limit))(f), want)
		}
	}
	for _, limit := range []int{0, math.MaxInt} {
		equalLists(f, "with no limit", must(f.Store.ReadPartition(f.Context(), 1, 1400, limit))(f), entries[1400:])
	}
	equalLists(f, "heads", must(f.Store.Heads(f.Context()))(f), []uint64{0, 1500, 0, 0})
	equalLists(f, "an empty partition", must(f.Store.ReadPartition(f.Context(), 2, 0, 10))(f), nil)
}

func streamsAreApart(f *fixture) {
	var entries []*store.Entry
	for n := range 20 { // each name is a prefix of the next
		stream := store.NewStream("a", "", strings.Repeat("x", n+1))
		entries = append(entries, rejection(stream, "first"), Deposit(stream, "second"), rejection(stream, "third"))
	}
	f.write(entries)
	Model{}.With(entries, nil).Check(f, f.Store)

	absent := store.NewStream("a", "other", "x")
	equalLists(f, "an absent stream", must(f.Store.ReadStream(f.Context(), absent, 0, 10))(f), nil)
	equal(f, "another stream's request", must(f.Store.FindRequest(f.Context(), absent, "first"))(f), nil)
	equal(f, "an absent request", must(f.Store.FindRequest(f.Context(), entries[0].Stream, "fourth"))(f), nil)
}

func hashesAreComplete(f *fixture) {
	// More than a store would hand over in one call.
	entries := append(deposits(accountIn(2), "r", 21_000), rejection(accountIn(2), "last"))
	for commit := range slices.Chunk(entries, 7000) {
		f.write(commit)
	}
	checkHashes(f, f.Store, 2, entries)
	checkHashes(f, f.Store, 3, nil)
}

func pagesAreBounded(f *fixture) {
	stream := accountIn(0)
	entries := deposits(stream, "r", 7)
	var records []store.Record
	for i, e := range entries {
		e.Events[0].Data = jsonOfSize(1 << 20)
		if i == 5 {
			e.Events[0].Data = jsonOfSize(5 << 20)
		}
		records = append(records, store.Record{Key: fmt.Sprint(i), Value: e.Events[0].Data})
	}
	f.write(entries, records...)
	for what, count := range map[string]int{
		"ReadPartition": len(must(f.Store.ReadPartition(f.Context(), 0, 0, 100))(f)),
		"ReadStream":    len(must(f.Store.ReadStream(f.Context(), stream, 0, 100))(f)),
		"Scan":          len(must(f.Store.Scan(f.Context(), store.Range{Limit: 100}))(f)),
	} {
		if count == 0 || count == len(entries) {
			f.Errorf("%s returned %d of %d large items", what, count, len(entries))
		}
	}
	equalLists(f, "an entry larger than a page", must(f.Store.ReadPartition(f.Context(), 0, 5, 1))(f), entries[5:6])
	equalLists(f, "records", scanAll(f, f.Store, store.Range{Limit: 100}), records)
}

func nothingIsShared(f *fixture) {
	given, r := FullEntry(), record("key", "value")
	f.write([]*store.Entry{given}, r)
	want := FullEntry()
	want.Position, want.Version = 1, 1
	equal(f, "the entry after Commit", given, want)

	found := must(f.Store.FindRequest(f.Context(), want.Stream, want.RequestID))(f)
	for _, e := range []*store.Entry{given, found} {
		_ = append(e.Results, "overflow"...)
		equal(f, "an event after the results grew", e.Events[0], want.Events[0])
		clear(e.Results)
		clear(e.Events[0].Data)
		clear(e.Roles)
		*e = store.Entry{}
	}
	clear(r.Value)
	clear(must(f.Store.Get(f.Context(), "key"))(f)[0])
	clear(must(f.Store.Scan(f.Context(), store.Range{Limit: 1}))(f)[0].Value)
	clear(must(f.Store.Heads(f.Context()))(f))
	Model{}.With([]*store.Entry{want}, []store.Record{record("key", "value")}).Check(f, f.Store)
}
