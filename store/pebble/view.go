package pebble

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"

	"github.com/baton-go/baton/store"
	"github.com/baton-go/baton/store/internal/contract"
)

// A view is the store as it was after one sync. Pebble shows a write before it is durable, so
// every read goes through a view.
type view struct {
	snapshot *pebble.Snapshot
	heads    []uint64
	tails    []*tail // they may overlap the indexes on disk, and grow past heads
	users    atomic.Int32
}

func (v *view) release() {
	if v.users.Add(-1) == 0 {
		_ = v.snapshot.Close() // it fails only if it is closed already
	}
}

// each calls visit for the keys with from <= key < to, in order, while it returns true.
func (v *view) each(from, to []byte, reverse bool, visit func(key, value []byte) (bool, error)) error {
	it, err := v.snapshot.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: to})
	if err != nil {
		return err
	}
	first, next := it.First, it.Next
	if reverse {
		first, next = it.Last, it.Prev
	}
	for more := first(); more; more = more && next() {
		var value []byte
		if value, err = it.ValueAndErr(); err == nil {
			more, err = visit(it.Key(), value)
		}
		more = more && err == nil
	}
	return cmp.Or(err, it.Close())
}

func (v *view) Partitions() int { return len(v.heads) }

func (v *view) Heads(context.Context) ([]uint64, error) { return slices.Clone(v.heads), nil }

func (v *view) ReadPartition(_ context.Context, partition int, after uint64, limit int) ([]*store.Entry, error) {
	if err := contract.CheckPartition(partition, len(v.heads)); err != nil || after >= v.heads[partition] {
		return nil, err
	}
	count := min(v.heads[partition]-after, uint64(contract.Limit(limit)))
	return v.entries(partition, int(count), func(i int) uint64 { return after + 1 + uint64(i) })
}

func (v *view) ReadStream(_ context.Context, stream store.Stream, after uint64, limit int) ([]*store.Entry, error) {
	partition := stream.Partition(len(v.heads))
	limit = min(contract.Limit(limit), contract.PageBytes/128) // no entry's Size is less
	var positions []uint64
	take := func(places []place) {
		places = places[sort.Search(len(places), func(i int) bool { return places[i].version > after }):]
		for _, p := range places[:min(len(places), limit-len(positions))] {
			positions, after = append(positions, p.position), p.version
		}
	}

	var places []place
	from, to := streamKey(nil, partition, stream, after), streamKey(nil, partition, stream, math.MaxUint64)
	err := v.each(from, to, false, func(_, value []byte) (_ bool, err error) {
		places, err = decodePlaces(places[:0], value)
		take(places)
		return len(positions) < limit, err
	})
	if err != nil {
		return nil, err
	}
	for _, t := range v.tails {
		take(t.placesOf(partition, stream, v.heads[partition]))
	}
	return v.entries(partition, len(positions), func(i int) uint64 { return positions[i] })
}

func (v *view) FindRequest(_ context.Context, stream store.Stream, requestID string) (*store.Entry, error) {
	partition, hash := stream.Partition(len(v.heads)), stream.RequestHash(requestID)
	var positions []uint64
	from, to := requestKey(nil, partition, request{hash, 0}), requestKey(nil, partition, request{hash, math.MaxUint64})
	err := v.each(from, to, false, func(key, _ []byte) (bool, error) {
		positions = append(positions, lastNumber(key))
		return true, nil
	})
	if err != nil {
		return nil, err
	}
	for _, t := range v.tails {
		positions = t.positionsOf(positions, partition, hash, v.heads[partition])
	}
	for _, position := range positions {
		found, err := v.entries(partition, 1, func(int) uint64 { return position })
		if err != nil {
			return nil, err
		}
		if e := found[0]; e.Stream == stream && e.RequestID == requestID {
			return e, nil
		}
	}
	return nil, nil
}

// entries reads a page of up to count entries, at rising positions that the log must have.
func (v *view) entries(partition, count int, positionAt func(i int) uint64) ([]*store.Entry, error) {
	if count == 0 {
		return nil, nil
	}
	it, err := v.snapshot.NewIter(&pebble.IterOptions{
		LowerBound: partitionKey(nil, kindLog, partition), UpperBound: partitionKey(nil, kindLog, partition+1),
	})
	if err != nil {
		return nil, err
	}
	defer it.Close()
	log := cursor{it: it, partition: partition}
	entries := make([]*store.Entry, 0, min(count, 1024))
	for size := 0; len(entries) < count && size < contract.PageBytes; {
		position := positionAt(len(entries))
		e, err := log.read(position)
		if err != nil {
			return nil, fmt.Errorf("read position %d of partition %d: %w", position, partition, err)
		}
		entries = append(entries, e)
		size += e.Size()
	}
	return entries, nil
}

// A cursor reads a partition's log at rising positions.
type cursor struct {
	it        *pebble.Iterator
	partition int
	key       []byte
	chunk     [][]byte // the encoded entries under the iterator
	last      uint64   // the position of the last of them
}

func (c *cursor) read(position uint64) (*store.Entry, error) {
	if position > c.last {
		if err := c.seek(position); err != nil {
			return nil, err
		}
	}
	if c.last-position >= uint64(len(c.chunk)) {
		return nil, errDamaged
	}
	return decodeEntry(c.chunk[len(c.chunk)-1-int(c.last-position)], position)
}

func (c *cursor) seek(position uint64) error {
	var found bool
	if c.last > 0 && position == c.last+1 {
		found = c.it.Next()
	} else {
		c.key = logKey(c.key[:0], c.partition, position)
		found = c.it.SeekGE(c.key)
	}
	if !found {
		return cmp.Or(c.it.Error(), errDamaged)
	}
	value, err := c.it.ValueAndErr()
	if err != nil {
		return err
	}
	c.last = lastNumber(c.it.Key())
	c.chunk, err = splitChunk(c.chunk[:0], value)
	return err
}

func (v *view) RequestHashes(ctx context.Context, partition int) (hashes []uint64, err error) {
	if err := contract.CheckPartition(partition, len(v.heads)); err != nil {
		return nil, err
	}
	for _, t := range v.tails {
		hashes = t.appendHashes(hashes, partition, v.heads[partition])
	}
	from, to := partitionKey(nil, kindRequest, partition), partitionKey(nil, kindRequest, partition+1)
	err = v.each(from, to, false, func(key, _ []byte) (bool, error) {
		hashes = append(hashes, hashInRequestKey(key))
		return true, ctx.Err()
	})
	return hashes, err
}

func (v *view) Get(_ context.Context, keys ...string) (values [][]byte, err error) {
	values = make([][]byte, len(keys))
	var key []byte
	for i := range keys {
		key = recordKey(key[:0], keys[i])
		if values[i], err = get(v.snapshot, key); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// get returns a copy of a key's value, or nil.
func get(from pebble.Reader, key []byte) ([]byte, error) {
	value, closer, err := from.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer closer.Close()
	return bytes.Clone(value), nil
}

func (v *view) Scan(_ context.Context, r store.Range) ([]store.Record, error) {
	from, to := contract.Bounds(r)
	if from >= to {
		return nil, nil
	}
	var records []store.Record
	size, limit := 0, contract.Limit(r.Limit)
	err := v.each(recordKey(nil, from), recordKey(nil, to), r.Reverse, func(key, value []byte) (bool, error) {
		records = append(records, store.Record{Key: string(key[1:]), Value: bytes.Clone(value)})
		size += len(key) + len(value)
		return len(records) < limit && size < contract.PageBytes, nil
	})
	if err != nil {
		return nil, err
	}
	return records, nil
}
