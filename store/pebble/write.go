package pebble

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/baton-go/baton/store"
	"github.com/baton-go/baton/store/internal/contract"
)

const (
	// chunkBytes is the size at which a log value is closed. Reading one entry reads its whole chunk.
	chunkBytes = 8 << 10

	// Commits are refused while the disk has less than reserveBytes free, or a quarter of a small
	// disk. That leaves room to flush, to compact and to start again.
	reserveBytes = 256 << 20
	roomInterval = 10 * time.Millisecond
)

// write calls fill, alone among writers, and makes what it puts in the batch durable. Then it
// calls durable, if there is one, and shows the change to readers.
func (s *Store) write(ctx context.Context, fill func(*pebble.Batch) error, durable func()) error {
	v, err := s.enter(ctx)
	if err != nil {
		return err
	}
	v.release()
	defer s.calls.Done()
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := s.fs.failure(); err != nil {
		return err
	}

	batch := s.db.NewBatch(pebble.WithMaxRetainedSizeBytes(16 << 20))
	defer batch.Close()
	if err := fill(batch); err != nil || batch.Empty() {
		return err
	}
	if err := batch.Commit(pebble.Sync); err != nil {
		s.fs.fail(err)
	}
	if err := s.fs.failure(); err != nil {
		return err
	}
	if durable != nil {
		durable()
	}
	s.publish()
	return nil
}

// Claim implements [store.Store]. With one process there is no other living node, so it always wins.
func (s *Store) Claim(ctx context.Context, partition int, _ string) (store.Lease, error) {
	if err := contract.CheckPartition(partition, s.partitions); err != nil {
		return store.Lease{}, err
	}
	var lease store.Lease
	err := s.write(ctx, func(batch *pebble.Batch) error {
		return batch.Set(partitionKey(nil, kindEpoch, partition), encodeNumbers(s.epochs[partition]+1), nil)
	}, func() {
		s.epochs[partition]++
		lease = store.Lease{Partition: partition, Epoch: s.epochs[partition], Head: s.heads[partition]}
	})
	return lease, err
}

// Commit implements [store.Store].
func (s *Store) Commit(ctx context.Context, batches []store.Batch) (fenced []int, err error) {
	if err := contract.CheckCommit(batches, s.partitions); err != nil {
		return nil, err
	}
	err = s.write(ctx, func(batch *pebble.Batch) error {
		for i := range batches {
			b := &batches[i]
			if b.Epoch == 0 || b.Epoch != s.epochs[b.Partition] || b.Head != s.heads[b.Partition] {
				fenced = append(fenced, b.Partition)
			} else if err := s.encode(batch, b); err != nil {
				return err
			}
		}
		if batch.Empty() {
			return nil
		}
		return s.checkRoom()
	}, func() {
		for i := range batches {
			if b := &batches[i]; len(b.Entries) > 0 && !slices.Contains(fenced, b.Partition) {
				s.heads[b.Partition] += uint64(len(b.Entries))
				s.tails[len(s.tails)-1].add(b.Partition, b.Entries)
			}
		}
		s.advanceIndex()
	})
	if err != nil {
		return nil, err
	}
	return fenced, nil
}

func (s *Store) encode(batch *pebble.Batch, b *store.Batch) error {
	s.chunk = s.chunk[:0]
	for i, e := range b.Entries {
		s.entry = appendEntry(s.entry[:0], e)
		s.chunk = append(binary.AppendUvarint(s.chunk, uint64(len(s.entry))), s.entry...)
		if len(s.chunk) < chunkBytes && i < len(b.Entries)-1 {
			continue
		}
		s.key = logKey(s.key[:0], b.Partition, e.Position)
		if err := batch.Set(s.key, s.chunk, nil); err != nil {
			return err
		}
		s.chunk = s.chunk[:0]
	}
	for _, r := range b.Records {
		if err := s.put(batch, r); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) put(batch *pebble.Batch, r store.Record) error {
	s.key = recordKey(s.key[:0], r.Key)
	if r.Value == nil {
		return batch.Delete(s.key, nil)
	}
	return batch.Set(s.key, r.Value, nil)
}

func (s *Store) checkRoom() error {
	if time.Since(s.roomAt) < roomInterval {
		return nil
	}
	// A file system that cannot tell is left to the failsafe.
	if usage, err := s.fs.GetDiskUsage(s.dir); err == nil {
		if reserve := min(reserveBytes, usage.TotalBytes/4); usage.AvailBytes < reserve {
			return fmt.Errorf("%w: %d MiB are free, and writes need %d", store.ErrFull, usage.AvailBytes>>20, reserve>>20)
		}
	}
	s.roomAt = time.Now()
	return nil
}

// Swap implements [store.Store].
func (s *Store) Swap(ctx context.Context, key string, old, value []byte) (swapped bool, err error) {
	if err := contract.CheckRecord(key, value); err != nil {
		return false, err
	}
	err = s.write(ctx, func(batch *pebble.Batch) error {
		current, err := get(s.db, recordKey(nil, key))
		if err != nil || !bytes.Equal(current, old) {
			return err
		}
		return s.put(batch, store.Record{Key: key, Value: value})
	}, func() { swapped = true })
	return swapped, err
}

// Drop implements [store.Store].
func (s *Store) Drop(ctx context.Context, prefix string) error {
	if prefix == "" {
		return contract.ErrNoPrefix
	}
	from, to := contract.Bounds(store.Range{Prefix: prefix})
	return s.write(ctx, func(batch *pebble.Batch) error {
		return batch.DeleteRange(recordKey(nil, from), recordKey(nil, to), nil)
	}, nil)
}
