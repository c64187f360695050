// Package digest keeps a short mark of each request and version in the log, packed into records,
// so that a start learns what the log holds without reading it. A digest that is absent or
// damaged is made again from the log. docs/architecture.md has the format.
package digest

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/store"
)

// Span is how many entries a digest covers. Each ends at a position that is a multiple of it.
const Span = 1024

// A Mark stands for a request or a version. Two may share one.
type Mark uint32

const (
	markBytes = 4
	prefix    = "h" // of each digest's key
)

// OfRequest is the mark of a stream's request id.
func OfRequest(stream store.Stream, requestID string) Mark {
	return Mark(stream.RequestHash(requestID) >> 32)
}

// OfVersion is the mark of one of a stream's versions.
func OfVersion(stream store.Stream, version uint64) Mark {
	return Mark((stream.Hash() + version*0x9e3779b97f4a7c15) >> 32)
}

func appendMarks(marks []Mark, e *store.Entry) []Mark {
	marks = append(marks, OfRequest(e.Stream, e.RequestID))
	if len(e.Events) > 0 {
		marks = append(marks, OfVersion(e.Stream, e.Version))
	}
	return marks
}

// A Maker makes the digests of one partition from its entries.
type Maker struct {
	Partition int

	marks   []Mark
	entries int
}

// Add takes the next entry, and returns the digest that it completes. There is none for a span
// whose first entries the maker did not see.
func (m *Maker) Add(e *store.Entry) (digest store.Record, ok bool) {
	m.marks, m.entries = appendMarks(m.marks, e), m.entries+1
	if e.Position%Span != 0 {
		return digest, false
	}
	if ok = m.entries == Span; ok {
		digest = encode(key(m.Partition, e.Position), m.marks)
	}
	m.marks, m.entries = m.marks[:0], 0
	return digest, ok
}

func key(partition int, last uint64) string { return core.Place(prefix, partition, last) }

func encode(key string, marks []Mark) store.Record {
	value := make([]byte, 0, markBytes*(len(marks)+1))
	for _, mark := range marks {
		value = binary.BigEndian.AppendUint32(value, uint32(mark))
	}
	return store.Record{Key: key, Value: binary.BigEndian.AppendUint32(value, checksum(key, value))}
}

// decode appends a digest's marks, and reports whether it is whole.
func decode(marks []Mark, key string, value []byte) ([]Mark, bool) {
	end := len(value) - markBytes
	if end < 0 || end%markBytes != 0 || binary.BigEndian.Uint32(value[end:]) != checksum(key, value[:end]) {
		return marks, false
	}
	for i := 0; i < end; i += markBytes {
		marks = append(marks, Mark(binary.BigEndian.Uint32(value[i:])))
	}
	return marks, true
}

// checksum covers the key too, so that no digest passes for another.
func checksum(key string, packed []byte) uint32 {
	return uint32(xxh3.HashSeed(packed, xxh3.HashString(key)))
}
