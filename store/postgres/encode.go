package postgres

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/baton-go/baton/store"
)

const (
	// anyRowType stands for the OID of a type in our schema. The server checks only built-in ones.
	anyRowType = 1 << 14
	// serverEpoch is 2000-01-01, from which the server counts, in Unix microseconds.
	serverEpoch = 946_684_800_000_000

	null = 0xffffffff // as a length
)

// An encoder writes a commit's parameters in the server's binary format: arrays of rows, some of
// whose fields are arrays. pgx's codecs would box and plan each of an entry's 29 fields.
type encoder struct {
	b      []byte
	fields uint32 // in the row being written
}

// commit returns the arguments of commit_batches, which last until its next call.
func (e *encoder) commit(batches []store.Batch) [][]byte {
	batches = slices.Clone(batches)
	slices.SortFunc(batches, func(a, b store.Batch) int { return cmp.Compare(a.Partition, b.Partition) })
	var entries, records int

	e.b = e.b[:0]
	e.arrayHeader(anyRowType, len(batches))
	for _, b := range batches {
		entries, records = entries+len(b.Entries), records+len(b.Records)
		e.row(func() {
			e.integer(b.Partition)
			e.bigint(b.Epoch)
			e.bigint(b.Head)
			e.bigint(b.Head + uint64(len(b.Entries)))
		})
	}

	entriesAt := len(e.b)
	e.arrayHeader(anyRowType, entries)
	for _, b := range batches {
		for _, entry := range b.Entries {
			e.row(func() { e.entry(b.Partition, entry) })
		}
	}

	recordsAt := len(e.b)
	e.arrayHeader(anyRowType, records)
	for _, b := range batches {
		for _, r := range b.Records {
			e.row(func() {
				e.integer(b.Partition)
				field(e, pgtype.ByteaOID, r.Key)
				optional(e, pgtype.ByteaOID, r.Value)
			})
		}
	}
	return [][]byte{e.b[:entriesAt], e.b[entriesAt:recordsAt], e.b[recordsAt:]}
}

// entry writes the fields of log_v1, in order. scanEntry reads them.
func (e *encoder) entry(partition int, entry *store.Entry) {
	e.integer(partition)
	e.integer(entry.Size())
	e.bigint(entry.Position)
	e.bigint(entry.Stream.Hash())
	e.bigint(entry.Stream.RequestHash(entry.RequestID))
	e.bigint(entry.Version)
	e.eightBytes(pgtype.TimestamptzOID, uint64(entry.Time.UnixMicro()-serverEpoch))
	field(e, pgtype.UUIDOID, entry.ID[:])
	field(e, pgtype.UUIDOID, entry.Fingerprint[:])
	aggregate, tenant, id := entry.Stream.Split()
	for _, text := range [...]string{aggregate, tenant, id, entry.RequestID, entry.Command} {
		field(e, pgtype.TextOID, text)
	}

	events := entry.Events
	e.array(pgtype.TextArrayOID, pgtype.TextOID, len(events), func(i int) { sized(e, events[i].Name) })
	e.array(pgtype.Int4ArrayOID, pgtype.Int4OID, len(events), func(i int) { e.words(4, events[i].Revision) })
	e.array(pgtype.ByteaArrayOID, pgtype.ByteaOID, len(events), func(i int) { sized(e, events[i].Data) })
	optional(e, pgtype.ByteaOID, entry.Results)
	optional(e, pgtype.TextOID, entry.Code)
	optional(e, pgtype.TextOID, entry.Message)

	optional(e, pgtype.TextOID, entry.Subject)
	e.array(pgtype.TextArrayOID, pgtype.TextOID, len(entry.Roles), func(i int) { sized(e, entry.Roles[i]) })
	if entry.Correlation == [16]byte{} {
		e.null(pgtype.UUIDOID)
	} else {
		field(e, pgtype.UUIDOID, entry.Correlation[:])
	}
	optional(e, pgtype.TextOID, entry.Cause)
	optional(e, pgtype.TextOID, entry.Trace)

	optional(e, pgtype.TextOID, entry.Wait.Node)
	for _, n := range [...]uint64{entry.Wait.ID, uint64(entry.Wait.Deadline)} {
		if n == 0 {
			e.null(pgtype.Int8OID)
		} else {
			e.bigint(n)
		}
	}
	optional(e, pgtype.TextOID, entry.Wait.Route)
}

func (e *encoder) words(words ...uint32) {
	for _, word := range words {
		e.b = binary.BigEndian.AppendUint32(e.b, word)
	}
}

// arrayHeader begins an array of one dimension, numbered from 1.
func (e *encoder) arrayHeader(element uint32, count int) { e.words(1, 0, element, uint32(count), 1) }

// row writes an array's element: its length, its number of fields, and those fields.
func (e *encoder) row(fields func()) {
	start := len(e.b)
	e.words(0, 0)
	e.fields = 0
	fields()
	e.setLength(start)
	binary.BigEndian.PutUint32(e.b[start+4:], e.fields)
}

// setLength fills in the word at an offset with the number of bytes after it.
func (e *encoder) setLength(at int) { binary.BigEndian.PutUint32(e.b[at:], uint32(len(e.b)-at-4)) }

func (e *encoder) beginField(oid uint32) {
	e.fields++
	e.b = binary.BigEndian.AppendUint32(e.b, oid)
}

func (e *encoder) null(oid uint32) {
	e.beginField(oid)
	e.words(null)
}

func (e *encoder) integer(n int) {
	e.beginField(pgtype.Int4OID)
	e.words(4, uint32(n))
}

func (e *encoder) bigint(n uint64) { e.eightBytes(pgtype.Int8OID, n) }

func (e *encoder) eightBytes(oid uint32, n uint64) {
	e.beginField(oid)
	e.words(8, uint32(n>>32), uint32(n))
}

// array writes a field that is null if it has no elements.
func (e *encoder) array(oid, elementOID uint32, count int, element func(i int)) {
	if count == 0 {
		e.null(oid)
		return
	}
	e.beginField(oid)
	start := len(e.b)
	e.words(0)
	e.arrayHeader(elementOID, count)
	for i := range count {
		element(i)
	}
	e.setLength(start)
}

func sized[T string | []byte](e *encoder, value T) {
	e.b = append(binary.BigEndian.AppendUint32(e.b, uint32(len(value))), value...)
}

func field[T string | []byte](e *encoder, oid uint32, value T) {
	e.beginField(oid)
	sized(e, value)
}

// optional writes a field that is null if it is empty.
func optional[T string | []byte](e *encoder, oid uint32, value T) {
	if len(value) == 0 {
		e.null(oid)
	} else {
		field(e, oid, value)
	}
}
