package kernel

import "math/bits"

// A filter remembers hashes. It may claim one that it never saw, about once in a thousand,
// but never forgets one. It is a chain of split-block Bloom filters, at 2 bytes a hash.
type filter struct {
	layers [][]block
	room   int // hashes that the last layer can still take
}

// A block is one cache line. A hash sets one bit in each word.
type block [8]uint64

const (
	hashesPerBlock = 32
	firstBlocks    = 1 << 12
	// Growth stops at 16 MiB a layer; the filter then fills up, and more lookups reach the store.
	mostBlocks = 1 << 18
)

func newFilter(expected uint64) *filter {
	f := &filter{}
	f.grow(int(min(max((expected+expected/2)/hashesPerBlock, firstBlocks), mostBlocks)))
	return f
}

func (f *filter) grow(blocks int) {
	f.layers = append(f.layers, make([]block, blocks))
	f.room = blocks * hashesPerBlock
}

// add records a hash, and reports whether it may have been there already.
func (f *filter) add(hash uint64) bool {
	seen := f.mayHave(hash)
	if !seen {
		f.insert(hash)
	}
	return seen
}

// insert is add without the look. With no branch on what it loads, a loop's cache misses overlap.
func (f *filter) insert(hash uint64) {
	if last := len(f.layers[len(f.layers)-1]); f.room <= 0 && last < mostBlocks {
		f.grow(min(4*last, mostBlocks))
	}
	f.room--
	b, choices := locate(f.layers[len(f.layers)-1], hash)
	for i := range b {
		b[i] |= 1 << (choices >> (6 * i) & 63)
	}
}

func (f *filter) mayHave(hash uint64) bool {
	for _, layer := range f.layers {
		b, choices := locate(layer, hash)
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

// locate returns a hash's block, and six bits for each of its words. It mixes the hash again,
// because a stream's low bits have already chosen the partition.
func locate(layer []block, hash uint64) (*block, uint64) {
	index, _ := bits.Mul64(hash, uint64(len(layer)))
	high, low := bits.Mul64(hash, 0x9e3779b97f4a7c15)
	return &layer[index], high ^ low
}
