package core

import "encoding/binary"

// Place returns a record's key that sorts by partition, then by number.
func Place(prefix string, partition int, number uint64) string {
	key := binary.BigEndian.AppendUint16(append(make([]byte, 0, 96), prefix...), uint16(partition))
	return string(binary.BigEndian.AppendUint64(key, number))
}

// Within returns the prefix of one partition's keys.
func Within(prefix string, partition int) string {
	return prefix + string([]byte{byte(partition >> 8), byte(partition)})
}

// NumberIn is the number in a key that begins as Place made it.
func NumberIn(prefix, key string) uint64 { return binary.BigEndian.Uint64([]byte(key[len(prefix)+2:])) }
