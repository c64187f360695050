package pebble

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2/sstable"

	"github.com/baton-go/baton/store"
)

const (
	// Requests are kept in buckets by the top bits of their hash: cheaper to fill than a map, short
	// enough to search, and already partly sorted.
	bucketBits = 6
	// placesPerKey bounds a stream index value, which a read decodes whole.
	placesPerKey = 512
)

// A request says where the entry with a request hash is.
type request struct{ hash, position uint64 }

// A place says where one version of a stream is.
type place struct{ version, position uint64 }

// A tail indexes, in memory, a stretch of the log that the indexes on disk do not cover yet.
// It only grows, so a slice taken under the lock stays valid without it.
type tail struct {
	mu         sync.RWMutex
	partitions []partitionTail

	entries, bytes int // the writer's
}

type partitionTail struct {
	requests [1 << bucketBits][]request
	streams  map[store.Stream]*[]place
}

func newTail(partitions int) *tail { return &tail{partitions: make([]partitionTail, partitions)} }

func (t *tail) add(partition int, entries []*store.Entry) {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := &t.partitions[partition]
	if p.streams == nil {
		p.streams = map[store.Stream]*[]place{}
	}
	t.entries += len(entries)
	for _, e := range entries {
		t.bytes += e.Size()
		hash := e.Stream.RequestHash(e.RequestID)
		bucket := &p.requests[hash>>(64-bucketBits)]
		*bucket = append(*bucket, request{hash, e.Position})
		if len(e.Events) == 0 {
			continue
		}
		places := p.streams[e.Stream]
		if places == nil {
			places = new([]place)
			p.streams[store.Stream(strings.Clone(string(e.Stream)))] = places
		}
		*places = append(*places, place{e.Version, e.Position})
	}
}

// positionsOf appends the positions, up to head, of the entries with a request hash.
func (t *tail) positionsOf(positions []uint64, partition int, hash, head uint64) []uint64 {
	t.mu.RLock()
	bucket := t.partitions[partition].requests[hash>>(64-bucketBits)]
	t.mu.RUnlock()
	for _, r := range bucket {
		if r.hash == hash && r.position <= head {
			positions = append(positions, r.position)
		}
	}
	return positions
}

// placesOf returns a stream's places up to head. The caller must not change them.
func (t *tail) placesOf(partition int, stream store.Stream, head uint64) []place {
	var places []place
	t.mu.RLock()
	if found := t.partitions[partition].streams[stream]; found != nil {
		places = *found
	}
	t.mu.RUnlock()
	return places[:sort.Search(len(places), func(i int) bool { return places[i].position > head })]
}

// hashes returns the hashes of a partition's requests and streams, up to head.
func (t *tail) hashes(partition int, head uint64) (hashes []uint64) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	p := &t.partitions[partition]
	for _, bucket := range p.requests {
		for _, r := range bucket {
			if r.position <= head {
				hashes = append(hashes, r.hash)
			}
		}
	}
	for stream, places := range p.streams {
		if (*places)[0].position <= head {
			hashes = append(hashes, stream.Hash())
		}
	}
	return hashes
}

// writeTo writes, in key order, a tail that has stopped growing at heads.
func (t *tail) writeTo(table *sstable.Writer, heads []uint64) error {
	if err := table.Set([]byte{kindIndexed}, encodeNumbers(heads...)); err != nil {
		return err
	}
	var (
		key, value []byte
		sorted     []request
	)
	for partition := range t.partitions {
		for _, bucket := range t.partitions[partition].requests {
			sorted = append(sorted[:0], bucket...)
			slices.SortFunc(sorted, func(a, b request) int {
				if a.hash != b.hash {
					return cmp.Compare(a.hash, b.hash)
				}
				return cmp.Compare(a.position, b.position)
			})
			for _, r := range sorted {
				key = requestKey(key[:0], partition, r)
				if err := table.Set(key, nil); err != nil {
					return err
				}
			}
		}
	}
	for partition := range t.partitions {
		streams := t.partitions[partition].streams
		for _, stream := range slices.Sorted(maps.Keys(streams)) {
			for places := range slices.Chunk(*streams[stream], placesPerKey) {
				key = streamKey(key[:0], partition, stream, places[len(places)-1].version)
				value = appendPlaces(value[:0], places)
				if err := table.Set(key, value); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
