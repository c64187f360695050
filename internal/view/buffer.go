package view

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/baton-go/baton/internal/cache"
	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/ledger"
	"github.com/baton-go/baton/store"
)

// A Value is one document's value, its type erased. Its methods run users' code, and may panic.
type Value interface {
	// Evolve applies an entry. After an error the value must not be used.
	Evolve(*store.Entry) error
	// Encode fills in a document's schema, value and rows.
	Encode(store.Stream) (Document, error)
}

// A Model decodes a stream's document, which is at version zero if there is none yet.
// After an error the document is made again from the log.
type Model func(store.Stream, *Document) (Value, error)

// A Behind error says that a document needs the entries after Version first.
type Behind struct{ Version uint64 }

func (b *Behind) Error() string { return fmt.Sprintf("the document is only at version %d", b.Version) }

// draftOverhead is about what a cached document with a small value takes, in bytes.
const draftOverhead = 256

// A draft is a document in memory, which may be ahead of the stored one.
type draft struct {
	cache.Slot
	stream  store.Stream
	value   Value
	version uint64
	saved   uint64 // the version last given to the store
	rows    []string
	listed  bool // in the buffer's dirty list
	writing atomic.Int32
}

func (d *draft) Pinned() bool { return d.listed || d.writing.Load() > 0 }

func (d *draft) open(model Model, stored []byte) {
	document, err := Decode(stored)
	if d.rows = document.Rows; err == nil {
		d.value, err = safely(model, d.stream, &document)
	}
	if err != nil {
		document = Document{}
		d.value, _ = model(d.stream, &document)
	}
	d.version, d.saved = document.Version, document.Version
}

func safely(model Model, stream store.Stream, document *Document) (value Value, err error) {
	defer core.Recover(&err)
	return model(stream, document)
}

func (d *draft) fold(e *store.Entry) (err error) {
	defer core.Recover(&err)
	switch {
	case e.Version <= d.version:
		return nil
	case e.Version > d.version+1:
		return &Behind{d.version}
	}
	d.version = e.Version
	return d.value.Evolve(e)
}

func (d *draft) save(records []store.Record, space ledger.Space) (_ []store.Record, size int, err error) {
	defer core.Recover(&err)
	document, err := d.value.Encode(d.stream)
	if err != nil {
		return nil, 0, err
	}
	document.Version = d.version
	records = document.records(records, space, d.stream, d.rows)
	d.saved, d.rows = d.version, document.Rows
	return records, len(document.Value), nil
}

// Apply returns the records that take a stored document past one stream's entries.
// It is the slow way, for when a Buffer has failed.
func Apply(ctx context.Context, r store.Reader, space ledger.Space, model Model, entries []*store.Entry) ([]store.Record, error) {
	d := &draft{stream: entries[0].Stream}
	stored, err := r.Get(ctx, Key(space, d.stream))
	if err != nil {
		return nil, core.Because(core.ErrUnavailable, err)
	}
	d.open(model, stored[0])
	for _, e := range entries {
		if err := d.fold(e); err != nil {
			return nil, err
		}
	}
	records, _, err := d.save(nil, space)
	return records, err
}

// A Buffer folds one partition's entries into documents in memory, so that many entries cost
// one write. It is not safe for concurrent use.
type Buffer struct {
	store  store.Reader
	space  ledger.Space
	model  Model
	drafts *cache.Map[store.Stream, *draft]
	dirty  []*draft
	// redo is told of a document that was given up, and of the version that it is stored at.
	redo func(stream store.Stream, version uint64)
}

// NewBuffer returns a buffer that caches about budget bytes of documents.
func NewBuffer(r store.Reader, space ledger.Space, model Model, budget int, redo func(store.Stream, uint64)) *Buffer {
	return &Buffer{store: r, space: space, model: model, drafts: cache.New[store.Stream, *draft](budget), redo: redo}
}

// Load readies the documents of the entries that are wanted, in one read. No entry after the
// position unseen has been folded before, so an aggregate that begins there has no document.
func (b *Buffer) Load(ctx context.Context, entries []*store.Entry, unseen uint64, wanted func(*store.Entry) bool) error {
	b.drafts.Trim()
	var (
		missing []*draft
		keys    []string
	)
	for _, e := range entries {
		if _, ok := b.drafts.Get(e.Stream); !ok && wanted(e) {
			// An entry's strings may share their memory with all the rest of it.
			d := &draft{stream: store.Stream(strings.Clone(string(e.Stream)))}
			if b.drafts.Put(d.stream, d); e.Version == 1 && e.Position > unseen {
				d.open(b.model, nil)
				b.drafts.Weigh(d, draftOverhead)
			} else {
				missing, keys = append(missing, d), append(keys, Key(b.space, e.Stream))
			}
		}
	}
	if len(missing) == 0 {
		return nil
	}
	stored, err := b.store.Get(ctx, keys...)
	for i, d := range missing {
		if err != nil {
			b.drafts.Delete(d.stream)
			continue
		}
		d.open(b.model, stored[i])
		b.drafts.Weigh(d, draftOverhead+len(stored[i]))
	}
	return err
}

// Fold applies an entry to its loaded document, and reports whether it could.
func (b *Buffer) Fold(e *store.Entry) bool {
	d, ok := b.drafts.Get(e.Stream)
	if !ok {
		b.redo(e.Stream, e.Version-1)
		return false
	}
	if d.fold(e) != nil {
		b.giveUp(d)
		return false
	}
	if !d.listed && d.version > d.saved {
		d.listed, b.dirty = true, append(b.dirty, d)
	}
	return true
}

func (b *Buffer) giveUp(d *draft) {
	b.drafts.Delete(d.stream)
	d.version = d.saved
	b.redo(d.stream, d.saved)
}

// Dirty is about how many documents are ahead of the store.
func (b *Buffer) Dirty() int { return len(b.dirty) }

// A Flush is documents on their way to the store. They stay cached until it is Done.
type Flush struct {
	Records []store.Record
	drafts  []*draft
}

// Done ends a flush. Any goroutine may call it.
func (f *Flush) Done() {
	for _, d := range f.drafts {
		d.writing.Add(-1)
	}
}

// Save adds a stream's document to a flush, and reports whether the buffer still has it.
func (b *Buffer) Save(f *Flush, stream store.Stream) bool {
	d, ok := b.drafts.Get(stream)
	return ok && b.save(f, d)
}

// SaveAll adds every document that is ahead of the store to a flush.
func (b *Buffer) SaveAll(f *Flush) {
	for _, d := range b.dirty {
		b.save(f, d)
		d.listed = false
	}
	clear(b.dirty)
	b.dirty = b.dirty[:0]
}

func (b *Buffer) save(f *Flush, d *draft) bool {
	if d.version == d.saved {
		return true
	}
	records, size, err := d.save(f.Records, b.space)
	if err != nil {
		b.giveUp(d)
		return false
	}
	d.writing.Add(1)
	f.Records, f.drafts = records, append(f.drafts, d)
	b.drafts.Weigh(d, draftOverhead+size)
	return true
}
