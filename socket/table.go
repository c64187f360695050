package socket

import "iter"

// A table gives rising ids to values, and finds them again without hashing:
// an id's low bits are its slot, and ids whose slot is taken are skipped.
type table[T any] struct {
	slots  []slot[T] // a power of two, at most half full
	len    int
	lastID uint64
}

type slot[T any] struct {
	id    uint64 // zero when free
	value T
}

// nextID uses up an id without storing anything.
func (t *table[T]) nextID() uint64 {
	t.lastID++
	return t.lastID
}

func (t *table[T]) slot(id uint64) *slot[T] { return &t.slots[id&uint64(len(t.slots)-1)] }

func (t *table[T]) add(value T) uint64 {
	if 2*t.len >= len(t.slots) {
		old := t.slots
		t.slots = make([]slot[T], max(4, 2*len(old)))
		for _, s := range old {
			if s.id != 0 {
				*t.slot(s.id) = s
			}
		}
	}
	for {
		id := t.nextID()
		if s := t.slot(id); s.id == 0 {
			s.id, s.value = id, value
			t.len++
			return id
		}
	}
}

// get returns nil for an unknown id. The pointer holds until the next add.
func (t *table[T]) get(id uint64) *T {
	if t.len == 0 || id == 0 || t.slot(id).id != id {
		return nil
	}
	return &t.slot(id).value
}

// remove takes out an id that is in the table.
func (t *table[T]) remove(id uint64) {
	*t.slot(id) = slot[T]{}
	t.len--
}

// all allows removal while it runs.
func (t *table[T]) all() iter.Seq2[uint64, *T] {
	return func(yield func(uint64, *T) bool) {
		for i := range t.slots {
			if s := &t.slots[i]; s.id != 0 && !yield(s.id, &s.value) {
				return
			}
		}
	}
}

// A fifo is a queue that keeps its storage.
type fifo[T any] struct {
	ring      []T // a power of two
	head, len int
}

func (q *fifo[T]) push(value T) {
	if q.len == len(q.ring) {
		larger := make([]T, max(4, 2*q.len))
		copy(larger[copy(larger, q.ring[q.head:]):], q.ring[:q.head])
		q.ring, q.head = larger, 0
	}
	q.ring[(q.head+q.len)&(len(q.ring)-1)] = value
	q.len++
}

// pop needs a queue that is not empty.
func (q *fifo[T]) pop() (value T) {
	value, q.ring[q.head] = q.ring[q.head], value
	q.head = (q.head + 1) & (len(q.ring) - 1)
	q.len--
	return value
}
