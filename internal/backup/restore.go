package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/baton-go/baton/internal/ledger"
	"github.com/baton-go/baton/store"
)

var (
	// ErrNotEmpty refuses a store that a restore would overwrite.
	ErrNotEmpty  = errors.New("the store is not empty")
	errOvertaken = errors.New("another restore has taken the store over")
)

// Restore loads the backup, which from reads again from its start, into an empty store. Until it has
// all been loaded, no node can open the store. Called again after a crash, it goes on from there.
// Progress counts entries and records.
func (f *File) Restore(ctx context.Context, s store.Store, from io.Reader, progress Progress) error {
	r, err := newReader(from)
	if err != nil {
		return err
	}
	if r.ID != f.id {
		return errors.New("the file has changed since it was checked")
	}
	l := &loader{store: s, reader: r}
	if err := l.begin(ctx); err != nil {
		return err
	}

	group, loading := errgroup.WithContext(ctx)
	batches := make(chan *store.Batch, 1)
	group.Go(func() error {
		defer close(batches)
		for {
			batch, err := r.next()
			if batch == nil {
				return err
			}
			select {
			case batches <- batch:
			case <-loading.Done():
				return loading.Err()
			}
		}
	})
	group.Go(func() error {
		done := 0
		for batch := range batches {
			done += len(batch.Entries) + len(batch.Records)
			if err := l.commit(loading, *batch); err != nil {
				return err
			}
			progress(uint64(done), f.Entries+f.Records)
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return err
	}
	return l.finish(ctx)
}

type loader struct {
	store  store.Store
	reader *reader
	leases []store.Lease
}

// begin marks the store as unfinished, and takes all of its partitions.
func (l *loader) begin(ctx context.Context) error {
	_, err := ledger.Update(ctx, l.store, ledger.IdentityKey, func(stored *ledger.Identity) (*ledger.Identity, error) {
		switch {
		case stored == nil:
			marked := l.reader.Identity
			marked.Restoring = l.reader.ID
			return &marked, l.checkEmpty(ctx)
		case stored.Restoring == "":
			return nil, fmt.Errorf("%w: it is that of the service %q", ErrNotEmpty, stored.Context)
		case stored.Restoring != l.reader.ID:
			return nil, fmt.Errorf("%w: it holds part of another backup", ErrNotEmpty)
		}
		return nil, nil
	})
	if err != nil {
		return err
	}
	for partition := range l.reader.Heads {
		lease, err := l.store.Claim(ctx, partition, "restore")
		if err != nil {
			return err
		}
		l.leases = append(l.leases, lease)
	}
	// If another restore has finished meanwhile, nodes may have written. Any that does later fences this one.
	stored, err := ledger.Get[ledger.Identity](ctx, l.store, ledger.IdentityKey)
	if err == nil && (stored == nil || stored.Restoring != l.reader.ID) {
		return errOvertaken
	}
	return err
}

func (l *loader) checkEmpty(ctx context.Context) error {
	heads, err := l.store.Heads(ctx)
	if err != nil {
		return err
	}
	records, err := l.store.Scan(ctx, store.Range{Limit: 1})
	switch {
	case err != nil:
		return err
	case len(records) > 0 || slices.Max(heads) > 0:
		return ErrNotEmpty
	case len(heads) != len(l.reader.Heads):
		return fmt.Errorf("%w: it was created with %d partitions, and the backup has %d", ErrNotEmpty, len(heads), len(l.reader.Heads))
	}
	return nil
}

// commit leaves out the entries that an earlier attempt loaded. Records are simply written again.
func (l *loader) commit(ctx context.Context, batch store.Batch) error {
	lease := &l.leases[batch.Partition]
	batch.Entries = slices.DeleteFunc(batch.Entries, func(e *store.Entry) bool { return e.Position <= lease.Head })
	if batch.Lease = *lease; len(batch.Entries)+len(batch.Records) == 0 {
		return nil
	}
	fenced, err := l.store.Commit(ctx, []store.Batch{batch})
	if err == nil && len(fenced) > 0 {
		return errOvertaken
	}
	lease.Head += uint64(len(batch.Entries))
	return err
}

func (l *loader) finish(ctx context.Context) error {
	if shared, ok := l.store.(store.Shared); ok {
		for _, lease := range l.leases {
			if err := shared.Release(ctx, lease); err != nil {
				return err
			}
		}
	}
	_, err := ledger.Update(ctx, l.store, ledger.IdentityKey, func(*ledger.Identity) (*ledger.Identity, error) { return &l.reader.Identity, nil })
	return err
}
