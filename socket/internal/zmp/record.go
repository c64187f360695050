package zmp

import (
	"sync/atomic"

	"github.com/baton-go/baton/socket/internal/sized"
)

// recordOverhead is about what a Record costs beside its buffer and its list of parts.
const recordOverhead = 128

// A Record is one whole message, in a recycled buffer.
type Record struct {
	Kind     Kind
	Sequence uint64

	body       []byte   // the parts, end to end
	ends       []int    // where each part ends in body
	views      [][]byte // what Parts returned
	next       *Record  // in a Queue
	generation atomic.Uint64
}

var records sized.Pool[Record]

func newRecord(size int) *Record {
	r, capacity := records.Get(size)
	if r == nil {
		r = &Record{body: make([]byte, 0, capacity)}
	}
	return r
}

// Release recycles the record. Its parts must not be used again.
func (r *Record) Release() {
	if cap(r.ends) > 64 {
		r.ends, r.views = nil, nil
	}
	r.body, r.ends = r.body[:0], r.ends[:0]
	records.Put(r, cap(r.body))
}

// A Lease lets a user release a record. Of all its copies, only the first to be used has an effect.
type Lease struct {
	record     *Record
	generation uint64
}

// Lease hands the record over.
func (r *Record) Lease() Lease { return Lease{r, r.generation.Load()} }

// Release recycles the record, unless that has been done.
func (l Lease) Release() {
	if l.record != nil && l.record.generation.CompareAndSwap(l.generation, l.generation+1) {
		l.record.Release()
	}
}

// Footprint is the memory that the leased record holds, in bytes.
func (l Lease) Footprint() int {
	if l.record == nil {
		return 0
	}
	return l.record.Footprint()
}

// grown moves the record into a buffer that holds size bytes.
func (r *Record) grown(size int) *Record {
	larger := newRecord(size)
	larger.Kind, larger.Sequence = r.Kind, r.Sequence
	larger.body = append(larger.body, r.body...)
	larger.ends = append(larger.ends, r.ends...)
	r.Release()
	return larger
}

// Body is all the parts, end to end.
func (r *Record) Body() []byte { return r.body }

// PartCount is the number of parts.
func (r *Record) PartCount() int { return len(r.ends) }

// Footprint is the memory that the record holds, in bytes.
func (r *Record) Footprint() int { return recordOverhead + cap(r.body) + 32*cap(r.ends) }

// Parts returns a view of each part. Appending to a part leaves the next alone.
func (r *Record) Parts() [][]byte {
	views, start := r.views[:0], 0
	for _, end := range r.ends {
		views = append(views, r.body[start:end:end])
		start = end
	}
	r.views = views
	return views
}

// A Queue holds records, first in, first out. A record is in one Queue at most.
type Queue struct{ head, tail *Record }

// Head is the oldest record, or nil.
func (q *Queue) Head() *Record { return q.head }

// Push adds the newest record.
func (q *Queue) Push(r *Record) {
	if q.head == nil {
		q.head = r
	} else {
		q.tail.next = r
	}
	q.tail = r
}

// Pop removes the oldest record, or returns nil.
func (q *Queue) Pop() *Record {
	r := q.head
	if r != nil {
		if q.head, r.next = r.next, nil; q.head == nil {
			q.tail = nil
		}
	}
	return r
}

// Footprint is the memory that the queued records hold, in bytes.
func (q *Queue) Footprint() (bytes int) {
	for r := q.head; r != nil; r = r.next {
		bytes += r.Footprint()
	}
	return bytes
}
