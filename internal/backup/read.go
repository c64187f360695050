package backup

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/baton-go/baton/internal/codec"
	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/store"
)

const maxPartitions = 1024

// A Summary says what a backup or a store holds.
type Summary struct {
	Context    string    `json:"context"`
	Time       time.Time `json:"time"` // of the instant that it shows
	Partitions int       `json:"partitions"`
	Entries    uint64    `json:"entries"`
	Records    uint64    `json:"records"`
}

func (h *header) summary() Summary {
	s := Summary{Context: h.Identity.Context, Time: h.Time, Partitions: len(h.Heads)}
	for _, head := range h.Heads {
		s.Entries += head
	}
	return s
}

// A Progress is told how far a piece of work has come.
type Progress func(done, total uint64)

// A File is a backup that has been read to its end, and found whole.
type File struct {
	Summary
	id string
}

// Check reads a whole backup. Progress counts its entries.
func Check(ctx context.Context, from io.Reader, progress Progress) (*File, error) {
	r, err := newReader(from)
	if err != nil {
		return nil, err
	}
	file, entries := &File{r.summary(), r.ID}, uint64(0)
	for ctx.Err() == nil {
		batch, err := r.next()
		if err != nil {
			return nil, err
		}
		if batch == nil {
			return file, nil
		}
		entries, file.Records = entries+uint64(len(batch.Entries)), file.Records+uint64(len(batch.Records))
		progress(entries, file.Entries)
	}
	return nil, ctx.Err()
}

// A reader gives a backup's frames as batches that a store would take.
type reader struct {
	header
	frames    *frameReader
	positions []uint64 // the last one read, in each partition
}

func newReader(from io.Reader) (*reader, error) {
	frames, err := newFrameReader(from)
	if err != nil {
		return nil, err
	}
	kind, content, err := frames.read()
	if err != nil {
		return nil, err
	}
	r := &reader{frames: frames}
	if kind != headerFrame || codec.Unmarshal(content, &r.header) != nil || r.ID == "" ||
		len(r.Heads) == 0 || len(r.Heads) > maxPartitions || !core.IsName(r.Identity.Context) {
		return nil, frames.damaged("is not a header")
	}
	if r.Identity.Format > store.Format {
		return nil, ErrNewer
	}
	r.positions = make([]uint64, len(r.Heads))
	return r, nil
}

// next returns a batch without its epoch, or nil at the file's proper end.
func (r *reader) next() (*store.Batch, error) {
	kind, content, err := r.frames.read()
	if err != nil {
		return nil, err
	}
	batch, c := &store.Batch{}, decoder(content)
	switch {
	case kind == entriesFrame:
		r.readEntries(c, batch)
	case kind == recordsFrame:
		readRecords(c, batch)
	case kind == endFrame && slices.Equal(r.positions, r.Heads):
		return nil, r.frames.end()
	default:
		c.fail()
	}
	if c.failed {
		return nil, r.frames.damaged("is malformed")
	}
	return batch, nil
}

func (r *reader) readEntries(c *coder, batch *store.Batch) {
	var partition uint64
	if number(c, &partition); partition >= uint64(len(r.Heads)) {
		c.fail()
		return
	}
	position := &r.positions[partition]
	batch.Partition, batch.Head = int(partition), *position
	for len(c.data) > 0 {
		*position++
		e := &store.Entry{Position: *position}
		if c.entry(e); e.Position > r.Heads[partition] || e.Stream.Partition(len(r.Heads)) != batch.Partition || len(batch.Entries) == page {
			c.fail()
		}
		batch.Entries = append(batch.Entries, e)
	}
}

func readRecords(c *coder, batch *store.Batch) {
	for len(c.data) > 0 {
		var record store.Record
		if c.record(&record); len(record.Key) > store.MaxKey || record.Value == nil || !copied(record.Key) || len(batch.Records) == page {
			c.fail()
		}
		batch.Records = append(batch.Records, record)
	}
}
