package pebble

import (
	"encoding/binary"

	"github.com/baton-go/baton/store"
)

// A key's first byte is its kind. The three kinds that are ingested sort before those that are
// committed, so an ingestion never overlaps the memtable. docs/storage.md lists the values.
const (
	kindIndexed = 'a' // the heads that the indexes have reached
	kindRequest = 'b' // partition, request hash, position
	kindStream  = 'c' // partition, stream, NUL, the last version in the value

	kindLog    = 'l' // partition, the last position in the value
	kindRecord = 'r' // the record's key
	kindEpoch  = 'y' // partition
	kindHeader = 'z'
)

func partitionKey(key []byte, kind byte, partition int) []byte {
	return binary.BigEndian.AppendUint16(append(key, kind), uint16(partition))
}

// partitionKeyLen is the length of a partitionKey, with which all of a partition's keys begin.
const partitionKeyLen = 3

func logKey(key []byte, partition int, position uint64) []byte {
	return binary.BigEndian.AppendUint64(partitionKey(key, kindLog, partition), position)
}

func requestKey(key []byte, partition int, r request) []byte {
	key = binary.BigEndian.AppendUint64(partitionKey(key, kindRequest, partition), r.hash)
	return binary.BigEndian.AppendUint64(key, r.position)
}

func streamKey(key []byte, partition int, stream store.Stream, version uint64) []byte {
	key = append(partitionKey(key, kindStream, partition), stream...)
	return binary.BigEndian.AppendUint64(append(key, 0), version)
}

func recordKey(key []byte, name string) []byte {
	return append(append(key, kindRecord), name...)
}

// lastNumber returns the position or version that ends a log, request or stream key.
func lastNumber(key []byte) uint64 { return binary.BigEndian.Uint64(key[len(key)-8:]) }

func hashInRequestKey(key []byte) uint64 { return binary.BigEndian.Uint64(key[partitionKeyLen:]) }
