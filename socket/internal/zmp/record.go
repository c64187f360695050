package zmp

import "sync/atomic"

// recordOverhead is about what a Record costs beside its buffer and its list of parts.
const recordOverhead = 128

// A Record is one whole message, in a recycled buffer.
type Record struct {
	Kind     Kind
	Sequence uint64

	body  []byte   // the parts, end to end
	ends  []int    // where each part ends in body
	views [][]byte // what Parts returned
	next  *Record  // in a Queue
	state atomic.Uint64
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
