// Package view keeps documents that follow the log, one for each aggregate, with their indexes.
// Snapshots are such documents too.
package view

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/baton-go/baton/internal/ledger"
	"github.com/baton-go/baton/store"
)

const documentFormat = 1

// A Document is a view's stored record for one aggregate.
type Document struct {
	Schema  uint32   // of the type that Value encodes
	Version uint64   // of the last entry in it
	Rows    []string // its index rows, so that they can be deleted without decoding Value
	Value   []byte   // JSON; empty if the view has nothing to show for the aggregate
}

// Key is where a stream's Document is stored.
func Key(space ledger.Space, stream store.Stream) string { return string(space) + "d" + string(stream) }

// RowPrefix begins the key of each index row.
func RowPrefix(space ledger.Space) string { return string(space) + "i" }

func (d *Document) encode() []byte {
	data := append(make([]byte, 0, 20+len(d.Value)), documentFormat)
	data = binary.BigEndian.AppendUint32(data, d.Schema)
	data = binary.AppendUvarint(data, d.Version)
	data = binary.AppendUvarint(data, uint64(len(d.Rows)))
	for _, row := range d.Rows {
		data = append(binary.AppendUvarint(data, uint64(len(row))), row...)
	}
	data = append(data, d.Value...)
	return binary.BigEndian.AppendUint32(data, uint32(xxh3.Hash(data)))
}

var errDamaged = errors.New("the document is damaged")

// Decode reads a stored document. Nil is an aggregate that the view has not seen.
func Decode(data []byte) (Document, error) {
	if data == nil {
		return Document{}, nil
	}
	end := len(data) - 4
	if end < 5 || data[0] != documentFormat || binary.BigEndian.Uint32(data[end:]) != uint32(xxh3.Hash(data[:end])) {
		return Document{}, errDamaged
	}
	d := Document{Schema: binary.BigEndian.Uint32(data[1:])}
	data, ok := data[5:end:end], true
	number := func() uint64 {
		n, size := binary.Uvarint(data)
		data, ok = data[max(size, 0):], ok && size > 0
		return n
	}
	d.Version = number()
	for rows := number(); rows > 0 && ok; rows-- {
		size := number()
		if ok = ok && size <= uint64(len(data)); ok {
			d.Rows, data = append(d.Rows, string(data[:size])), data[size:]
		}
	}
	if !ok {
		return Document{}, errDamaged
	}
	d.Value = data
	return d, nil
}

// records appends the writes that store d in place of a document with the old rows.
func (d *Document) records(records []store.Record, space ledger.Space, stream store.Stream, old []string) []store.Record {
	for _, row := range old {
		if !slices.Contains(d.Rows, row) {
			records = append(records, store.Record{Key: RowPrefix(space) + row})
		}
	}
	for _, row := range d.Rows {
		if !slices.Contains(old, row) {
			records = append(records, store.Record{Key: RowPrefix(space) + row, Value: []byte(stream)})
		}
	}
	return append(records, store.Record{Key: Key(space, stream), Value: d.encode()})
}
