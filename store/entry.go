package store

import (
	"strings"
	"time"

	"github.com/zeebo/xxh3"
)

// An Entry is one command's recorded outcome: events, a rejection, or neither (no change).
// All of its strings are UTF-8 without NUL. It is never changed once committed.
type Entry struct {
	Position uint64 // in its partition, from 1, with no gaps
	Stream   Stream
	Version  uint64    // the stream's, after the entry: one more than before only if it has events
	Time     time.Time // UTC, in whole microseconds

	ID          [16]byte // the command's, unique everywhere
	RequestID   string
	Command     string
	Fingerprint [16]byte // of the command's values

	Events  []Event
	Results []byte // a JSON object, or nil
	Code    string // of the rejection, if it is one
	Message string

	Subject     string // who sent the command
	Roles       []string
	Correlation [16]byte // the ID of the command that began the chain; zero for that command
	Cause       string   // the handling or timer that derived the command
	Trace       string   // a W3C traceparent

	Wait Wait
}

// An Event is a stored fact. Data is JSON, kept byte for byte.
type Event struct {
	Name     string
	Revision uint32
	Data     []byte
}

// A Wait tells subscriptions whom to signal about an entry. The zero Wait means nobody.
type Wait struct {
	Node     string
	ID       uint64
	Deadline int64  // Unix milliseconds
	Route    string // the subscriptions that are awaited
}

// A Stream names one aggregate: its type, tenant and id, none of which has control characters.
// Streams sort by those three in turn.
type Stream string

const separator = "\x1f"

// NewStream joins the parts of a Stream.
func NewStream(aggregate, tenant, id string) Stream {
	return Stream(aggregate + separator + tenant + separator + id)
}

// Split is the reverse of NewStream.
func (s Stream) Split() (aggregate, tenant, id string) {
	aggregate, rest, _ := strings.Cut(string(s), separator)
	tenant, id, _ = strings.Cut(rest, separator)
	return aggregate, tenant, id
}

// Aggregate is the name of the stream's aggregate type.
func (s Stream) Aggregate() string {
	aggregate, _, _ := strings.Cut(string(s), separator)
	return aggregate
}

// Hash is the stream's XXH3 hash. It is part of the stored format.
func (s Stream) Hash() uint64 { return xxh3.HashString(string(s)) }

// RequestHash is the hash of a request id within the stream. It is part of the stored format.
// Two requests may share one.
func (s Stream) RequestHash(requestID string) uint64 {
	return xxh3.HashStringSeed(requestID, s.Hash())
}

// Partition is the partition that holds the stream, out of count.
func (s Stream) Partition(count int) int { return int(s.Hash() % uint64(count)) }

// Size is about how many bytes the entry takes.
func (e *Entry) Size() int {
	size := 128 + len(e.Stream) + len(e.RequestID) + len(e.Results) + len(e.Message)
	for _, event := range e.Events {
		size += len(event.Name) + len(event.Data)
	}
	return size
}
