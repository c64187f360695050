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
	streams  map[store.Stream]*streamTail
}

type streamTail struct {
	stream store.Stream
	places []place
	first  [1]place // backs places at first: among many aggregates, most get no second
}

// next returns an empty tail, with room for as many streams as this one came to have.
func (t *tail) next() *tail {
	next := &tail{partitions: make([]partitionTail, len(t.partitions))}
	for i := range t.partitions {
		next.partitions[i].streams = make(map[store.Stream]*streamTail, len(t.partitions[i].streams))
	}
	return next
}

func newTail(partitions int) *tail {
	return (&tail{partitions: make([]partitionTail, partitions)}).next()
}

func (t *tail) add(partition int, entries []*store.Entry) {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := &t.partitions[partition]
	t.entries += len(entries)
	for _, e := range entries {
		t.bytes += e.Size()
		hash := e.Stream.RequestHash(e.RequestID)
		bucket := &p.requests[hash>>(64-bucketBits)]
		*bucket = append(*bucket, request{hash, e.Position})
		if len(e.Events) == 0 {
			continue
		}
		s := p.streams[e.Stream]
		if s == nil {
			s = &streamTail{stream: store.Stream(strings.Clone(string(e.Stream)))}
			s.places, p.streams[s.stream] = s.first[:0], s
		}
		s.places = append(s.places, place{e.Version, e.Position})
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
		places = found.places
	}
	t.mu.RUnlock()
	return places[:sort.Search(len(places), func(i int) bool { return places[i].position > head })]
}

// appendHashes appends the hashes of a partition's requests, up to head.
func (t *tail) appendHashes(hashes []uint64, partition int, head uint64) []uint64 {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, bucket := range t.partitions[partition].requests {
		for _, r := range bucket {
			if r.position <= head {
				hashes = append(hashes, r.hash)
			}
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
		byName := func(a, b *streamTail) int { return strings.Compare(string(a.stream), string(b.stream)) }
		for _, s := range slices.SortedFunc(maps.Values(t.partitions[partition].streams), byName) {
			for places := range slices.Chunk(s.places, placesPerKey) {
				key = streamKey(key[:0], partition, s.stream, places[len(places)-1].version)
				value = appendPlaces(value[:0], places)
				if err := table.Set(key, value); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
