package pebble

import (
	"testing"

	"github.com/baton-go/baton/store"
	"github.com/baton-go/baton/store/storetest"
)

func BenchmarkStore(b *testing.B) { storetest.Benchmark(b, inFolder) }

// BenchmarkStart opens 10,000,000 entries of 1,000,000 accounts, with a tail that is nearly full.
// Close writes nothing, so this is also a start after a crash.
func BenchmarkStart(b *testing.B) {
	open := inFolder(b)
	s, err := open(store.Options{Partitions: 16})
	check(b, err)
	w, load := storetest.NewWriter(b, s), storetest.NewLoad(1_000_000, 1024, 128)
	for range 39*tailEntries/1024 - 1 {
		entries, records := load.Next()
		check(b, w.Write(b.Context(), entries, records))
	}
	b.Logf("writing took %v", b.Elapsed())
	check(b, s.Close())
	for b.Loop() {
		s, err := open(store.Options{})
		check(b, err)
		b.StopTimer()
		check(b, s.Close())
		b.StartTimer()
	}
}
