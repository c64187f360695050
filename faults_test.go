package baton_test

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/baton-go/baton/store"
	"github.com/baton-go/baton/store/pebble"
)

// A disk is a real embedded store on a file system that can crash, whose commits a test can intercept.
type disk struct {
	url string
	fs  *vfs.MemFS
	// around, if set, is called with each commit's batches and the function that makes it.
	around atomic.Pointer[func(batches []store.Batch, commit func() error) error]
}

var disks sync.Map

func init() {
	store.Register("disk", func(ctx context.Context, url string, options store.Options) (store.Store, error) {
		found, _ := disks.Load(url)
		d := found.(*disk)
		options.Logger = slog.New(slog.DiscardHandler)
		s, err := pebble.Open(ctx, d.fs, "store", options)
		return intercepted{s, d}, err
	})
}

func newDisk(t *testing.T) *disk { return diskOn(t, vfs.NewCrashableMem()) }

func diskOn(t *testing.T, fs *vfs.MemFS) *disk {
	d := &disk{url: "disk://" + rand.Text(), fs: fs}
	disks.Store(d.url, d)
	t.Cleanup(func() { disks.Delete(d.url) })
	return d
}

// crash returns the disk as a power cut would leave it now: with only the bytes that were synced.
func (d *disk) crash(t *testing.T) *disk { return diskOn(t, d.fs.CrashClone(vfs.CrashCloneCfg{})) }

func (d *disk) intercept(around func([]store.Batch, func() error) error) { d.around.Store(&around) }

// holdEntries blocks commits that have entries, before they are written, until release.
func (d *disk) holdEntries(t *testing.T) (entered <-chan struct{}, release func()) {
	calls, open := make(chan struct{}, 1000), make(chan struct{})
	d.intercept(func(batches []store.Batch, commit func() error) error {
		if hasEntries(batches) {
			calls <- struct{}{}
			<-open
		}
		return commit()
	})
	release = sync.OnceFunc(func() { close(open) })
	context.AfterFunc(t.Context(), release)
	return calls, release
}

func hasEntries(batches []store.Batch) bool {
	for _, batch := range batches {
		if len(batch.Entries) > 0 {
			return true
		}
	}
	return false
}

type intercepted struct {
	store.Store
	disk *disk
}

func (s intercepted) Commit(ctx context.Context, batches []store.Batch) (fenced []int, err error) {
	around := s.disk.around.Load()
	if around == nil || *around == nil {
		return s.Store.Commit(ctx, batches)
	}
	err = (*around)(batches, func() (err error) {
		fenced, err = s.Store.Commit(ctx, batches)
		return err
	})
	return fenced, err
}

var errInjected = errors.New("an injected fault")
