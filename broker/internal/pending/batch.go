package pending

import (
	"sync"
	"sync/atomic"

	"github.com/baton-go/baton/broker/driver"
)

// Batches is a cheaper [Set], for a client that takes a callback with each message: it locks and
// hashes once for a batch. The zero Batches is ready for use.
type Batches struct {
	mu    sync.Mutex
	open  map[*Batch]struct{}
	cause error
}

// A Batch holds publishes that await their results, by their places in it.
type Batch struct {
	owner   *Batches
	waiting []atomic.Pointer[driver.Publication]
	left    atomic.Int64
}

// Add returns nil, and reports the publishes as refused, after Abandon.
func (s *Batches) Add(publications []*driver.Publication) *Batch {
	b := &Batch{owner: s, waiting: make([]atomic.Pointer[driver.Publication], len(publications))}
	b.left.Store(int64(len(publications)))
	for i, p := range publications {
		b.waiting[i].Store(p)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cause != nil {
		b.abandon(driver.Refused(s.cause))
		return nil
	}
	if s.open == nil {
		s.open = map[*Batch]struct{}{}
	}
	s.open[b] = struct{}{}
	return b
}

// Abandon reports all that is waiting as unknown.
func (s *Batches) Abandon(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for b := range s.open {
		b.abandon(cause)
	}
	s.open, s.cause = nil, cause
}

// Report reports a result, unless that publish has one.
func (b *Batch) Report(place int, result error) {
	p := b.waiting[place].Swap(nil)
	if p == nil {
		return
	}
	p.Report(result)
	if b.left.Add(-1) == 0 {
		b.owner.mu.Lock()
		defer b.owner.mu.Unlock()
		delete(b.owner.open, b)
	}
}

func (b *Batch) abandon(result error) {
	for i := range b.waiting {
		if p := b.waiting[i].Swap(nil); p != nil {
			p.Report(result)
		}
	}
}
