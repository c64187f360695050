package view

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/ledger"
	"github.com/baton-go/baton/store"
)

// A Reader reads the generation of a view that is being served.
type Reader struct {
	Store   store.Reader
	Name    string
	serving atomic.Int64 // as last seen
}

// A Found is a document with its stream.
type Found struct {
	Document
	Stream  store.Stream
	Damaged bool
	Cursor  string // the After of the page that follows it
}

// A Selection is a page of one tenant's documents: by id, or in the order of an index.
type Selection struct {
	Aggregate, Tenant string
	Index, Key        string
	Descending        bool
	After             string
	Limit             int
}

// Get returns a stream's document, which is at version zero if there is none.
func (r *Reader) Get(ctx context.Context, stream store.Stream) (Found, error) {
	for {
		space := r.space()
		values, current, err := r.get(ctx, space, "", Key(space, stream))
		if err != nil {
			return Found{}, err
		}
		if current {
			return found(stream, values[0], ""), nil
		}
	}
}

// List returns up to Limit documents, and the cursor to go on from. That is empty at the end.
func (r *Reader) List(ctx context.Context, s Selection) (documents []Found, next string, err error) {
	for current := false; !current && err == nil; {
		documents, next, current, err = r.list(ctx, r.space(), s)
	}
	return documents, next, err
}

func (r *Reader) list(ctx context.Context, space ledger.Space, s Selection) (documents []Found, next string, current bool, err error) {
	span := store.Range{Prefix: Key(space, store.NewStream(s.Aggregate, s.Tenant, "")), Limit: s.Limit, Reverse: s.Descending}
	if s.Index != "" {
		span.Prefix = RowPrefix(space) + group(s.Index, s.Tenant, s.Key)
	}
	if s.After != "" {
		span.After = span.Prefix + s.After
	}
	records, err := r.Store.Scan(ctx, span)
	if err != nil {
		return nil, "", false, err
	}
	var keys []string
	if s.Index != "" {
		for _, record := range records {
			keys = append(keys, Key(space, store.Stream(record.Value)))
		}
	}
	values, current, err := r.get(ctx, space, s.Index, keys...)
	if !current {
		return nil, "", false, err
	}
	for i, record := range records {
		var f Found
		if suffix := record.Key[len(span.Prefix):]; s.Index == "" {
			f = found(store.NewStream(s.Aggregate, s.Tenant, suffix), record.Value, suffix)
		} else {
			f = found(store.Stream(record.Value), values[i], suffix)
		}
		// A document may have left its row since the scan.
		if s.Index == "" || slices.Contains(f.Rows, strings.TrimPrefix(record.Key, RowPrefix(space))) {
			documents = append(documents, f)
		}
		next = f.Cursor
	}
	return documents, next, true, nil
}

func found(stream store.Stream, stored []byte, suffix string) Found {
	document, err := Decode(stored)
	return Found{Document: document, Stream: stream, Damaged: err != nil, Cursor: suffix}
}

func (r *Reader) space() ledger.Space { return ledger.SpaceOf(r.Name, int(r.serving.Load())) }

// get reads keys and then the catalog, which says whether space was still being served.
// A generation is dropped only after that has changed.
func (r *Reader) get(ctx context.Context, space ledger.Space, index string, keys ...string) (values [][]byte, current bool, err error) {
	key := ledger.CatalogPrefix + r.Name
	if values, err = r.Store.Get(ctx, append(keys, key)...); err != nil {
		return nil, false, err
	}
	listing, err := ledger.Decode[ledger.Listing](key, values[len(keys)])
	if listing == nil {
		return nil, false, fmt.Errorf("the view %q has no listing in the catalog: %w", r.Name, err)
	}
	if index != "" && !listing.Serves(index) {
		return nil, false, core.ErrUnavailable.Withf("the index %s can be read once the rebuild of %s is complete", index, r.Name)
	}
	r.serving.Store(int64(listing.Serving))
	return values, ledger.SpaceOf(r.Name, listing.Serving) == space, nil
}
