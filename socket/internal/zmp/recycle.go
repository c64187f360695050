package zmp

import "github.com/baton-go/baton/socket/internal/sized"

var pool sized.Pool[Record]

// A record's state is twice the number of times it has been released, plus this bit while a lender keeps track of it.
const tracked = 1

// A Lease lets a user release a record. Of all its copies, only the first to be used has an effect.
type Lease struct {
	record *Record
	state  uint64
}

// Lease hands the record over.
func (r *Record) Lease() Lease { return Lease{r, r.state.Load()} }

// Release recycles the record. Its parts must not be used again.
func (r *Record) Release() { r.Lease().Release() }

// Release recycles the record, unless that has been done.
func (l Lease) Release() {
	r, loose := l.record, l.state&^tracked
	if r == nil || l.state != loose && r.state.CompareAndSwap(l.state, l.state+2) {
		return // its lender will find it
	}
	if r.state.CompareAndSwap(loose, loose+2) {
		r.toPool()
	}
}

// Footprint is the memory that the leased record holds, in bytes.
func (l Lease) Footprint() int {
	if l.record == nil {
		return 0
	}
	return l.record.Footprint()
}

func (r *Record) toPool() {
	if cap(r.ends) > 64 {
		r.ends, r.views = nil, nil
	}
	pool.Put(r, cap(r.body))
}

const (
	lenderSize = 128
	smallBody  = 256
	fewParts   = 4
)

// A lender provides one Reader's records. It keeps track of the last small ones, and takes
// back the oldest if that has been released by then: a third of the cost of going through the pool.
type lender struct {
	lent      [lenderSize]Lease
	head, len int
}

// get returns an empty record whose buffer holds size bytes.
func (l *lender) get(size int) *Record {
	r := l.reclaim()
	if r != nil && cap(r.body) < size {
		l.discard(r)
		r = nil
	}
	if r == nil {
		var capacity int
		if r, capacity = pool.Get(size); r == nil {
			r = &Record{body: make([]byte, 0, capacity)}
		}
	}
	r.body, r.ends = r.body[:0], r.ends[:0]
	return r
}

// reclaim returns the oldest record if it has been released. It gives up on one that has not if there is no more room.
func (l *lender) reclaim() *Record {
	if l.len == 0 {
		return nil
	}
	oldest := l.lent[l.head]
	inUse := oldest.record.state.Load() == oldest.state
	if inUse && l.len < lenderSize {
		return nil
	}
	l.lent[l.head] = Lease{}
	l.head, l.len = (l.head+1)%lenderSize, l.len-1
	if inUse && oldest.record.state.CompareAndSwap(oldest.state, oldest.state&^tracked) {
		return nil
	}
	return oldest.record
}

// discard takes back a record from get that was never lent.
func (l *lender) discard(r *Record) {
	r.state.And(^uint64(tracked))
	r.toPool()
}

// lend is called for a record from get once it is complete.
func (l *lender) lend(r *Record) {
	state := r.state.Load()
	wanted := state &^ tracked
	if cap(r.body) <= smallBody && cap(r.ends) <= fewParts {
		wanted |= tracked
		l.lent[(l.head+l.len)%lenderSize] = Lease{r, wanted}
		l.len++
	}
	if state != wanted {
		r.state.Store(wanted)
	}
}
