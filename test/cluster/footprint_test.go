package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"
)

const (
	// smallCache is full early in a run, so that its filling is not taken for a leak.
	smallCache = 128 << 10

	// A node's share is 5 or 6 partitions, and its pools keep what their busiest moment needed. The
	// heap's allowance also covers the filters of request ids, which take 2 bytes for each entry.
	heapAllowance      = 2 << 20
	goroutineAllowance = 30

	fewestFootprints = 6
)

// A footprint is what a process holds.
type footprint struct {
	Heap       int // live bytes
	Goroutines int
	Profiles   string // say where they come from
}

func (f footprint) String() string {
	return fmt.Sprintf("%.2f MiB of live heap and %d goroutines", float64(f.Heap)/(1<<20), f.Goroutines)
}

func ownFootprint() footprint {
	runtime.GC()
	runtime.GC() // a sync.Pool takes two to empty
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	var profiles strings.Builder
	for _, name := range []string{"goroutine", "heap"} {
		_ = pprof.Lookup(name).WriteTo(&profiles, 1) // a Builder takes everything
	}
	return footprint{int(memory.HeapAlloc), runtime.NumGoroutine(), profiles.String()}
}

// footprintAtRest measures a node while the cluster is whole and the callers wait.
func (w *workload) footprintAtRest(n *node) footprint {
	w.settle()
	w.quiet.Lock()
	defer w.quiet.Unlock()
	f := askFor[footprint](n, "footprint")
	calls := w.calls.Load()
	w.t.Logf("after %d calls, node %s has %v", calls, n.Name, f)
	check(w.t, os.WriteFile(filepath.Join(w.t.ArtifactDir(), fmt.Sprint("profiles-", calls)), []byte(f.Profiles), 0o600))
	return f
}

// checkFlat compares the medians of a run's first and last thirds.
func checkFlat(t *testing.T, all []footprint) {
	if len(all) < fewestFootprints {
		t.Logf("it takes %d rounds to tell whether memory and goroutines are flat", fewestFootprints)
		return
	}
	third := len(all) / 3
	early, late := median(all[:third]), median(all[len(all)-third:])
	t.Logf("in the first third, %v; in the last, %v", early, late)
	if late.Heap > early.Heap+heapAllowance || late.Goroutines > early.Goroutines+goroutineAllowance {
		t.Error("that is a leak (G8); the profiles are among the artifacts")
	}
}

func median(all []footprint) footprint {
	var heaps, goroutines []int
	for _, f := range all {
		heaps, goroutines = append(heaps, f.Heap), append(goroutines, f.Goroutines)
	}
	slices.Sort(heaps)
	slices.Sort(goroutines)
	return footprint{Heap: heaps[len(all)/2], Goroutines: goroutines[len(all)/2]}
}
