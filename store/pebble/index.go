package pebble

import (
	"context"
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// A tail goes to disk at either size. There are at most two tails, which bounds their memory and
// the log that a start must read again.
const (
	tailEntries = 1 << 18
	tailBytes   = 96 << 20
)

// indexFile is the table being built. One left by a crash is replaced by the next.
const indexFile = "index.next"

// advanceIndex forgets a tail that has reached the disk, and sends a full one after it.
// It waits only if the disk has fallen a whole tail behind.
func (s *Store) advanceIndex() {
	growing := s.tails[len(s.tails)-1]
	full := growing.entries >= s.tailEntries || growing.bytes >= tailBytes
	if s.ingested != nil {
		if full {
			<-s.ingested
		}
		select {
		case <-s.ingested:
		default:
			return
		}
		if s.fs.failure() != nil {
			return
		}
		s.tails, s.ingested = []*tail{growing}, nil
	}
	if !full {
		return
	}
	heads, ingested := slices.Clone(s.heads), make(chan struct{})
	s.tails, s.ingested = []*tail{growing, growing.next()}, ingested
	go func() {
		defer close(ingested)
		if err := s.ingest(growing, heads); err != nil {
			s.fs.fail(fmt.Errorf("write the indexes: %w", err))
		}
	}()
}

// ingest adds a tail to the indexes, and the heads that they then reach, in one atomic step.
func (s *Store) ingest(t *tail, heads []uint64) error {
	path := s.fs.PathJoin(s.dir, indexFile)
	file, err := s.fs.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	options := s.options.MakeWriterOptions(0, s.db.TableFormat())
	options.FilterPolicy = nil // index keys are sought by prefix, which a filter cannot answer
	table := sstable.NewWriter(objstorageprovider.NewFileWritable(file), options)
	if err := t.writeTo(table, heads); err != nil {
		_ = table.Close()
		return err
	}
	if err := table.Close(); err != nil {
		return err
	}
	return s.db.Ingest(context.Background(), []string{path})
}

// rebuildTail indexes the log past the point that the indexes on disk have reached.
func (s *Store) rebuildTail(ctx context.Context) error {
	indexed := make([]uint64, s.partitions)
	if _, err := s.readNumbers(indexed, []byte{kindIndexed}); err != nil {
		return err
	}
	for partition, after := range indexed {
		for after < s.heads[partition] {
			entries, err := s.ReadPartition(ctx, partition, after, 1024)
			if err != nil {
				return err
			}
			s.tails[0].add(partition, entries)
			after += uint64(len(entries))
		}
	}
	return nil
}
