// Package store is the interface between baton and its storage.
//
// A store holds one context: a log, split into a fixed number of partitions, and an ordered
// set of records for all that follows the log (documents, checkpoints, saga steps, timers).
// Package storetest defines a correct implementation.
package store

import (
	"context"
	"errors"
)

// Format is the version of what a store holds. A store written in a later one is refused.
const Format = 1

// MaxKey is the longest record key, in bytes.
const MaxKey = 2000

var (
	// ErrHeld means that a living node holds the partition.
	ErrHeld = errors.New("another node holds the partition")
	// ErrLocked means that another process has an embedded store open.
	ErrLocked = errors.New("another process is using the store")
	// ErrAbsent means that there is no store to open, and that none was to be created.
	ErrAbsent = errors.New("there is no store there")
	// ErrFormat means that a newer baton wrote the store.
	ErrFormat = errors.New("the store was written by a newer version of baton")
	// ErrFull means that the store is short of space. The write that met it had no effect.
	ErrFull = errors.New("the store's disk is full")
	// ErrBroken means that the store takes no more writes until it is opened again.
	ErrBroken = errors.New("the store has failed")
	// ErrClosed is returned by every call after Close.
	ErrClosed = errors.New("the store is closed")
)

// A Reader reads a store. It is safe for concurrent use.
//
// A read shows every commit that returned before it began, and nothing that a crash could
// take back. What it returns belongs to the caller.
type Reader interface {
	// Partitions is the number of partitions, fixed when the store was created.
	Partitions() int

	// Heads returns each partition's last position; zero for an empty one.
	Heads(ctx context.Context) ([]uint64, error)

	// ReadPartition returns the entries after a position, in order: at most limit, and fewer
	// once they pass a few megabytes. Only an empty answer means that there are no more.
	// A limit of zero leaves only the bound on size.
	ReadPartition(ctx context.Context, partition int, after uint64, limit int) ([]*Entry, error)

	// ReadStream returns a stream's entries that have events, after a version, in order.
	// It is bounded as ReadPartition is.
	ReadStream(ctx context.Context, stream Stream, after uint64, limit int) ([]*Entry, error)

	// FindRequest returns the stream's entry for a request id, or nil.
	FindRequest(ctx context.Context, stream Stream, requestID string) (*Entry, error)

	// RequestHashes returns the RequestHash of every entry in a partition, as the index behind
	// FindRequest has them: in any order, and perhaps with repeats. It serves to verify that index.
	RequestHashes(ctx context.Context, partition int) ([]uint64, error)

	// Get returns the value of each key, or nil where there is none.
	Get(ctx context.Context, keys ...string) ([][]byte, error)

	// Scan returns the records in a range, in the byte order of their keys.
	// It is bounded as ReadPartition is.
	Scan(ctx context.Context, r Range) ([]Record, error)
}

// A Store is a Reader that can be written. It is safe for concurrent use.
type Store interface {
	Reader

	// Claim gives a partition to a node under a new epoch. It waits out any commit in doubt,
	// so the head that it returns is final. It fails with ErrHeld if another node holds the
	// partition and that node's heartbeat has not expired.
	Claim(ctx context.Context, partition int, node string) (Lease, error)

	// Commit makes the batches durable, atomically, and names at most one batch a partition.
	// A batch whose epoch or head is not its partition's is left out, and its partition is
	// returned in fenced. After an error the commit may or may not have happened.
	// The store changes nothing that it is given, and keeps none of the slices.
	Commit(ctx context.Context, batches []Batch) (fenced []int, err error)

	// Swap durably sets a record that no partition owns, if its value is still old, and
	// reports whether it did. Nil stands for no record, on either side.
	Swap(ctx context.Context, key string, old, value []byte) (bool, error)

	// Drop deletes every record whose key has the prefix, which must not be empty.
	Drop(ctx context.Context, prefix string) error

	// Snapshot calls read with the store as it is at one instant. Writes go on meanwhile.
	Snapshot(ctx context.Context, read func(Reader) error) error

	// Close waits for the calls under way, and releases the store.
	Close() error
}

// A Lease is the right to write to a partition, until someone claims it again.
type Lease struct {
	Partition int
	Epoch     uint64
	Head      uint64 // the last position written
}

// A Batch is one partition's part of a commit. An empty one only checks its lease.
type Batch struct {
	Lease
	Entries []*Entry // at positions Head+1, Head+2, ...
	Records []Record // applied in order, so the last write to a key wins
}

// A Record is a key of up to MaxKey arbitrary bytes, and its value.
// In a Batch, a nil value deletes the record. A value is never empty.
type Record struct {
	Key   string
	Value []byte
}

// A Range selects up to Limit records whose keys have a prefix.
type Range struct {
	Prefix  string
	After   string // if set, a whole key: only the records beyond it, in the scan's direction
	Limit   int
	Reverse bool
}
