package storetest

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/baton-go/baton/store"
)

// A Load makes commits like a busy bank's: deposits to random accounts, under fresh request ids.
// It reuses what it returns, so that it costs little beside the store.
type Load struct {
	streams   []store.Stream
	documents []string
	entries   []*store.Entry
	records   []store.Record
}

// NewLoad returns a load whose commits have this many entries and documents.
func NewLoad(accounts, entries, documents int) *Load {
	l := &Load{entries: deposits("", "", entries), records: make([]store.Record, documents)}
	for n := range accounts {
		l.streams, l.documents = append(l.streams, Account(n)), append(l.documents, "d/statement/"+string(Account(n)))
	}
	return l
}

// Next returns a commit, which lasts until the next call.
func (l *Load) Next() ([]*store.Entry, []store.Record) {
	for _, e := range l.entries {
		id := rand.Uint64()
		e.Stream, e.RequestID = l.streams[rand.IntN(len(l.streams))], strconv.FormatUint(id, 16)
		binary.BigEndian.PutUint64(e.ID[8:], id)
	}
	for i := range l.records {
		l.records[i] = store.Record{Key: l.documents[rand.IntN(len(l.documents))], Value: document}
	}
	return l.entries, l.records
}

var document = []byte(`{"version":1234,"value":{"balance":123400,"entries":1234}}`)

// Benchmark times a store's commits and reads, on 16 partitions.
func Benchmark(b *testing.B, place func(testing.TB) Opener) {
	start := func(b *testing.B) *fixture {
		f := &fixture{TB: b, opener: place(b)}
		f.Writer = NewWriter(b, f.open(16))
		return f
	}
	for _, shape := range []struct{ accounts, entries, documents int }{
		{10_000, 1, 0}, {10_000, 128, 0}, {10_000, 256, 0}, {10_000, 256, 64}, {1, 256, 0}, {1_000_000, 256, 0},
	} {
		b.Run(fmt.Sprintf("commit/accounts=%d/entries=%d/documents=%d", shape.accounts, shape.entries, shape.documents), func(b *testing.B) {
			f, load := start(b), NewLoad(shape.accounts, shape.entries, shape.documents)
			for b.Loop() {
				entries, records := load.Next()
				f.write(entries, records...)
			}
			b.ReportMetric(float64(b.N*shape.entries)/b.Elapsed().Seconds(), "entries/s")
		})
	}
	b.Run("read", func(b *testing.B) { benchmarkReads(b, start(b)) })
}

func benchmarkReads(b *testing.B, f *fixture) {
	const accounts = 10_000
	ctx, s, load := b.Context(), f.Store, NewLoad(accounts, 256, 64)
	var known []store.Entry
	for range 1200 {
		entries, records := load.Next()
		f.write(entries, records...)
		known = append(known, *entries[0])
	}
	for _, read := range []struct {
		name string
		call func() error
	}{
		{"partition/entries=1000", func() error { return errorOf(s.ReadPartition(ctx, rand.IntN(16), rand.Uint64N(10_000), 1000)) }},
		{"stream/entries=10", func() error { return errorOf(s.ReadStream(ctx, load.streams[rand.IntN(accounts)], 5, 10)) }},
		{"request/absent", func() error { return errorOf(s.FindRequest(ctx, load.streams[rand.IntN(accounts)], "absent")) }},
		{"request/present", func() error {
			e := &known[rand.IntN(len(known))]
			return errorOf(s.FindRequest(ctx, e.Stream, e.RequestID))
		}},
		{"get/keys=1", func() error { return errorOf(s.Get(ctx, load.documents[rand.IntN(accounts)])) }},
		{"get/keys=100", func() error { return errorOf(s.Get(ctx, load.documents[rand.IntN(accounts-100):][:100]...)) }},
		{"scan/records=100", func() error {
			return errorOf(s.Scan(ctx, store.Range{Prefix: "d/", After: load.documents[rand.IntN(accounts)], Limit: 100}))
		}},
	} {
		b.Run(read.name, func(b *testing.B) {
			for b.Loop() {
				if err := read.call(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
