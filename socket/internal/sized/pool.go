// Package sized recycles values that own a byte buffer, by the buffer's size.
package sized

import (
	"math/bits"
	"sync"
)

const (
	smallestShift = 6  // 64 bytes
	largestShift  = 22 // 4 MiB

	// Largest is the most that is recycled. Anything larger is left to the garbage collector.
	Largest = 1 << largestShift
)

// A Pool keeps one free list for each power of two. Its zero value is ready to use.
type Pool[T any] struct {
	classes [largestShift + 1]sync.Pool
}

// Get returns a value whose buffer holds size bytes. If it has none, it returns nil
// and the capacity that a new buffer must have for Put to keep it.
func (p *Pool[T]) Get(size int) (value *T, capacity int) {
	shift := bits.Len(uint(max(size, 1<<smallestShift) - 1))
	if shift > largestShift {
		return nil, size
	}
	value, _ = p.classes[shift].Get().(*T)
	return value, 1 << shift
}

// Put takes back a value whose buffer has a capacity that came from Get.
func (p *Pool[T]) Put(value *T, capacity int) {
	if capacity <= Largest {
		p.classes[bits.Len(uint(capacity-1))].Put(value)
	}
}
