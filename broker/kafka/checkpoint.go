package kafka

import (
	"encoding/base64"
	"encoding/binary"
	"math"
	"strings"
)

const (
	checkpointPrefix = "baton1:" // with the format's version

	// A broker takes 4,096 bytes of metadata by default. This leaves room for base64.
	maxCheckpointSize = 3000
)

// A checkpoint says which records of a partition are finished: all below the horizon, but for
// those listed.
//
// Keys run in parallel, so records finish out of order, and an offset alone would bring back every
// finished record after the first unfinished one. The rest travels as the commit's metadata. Other
// programs ignore that, and merely repeat more.
type checkpoint struct {
	unfinished []int64 // ascending
	horizon    int64
}

// encode returns the offset to commit and its metadata: that offset, the gap from each unfinished
// one to the next, and the gap to the horizon, as varints. If the list is too long, it lowers
// the horizon.
func (c checkpoint) encode() (offset int64, metadata string) {
	if len(c.unfinished) == 0 {
		return c.horizon, ""
	}
	var data []byte
	var previous int64
	for _, next := range append(c.unfinished[:len(c.unfinished):len(c.unfinished)], c.horizon) {
		data, previous = binary.AppendUvarint(data, uint64(next-previous)), next
		if len(data) > maxCheckpointSize {
			break
		}
	}
	return c.unfinished[0], checkpointPrefix + base64.RawStdEncoding.EncodeToString(data)
}

// decodeCheckpoint trusts only the offset if the metadata is not ours, or was made for another.
func decodeCheckpoint(offset int64, metadata string) checkpoint {
	plain := checkpoint{horizon: offset}
	text, ours := strings.CutPrefix(metadata, checkpointPrefix)
	data, err := base64.RawStdEncoding.DecodeString(text)
	if !ours || err != nil {
		return plain
	}
	var offsets []int64
	for at := int64(0); len(data) > 0; {
		gap, size := binary.Uvarint(data)
		if size <= 0 || gap > uint64(math.MaxInt64-at) || gap == 0 && offsets != nil {
			return plain
		}
		at, data = at+int64(gap), data[size:]
		offsets = append(offsets, at)
	}
	if len(offsets) < 2 || offsets[0] != offset {
		return plain
	}
	return checkpoint{unfinished: offsets[:len(offsets)-1], horizon: offsets[len(offsets)-1]}
}
