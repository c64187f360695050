package pebble

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/baton-go/baton/store"
	"github.com/baton-go/baton/store/storetest"
)

// watched calls before ahead of each change to the disk, which fails if before does.
func watched(fs vfs.FS, before func(errorfs.Op) error) vfs.FS {
	return errorfs.Wrap(fs, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind.ReadOrWrite() != errorfs.OpIsWrite {
			return nil
		}
		return before(op)
	}))
}

// A history is what a store should hold after each commit that was tried.
type history struct {
	models       []storetest.Model
	acknowledged atomic.Int64
}

// play makes random commits until one fails. Now and then it has Pebble flush, and later compact.
func (h *history) play(t *testing.T, s *Store, w *storetest.Writer, seed uint64, commits int) error {
	random := rand.New(rand.NewPCG(seed, 0))
	h.models = []storetest.Model{{}}
	for n := 1; n <= commits; n++ {
		entries, records := storetest.RandomCommit(random)
		err := w.Write(t.Context(), entries, records)
		h.models = append(h.models, h.models[n-1].With(entries, records))
		if err != nil {
			return err
		}
		h.acknowledged.Store(int64(n))
		if n%4 == 0 {
			_, err := s.db.AsyncFlush()
			check(t, err)
		}
	}
	return nil
}

// checkRecovered checks that a disk holds exactly the first so many commits, for some number from
// least to most, and that the store there works.
func (h *history) checkRecovered(t *testing.T, fs vfs.FS, least, most int64) {
	t.Helper()
	s := mustOpen(t, fs)
	var entries int
	for _, head := range s.heads {
		entries += int(head)
	}
	for _, model := range h.models[least:min(int(most)+1, len(h.models))] {
		if model.Len() == entries {
			model.Check(t, s)
			fresh := storetest.Deposit(store.NewStream("fresh", "", "1"), "r")
			check(t, storetest.NewWriter(t, s).Write(t.Context(), []*store.Entry{fresh}, nil))
			check(t, s.Close())
			return
		}
	}
	t.Fatalf("%d entries survived, but the %d acknowledged commits had %d", entries, least, h.models[least].Len())
}

// G1: a crash keeps synced bytes, and none or some of the others.
func TestACrashAtAnyMomentLosesNothingAcknowledged(t *testing.T) {
	t.Parallel()
	type crash struct {
		disk        *vfs.MemFS
		least, most int64
	}
	var (
		h       history
		mu      sync.Mutex
		crashes []crash
		random  = rand.New(rand.NewPCG(3, 4))
		disk    = vfs.NewCrashableMem()
	)
	s := mustOpen(t, watched(disk, func(errorfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		if random.IntN(2) == 0 {
			least := h.acknowledged.Load()
			clone := disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * random.IntN(2), RNG: random})
			crashes = append(crashes, crash{clone, least, h.acknowledged.Load() + 1})
		}
		return nil
	}))
	check(t, h.play(t, s, storetest.NewWriter(t, s), 1, 30))
	check(t, s.Close())
	if len(crashes) < 20 {
		t.Fatalf("only %d crashes were tried", len(crashes))
	}
	for _, c := range crashes {
		h.checkRecovered(t, c.disk, c.least, c.most)
	}
}

// F7, G1: whichever write fails, there is no false acknowledgement, hang or exit.
func TestAFailedWriteBreaksTheStoreCleanly(t *testing.T) {
	t.Parallel()
	syncs := []errorfs.OpKind{errorfs.OpFileSync, errorfs.OpFileSyncData}
	for file, kinds := range map[string][]errorfs.OpKind{
		".log":     append(syncs, errorfs.OpCreate, errorfs.OpFileWrite),
		".sst":     append(syncs, errorfs.OpCreate, errorfs.OpFileWrite),
		"MANIFEST": append(syncs, errorfs.OpFileWrite),
		indexFile:  append(syncs, errorfs.OpCreate, errorfs.OpFileWrite),
		"pebble":   nil, // every write, as on a disk that has gone
	} {
		for _, allowed := range []int64{0, 3, 7} {
			t.Run(fmt.Sprintf("%s after %d", file, allowed), func(t *testing.T) {
				t.Parallel()
				var (
					h     history
					armed atomic.Bool
					seen  atomic.Int64
					disk  = vfs.NewCrashableMem()
				)
				s := mustOpen(t, watched(disk, func(op errorfs.Op) error {
					chosen := strings.Contains(op.Path, file) && (kinds == nil || slices.Contains(kinds, op.Kind))
					if armed.Load() && chosen && seen.Add(1) > allowed {
						return syscall.ENOSPC
					}
					return nil
				}))
				w := storetest.NewWriter(t, s)
				armed.Store(true)
				err := h.play(t, s, w, uint64(allowed), 1000)
				if !errors.Is(err, store.ErrBroken) || !errors.Is(err, syscall.ENOSPC) {
					t.Fatalf("the commit's error is %v", err)
				}
				if _, err := s.Claim(t.Context(), 0, "writer"); !errors.Is(err, store.ErrBroken) {
					t.Fatalf("a later write's error is %v", err)
				}
				acknowledged := h.acknowledged.Load()
				check(t, s.db.Flush()) // a writer that waits for one is not stuck
				h.models[acknowledged].Check(t, s)
				_ = s.Close()

				h.checkRecovered(t, disk.CrashClone(vfs.CrashCloneCfg{}), acknowledged, acknowledged+1)
				h.checkRecovered(t, disk, acknowledged, acknowledged+1)
			})
		}
	}
}

// F7: a start on a disk that fails says why, and harms nothing.
func TestAFailedWriteDuringAStartIsReported(t *testing.T) {
	t.Parallel()
	var h history
	disk := vfs.NewCrashableMem()
	s := mustOpen(t, disk)
	check(t, h.play(t, s, storetest.NewWriter(t, s), 1, 3))
	crashed := disk.CrashClone(vfs.CrashCloneCfg{})
	for allowed := int64(0); ; allowed++ {
		var seen atomic.Int64
		disk := crashed.CrashClone(vfs.CrashCloneCfg{})
		s, err := eager(t, watched(disk, func(op errorfs.Op) error {
			if op.Kind != errorfs.OpLock && seen.Add(1) > allowed {
				return syscall.ENOSPC
			}
			return nil
		}))
		if err == nil {
			_ = s.Close()
			return
		}
		if !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("after %d writes, the error is %v", allowed, err)
		}
		h.checkRecovered(t, disk, 3, 3)
	}
}

// F7: commits are refused before the disk is full, and go on once there is room.
func TestANearlyFullDiskRefusesCommits(t *testing.T) {
	t.Parallel()
	disk := vfs.NewMem()
	disk.TestingSetDiskUsage(vfs.DiskUsage{TotalBytes: 10 << 30, AvailBytes: 200 << 20})
	s := mustOpen(t, disk)
	w := storetest.NewWriter(t, s)
	entries := []*store.Entry{storetest.Deposit(storetest.Account(1), "r")}
	if err := w.Write(t.Context(), entries, nil); !errors.Is(err, store.ErrFull) {
		t.Fatalf("the commit's error is %v", err)
	}
	storetest.Model{}.Check(t, s)
	check(t, s.Drop(t.Context(), "making/room/"))

	disk.TestingSetDiskUsage(vfs.DiskUsage{TotalBytes: 10 << 30, AvailBytes: 300 << 20})
	check(t, w.Write(t.Context(), entries, nil))
	storetest.Model{}.With(entries, nil).Check(t, s)
}

// G1: Pebble itself shows a write while its sync is still under way.
func TestNothingIsShownBeforeItsSync(t *testing.T) {
	t.Parallel()
	var armed atomic.Bool
	release := make(chan struct{})
	s := mustOpen(t, watched(vfs.NewMem(), func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileSyncData && armed.Load() {
			<-release
		}
		return nil
	}))
	w := storetest.NewWriter(t, s)
	armed.Store(true)
	finishSync := sync.OnceFunc(func() { close(release) })
	defer finishSync()

	entries, records := []*store.Entry{storetest.Deposit(storetest.Account(1), "r")}, []store.Record{{Key: "k", Value: []byte("v")}}
	committed := make(chan error, 1)
	go func() { committed <- w.Write(t.Context(), entries, records) }()
	for unsynced := []byte(nil); unsynced == nil; {
		unsynced, _ = get(s.db, recordKey(nil, "k"))
	}
	storetest.Model{}.Check(t, s)
	values, err := s.Get(t.Context(), "k")
	found, _ := s.FindRequest(t.Context(), storetest.Account(1), "r")
	if err != nil || values[0] != nil || found != nil || len(committed) > 0 {
		t.Fatalf("before the sync: record %q, request %v, %d answers, error %v", values, found, len(committed), err)
	}

	finishSync()
	check(t, <-committed)
	storetest.Model{}.With(entries, records).Check(t, s)
}

func TestADamagedTableFailsTheReadAndNotTheProcess(t *testing.T) {
	t.Parallel()
	disk := vfs.NewMem()
	s := mustOpen(t, disk)
	check(t, storetest.NewWriter(t, s).Write(t.Context(), nil, []store.Record{{Key: "k", Value: []byte("precious")}}))
	check(t, s.db.Flush())
	names, err := disk.List(s.dir)
	check(t, err)
	for _, name := range names {
		if strings.HasSuffix(name, ".sst") {
			data, err := disk.UnsafeGetFileDataBuffer(disk.PathJoin(s.dir, name))
			check(t, err)
			data[bytes.Index(data, []byte("precious"))] = 'P'
		}
	}
	if values, err := s.Get(t.Context(), "k"); err == nil {
		t.Fatalf("read %q", values)
	}
	if _, err := s.Claim(t.Context(), 0, "writer"); !errors.Is(err, store.ErrBroken) || !strings.Contains(err.Error(), ".sst is damaged") {
		t.Fatalf("a later write's error is %v", err)
	}
}

func TestAStartRereadsOnlyTheTail(t *testing.T) {
	t.Parallel()
	var h history
	disk := vfs.NewMem()
	s := mustOpen(t, disk)
	check(t, h.play(t, s, storetest.NewWriter(t, s), 1, 50))
	check(t, s.Close())
	if reread := mustOpen(t, disk).tails[0].entries; reread >= s.tailEntries {
		t.Fatalf("the start read %d of %d entries", reread, h.models[50].Len())
	}
}

// compacting calls began whenever a compaction creates a file.
type compacting struct {
	vfs.FS
	began func()
}

func (c compacting) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if category == compactionFile {
		c.began()
	}
	return c.FS.Create(name, category)
}

func TestCompactionsWaitUntilAfterTheStart(t *testing.T) {
	t.Parallel()
	disk := vfs.NewMem()
	backlog, err := pebble.Open("data/pebble", &pebble.Options{
		FS: disk, DisableAutomaticCompactions: true, L0StopWritesThreshold: 100, Logger: engineLogger{},
	})
	check(t, err)
	for range 20 {
		check(t, backlog.Flush())
		check(t, backlog.Set(recordKey(nil, "k"), []byte("v"), pebble.Sync))
	}
	check(t, backlog.Close())

	// If the start waited for a compaction, the two would wait for each other.
	opened, began := make(chan struct{}), make(chan struct{})
	mustOpen(t, compacting{disk, sync.OnceFunc(func() { <-opened; close(began) })})
	close(opened)
	<-began
}
