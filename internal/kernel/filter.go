package kernel

import (
	"math/bits"

	"github.com/baton-go/baton/internal/digest"
)

// A filter remembers marks. It may claim one that it never saw, once or twice in a thousand,
// but never forgets one. It is a chain of split-block Bloom filters, at 2 bytes a mark.
type filter struct {
	layers [][]block
	room   int // marks that the last layer can still take
}

// A block is one cache line. A mark sets one bit in each word.
type block [8]uint64

const (
	marksPerBlock = 32
	firstBlocks   = 1 << 12
	// Each layer slows a look, so they grow fourfold while small, and only twofold from 4 MiB.
	largeBlocks = 1 << 16
	// Growth stops at 16 MiB a layer; the filter then fills up, and more lookups reach the store.
	mostBlocks = 1 << 18
)

func newFilter(expected uint64) *filter {
	f := &filter{}
	f.grow(int(min(max((expected+expected/4)/marksPerBlock, firstBlocks), mostBlocks)))
	return f
}

func (f *filter) grow(blocks int) {
	layer := make([]block, blocks)
	clear(layer) // a fresh page that is first read, and then written, faults twice
	f.layers = append(f.layers, layer)
	f.room = blocks * marksPerBlock
}

// join takes over another filter's marks, and its room.
func (f *filter) join(other *filter) {
	f.layers, f.room = append(f.layers, other.layers...), other.room
}

// add records a mark, and reports whether it may have been there already.
func (f *filter) add(mark digest.Mark) bool {
	seen := f.mayHave(mark)
	if !seen {
		f.insert(mark)
	}
	return seen
}

// insert is add without the look.
func (f *filter) insert(marks ...digest.Mark) {
	if last := len(f.layers[len(f.layers)-1]); f.room <= 0 && last < mostBlocks {
		f.grow(min(4*last, max(2*last, largeBlocks), mostBlocks))
	}
	f.room -= len(marks)
	layer := f.layers[len(f.layers)-1]
	// The first word has a loop to itself, short enough for its cache misses to overlap.
	for _, mark := range marks {
		b, choices := locate(layer, mark)
		b[0] |= 1 << (choices & 63)
	}
	for _, mark := range marks {
		b, choices := locate(layer, mark)
		for i := 1; i < len(b); i++ {
			choices >>= 6
			b[i] |= 1 << (choices & 63)
		}
	}
}

func (f *filter) mayHave(mark digest.Mark) bool {
	for _, layer := range f.layers {
		b, choices := locate(layer, mark)
		all := uint64(1)
		for i := range b {
			all &= b[i] >> (choices >> (6 * i) & 63)
		}
		if all == 1 {
			return true
		}
	}
	return false
}

// locate returns a mark's block, and six bits for each of its words.
func locate(layer []block, mark digest.Mark) (*block, uint64) {
	high, low := bits.Mul64(uint64(mark)<<32|uint64(mark), 0x9e3779b97f4a7c15)
	return &layer[uint64(mark)*uint64(len(layer))>>32], high ^ low
}
