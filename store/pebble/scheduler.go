package pebble

import (
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
)

// A scheduler lets one compaction run at a time, and none until the first call of Done.
// With its own scheduler, Pebble's Open may begin a compaction and then wait seconds for it.
type scheduler struct {
	taken atomic.Bool // Pebble asks with its own lock held, so this cannot be under mu

	mu sync.Mutex
	db pebble.DBForCompaction // nil once it is closing
}

func newScheduler() *scheduler {
	s := &scheduler{}
	s.taken.Store(true)
	return s
}

func (s *scheduler) Register(_ int, db pebble.DBForCompaction) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.db = db
}

func (s *scheduler) Unregister() { s.Register(0, nil) }

func (s *scheduler) TrySchedule() (bool, pebble.CompactionGrantHandle) {
	return s.taken.CompareAndSwap(false, true), s
}

// Done passes the turn to a waiting compaction. Pebble does not ask twice, so the turn is freed
// before looking for one.
func (s *scheduler) Done() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.db != nil {
		s.taken.Store(false)
		if waiting, _ := s.db.GetWaitingCompaction(); !waiting || !s.taken.CompareAndSwap(false, true) || s.db.Schedule(s) {
			return
		}
	}
}

func (s *scheduler) UpdateGetAllowedWithoutPermission()                {}
func (s *scheduler) Started()                                          {}
func (s *scheduler) MeasureCPU(pebble.CompactionGoroutineKind)         {}
func (s *scheduler) CumulativeStats(pebble.CompactionGrantHandleStats) {}
