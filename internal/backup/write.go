package backup

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"iter"
	"strings"
	"time"

	"github.com/baton-go/baton/internal/codec"
	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/ledger"
	"github.com/baton-go/baton/store"
)

// page is the most entries or records in a frame. A store's reads also stop at a few megabytes.
const page = 4096

// clusterPrefix begins the keys of a cluster's own secrets. A restored cluster makes new ones, so
// that it and the original never trust each other.
const clusterPrefix = "m/cluster/"

// A header is the content of the first frame.
type header struct {
	ID       string          `json:"id"`
	Time     time.Time       `json:"time"`
	Identity ledger.Identity `json:"identity"`
	Heads    []uint64        `json:"heads"`
}

func copied(key string) bool {
	return key != ledger.IdentityKey && !strings.HasPrefix(key, clusterPrefix)
}

// Write copies a store as it is at one instant.
func Write(ctx context.Context, s store.Store, to io.Writer) error {
	w, err := newFrameWriter(to)
	if err != nil {
		return err
	}
	return s.Snapshot(ctx, func(r store.Reader) error {
		h, err := headerOf(ctx, r)
		if err != nil {
			return err
		}
		content, err := codec.Marshal(h)
		if err != nil {
			return err
		}
		if err := w.write(headerFrame, content); err != nil {
			return err
		}
		for partition, head := range h.Heads {
			if err := writeEntries(ctx, w, r, partition, head); err != nil {
				return err
			}
		}
		if err := writeRecords(ctx, w, r); err != nil {
			return err
		}
		return w.write(endFrame, nil)
	})
}

func headerOf(ctx context.Context, r store.Reader) (header, error) {
	identity, err := ledger.Get[ledger.Identity](ctx, r, ledger.IdentityKey)
	if err != nil {
		return header{}, err
	}
	if identity == nil {
		return header{}, errors.New("no service has ever run on the store")
	}
	if err := identity.Check(); err != nil {
		return header{}, err
	}
	heads, err := r.Heads(ctx)
	return header{rand.Text(), time.Now().UTC().Truncate(time.Second), *identity, heads}, err
}

// readLog yields a partition's entries a page at a time, or an error if any up to head is missing.
func readLog(ctx context.Context, r store.Reader, partition int, head uint64) iter.Seq2[[]*store.Entry, error] {
	return func(yield func([]*store.Entry, error) bool) {
		for last := uint64(0); last < head; {
			entries, err := core.ReadPage(ctx, r, partition, last, min(last+page, head))
			last += uint64(len(entries))
			if !yield(entries, err) || err != nil {
				return
			}
		}
	}
}

func writeEntries(ctx context.Context, w *frameWriter, r store.Reader, partition int, head uint64) error {
	var c coder
	for entries, err := range readLog(ctx, r, partition, head) {
		if err != nil {
			return err
		}
		c.data = c.data[:0]
		number(&c, new(uint64(partition)))
		for _, e := range entries {
			c.entry(e)
		}
		if err := w.write(entriesFrame, c.data); err != nil {
			return err
		}
	}
	return nil
}

func writeRecords(ctx context.Context, w *frameWriter, r store.Reader) error {
	var c coder
	for span := (store.Range{Limit: page}); ; c.data = c.data[:0] {
		records, err := r.Scan(ctx, span)
		if err != nil || len(records) == 0 {
			return err
		}
		for i := range records {
			if span.After = records[i].Key; copied(span.After) {
				c.record(&records[i])
			}
		}
		if err := w.write(recordsFrame, c.data); err != nil {
			return err
		}
	}
}
