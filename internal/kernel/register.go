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

	mu     sync.Mutex
	filter *filter       // nil until it is complete
	early  []digest.Mark // noted before that
}

// openRegister begins to load the marks of the log that the tenure found.
func (p *Partition) openRegister() {
	p.seen = &register{tried: make(chan struct{}), turn: make(chan struct{}, 1)}
	if p.lease.Head == 0 {
		p.fillRegister() // it reads nothing, and so is complete before the first command
	} else {
		go p.fillRegister()
	}
}

// note adds a mark, and reports whether the log may already hold what it stands for.
func (r *register) note(mark digest.Mark) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.filter == nil {
		r.early = append(r.early, mark)
		return true
	}
	return r.filter.add(mark)
}

// mayHold is note without the adding.
func (r *register) mayHold(mark digest.Mark) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.filter == nil || r.filter.mayHave(mark)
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

func (p *Partition) fillRegister() {
	r, found := p.seen, newFilter(2*p.lease.Head)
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
	found.insert(r.early...)
	r.filter, r.early = found, nil
}
