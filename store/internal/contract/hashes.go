package contract

import "github.com/baton-go/baton/store"

const hashesPerYield = 4096

// Hashes hands what a store finds for [store.Reader.Hashes] to Yield, in batches.
type Hashes struct {
	Yield func([]uint64)
	batch []uint64
}

// Add adds one hash.
func (h *Hashes) Add(hash uint64) {
	if h.batch = append(h.batch, hash); len(h.batch) == hashesPerYield {
		h.Flush()
	}
}

// AddVersions adds the hashes of a stream's versions from first to last.
func (h *Hashes) AddVersions(streamHash, first, last uint64) {
	for version := first; version <= last; version++ {
		h.Add(store.VersionHash(streamHash, version))
	}
}

// Flush yields what is left.
func (h *Hashes) Flush() {
	if len(h.batch) > 0 {
		h.Yield(h.batch)
		h.batch = h.batch[:0]
	}
}
