// Package contract holds the parts of the store interface that every store implements alike.
package contract

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/baton-go/baton/store"
)

const (
	// PageBytes is the size at which a read stops.
	PageBytes = 4 << 20
	// MaxPartitions is the most that a store can be created with.
	MaxPartitions = 1024
)

// ErrNoPrefix refuses a Drop of everything.
var ErrNoPrefix = errors.New("the prefix to drop is empty")

// CheckFormat refuses a store that a later version wrote.
func CheckFormat(format uint64) error {
	if format > store.Format {
		return fmt.Errorf("%w: its format is %d, and this version reads up to %d", store.ErrFormat, format, store.Format)
	}
	return nil
}

// CheckCount checks the number of partitions for a new store.
func CheckCount(partitions int) error {
	if partitions < 1 || partitions > MaxPartitions {
		return fmt.Errorf("a new store needs from 1 to %d partitions, not %d", MaxPartitions, partitions)
	}
	return nil
}

// CheckPartition checks that a partition is one of count.
func CheckPartition(partition, count int) error {
	if partition < 0 || partition >= count {
		return fmt.Errorf("there is no partition %d: the store has %d", partition, count)
	}
	return nil
}

// CheckCommit refuses batches that would damage a store of count partitions.
func CheckCommit(batches []store.Batch, count int) error {
	var named [MaxPartitions]bool
	for i := range batches {
		b := &batches[i]
		if err := CheckPartition(b.Partition, count); err != nil {
			return err
		}
		if named[b.Partition] {
			return fmt.Errorf("a commit names partition %d twice", b.Partition)
		}
		named[b.Partition] = true
		for j, e := range b.Entries {
			if want := b.Head + uint64(j) + 1; e.Position != want {
				return fmt.Errorf("an entry has position %d where %d comes next", e.Position, want)
			}
			if e.Stream.Partition(count) != b.Partition {
				return fmt.Errorf("stream %q does not belong to partition %d", e.Stream, b.Partition)
			}
		}
		for _, r := range b.Records {
			if err := CheckRecord(r.Key, r.Value); err != nil {
				return err
			}
		}
	}
	return nil
}

// CheckRecord checks a record that is about to be written, or deleted if its value is nil.
func CheckRecord(key string, value []byte) error {
	if len(key) > store.MaxKey {
		return fmt.Errorf("a record's key has %d bytes; the limit is %d", len(key), store.MaxKey)
	}
	if value != nil && len(value) == 0 {
		return fmt.Errorf("record %q has an empty value", key)
	}
	return nil
}

// Limit is the most items that a read may return, given the caller's limit.
func Limit(limit int) int {
	if limit <= 0 {
		return math.MaxInt32
	}
	return min(limit, math.MaxInt32)
}

// Bounds returns the keys of a range as from <= key < to. The range is empty if from >= to.
func Bounds(r store.Range) (from, to string) {
	from, to = r.Prefix, beyond(r.Prefix)
	switch {
	case r.After == "":
	case r.Reverse:
		to = min(to, r.After)
	default:
		from = max(from, r.After+"\x00")
	}
	return from, to
}

var beyondAll = string(slices.Repeat([]byte{0xff}, store.MaxKey+1))

// beyond returns a key that follows all those with the prefix, and no others that follow it.
func beyond(prefix string) string {
	for i := len(prefix) - 1; i >= 0; i-- {
		if prefix[i] != 0xff {
			return prefix[:i] + string([]byte{prefix[i] + 1})
		}
	}
	return beyondAll
}
