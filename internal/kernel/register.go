package kernel

import (
	"sync"
	"time"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/digest"
	"github.com/baton-go/baton/store"
)

// A register knows which requests and versions a partition's log cannot hold, which spares most
// commands a read of the store. Until it is complete, the log may hold any.
type register struct {
	completed chan struct{}
	turn      chan struct{}

	mu     sync.Mutex
	filter *filter
}

func newRegister(entries uint64) *register {
	r := &register{completed: make(chan struct{}), turn: make(chan struct{}, 1), filter: newFilter(2 * entries)}
	if entries == 0 {
		close(r.completed)
	}
	return r
}

func (r *register) complete() bool {
	select {
	case <-r.completed:
		return true
	default:
		return false
	}
}

// note adds a mark, and reports whether the log may already hold what it stands for.
func (r *register) note(mark digest.Mark) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.filter.add(mark) || !r.complete()
}

// mayHold is note without the adding.
func (r *register) mayHold(mark digest.Mark) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.complete() || r.filter.mayHave(mark)
}

// takeTurn lets one lane at a time go on while the register is incomplete. Hundreds asking the
// store at once would leave the filling so little of the processors that it took ten times as long.
// If it reports true, the lane must end its turn.
func (r *register) takeTurn() bool {
	if r.complete() {
		return false
	}
	select {
	case <-r.completed:
		return false
	case r.turn <- struct{}{}:
		return true
	}
}

func (r *register) endTurn() { <-r.turn }

// fillRegister loads the marks of the log that the tenure found.
func (p *Partition) fillRegister() {
	r := p.seen
	log := digest.Reader{
		Store: p.kernel.Store, Partition: p.Number(), Head: p.lease.Head,
		Yield: func(marks []digest.Mark) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.filter.insert(marks...)
		},
		Mend: func(made store.Record) { p.WriteSoon([]store.Record{made}, func(error) {}) },
	}
	for failures := 1; ; failures++ {
		err := log.Read(p.ctx)
		if err == nil {
			break
		}
		if !core.Sleep(p.ctx, core.Backoff(failures, 100*time.Millisecond, 5*time.Second)) {
			return
		}
		p.kernel.Logger.Warn("could not read a partition's request ids", "partition", p.lease.Partition, "error", err)
	}
	close(r.completed)
}
