package kernel

import (
	"sync"
	"time"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/digest"
	"github.com/baton-go/baton/store"
)

// longestTurnWait keeps a slow look-up from holding up other aggregates for long.
const longestTurnWait = 100 * time.Millisecond

// A register knows which requests and versions a partition's log cannot hold, which spares most
// commands a read of the store. Until it is complete, the log may hold any.
type register struct {
	tried chan struct{} // closed once the first attempt to fill it has ended
	turn  chan struct{}

	mu       sync.Mutex
	filter   *filter
	complete bool
}

func newRegister(entries uint64) *register {
	return &register{tried: make(chan struct{}), turn: make(chan struct{}, 1), filter: newFilter(0), complete: entries == 0}
}

// note adds a mark, and reports whether the log may already hold what it stands for.
func (r *register) note(mark digest.Mark) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.filter.add(mark) || !r.complete
}

// mayHold is note without the adding.
func (r *register) mayHold(mark digest.Mark) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.complete || r.filter.mayHave(mark)
}

// takeTurn lets one lane at a time ask the store while the register is being filled. Hundreds at
// once would leave the filling so little of the processors that it took five times as long.
// If it reports true, the lane must end its turn.
func (r *register) takeTurn() bool {
	select {
	case r.turn <- struct{}{}:
		return true
	case <-r.tried:
	case <-time.After(longestTurnWait):
	}
	return false
}

func (r *register) endTurn() { <-r.turn }

// fillRegister loads the marks of the log that the tenure found. They get a filter of their own, so
// that the filling never waits for a lane.
func (p *Partition) fillRegister() {
	r := p.seen
	if r.complete {
		close(r.tried)
		return
	}
	found := newFilter(2 * p.lease.Head)
	log := digest.Reader{
		Store: p.kernel.Store, Partition: p.Number(), Head: p.lease.Head, Timeout: storeTimeout,
		Yield: func(marks []digest.Mark) { found.insert(marks...) },
		Mend:  func(made store.Record) { p.WriteSoon([]store.Record{made}, func(error) {}) },
	}
	err := log.Read(p.ctx)
	close(r.tried)
	for failures := 1; err != nil; failures++ {
		if !core.Sleep(p.ctx, core.Backoff(failures, 100*time.Millisecond, 5*time.Second)) {
			return
		}
		p.kernel.Logger.Warn("could not read a partition's request ids", "partition", p.lease.Partition, "error", err)
		err = log.Read(p.ctx)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.filter.join(found)
	r.complete = true
}
