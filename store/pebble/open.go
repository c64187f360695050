// Package pebble is the embedded store: one process, one folder.
//
// The log is the truth. A commit writes only its entries and records. The stream and request
// indexes stay in memory for the log's tail, reach the disk later in large sorted tables, and are
// rebuilt from that tail at each start. docs/storage.md has the format.
//
// Importing the package lets [store.Open] open a folder, or "memory://" for a store that lasts
// until it is closed.
package pebble

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/baton-go/baton/store"
	"github.com/baton-go/baton/store/internal/contract"
)

func init() {
	store.Register("", func(ctx context.Context, folder string, options store.Options) (store.Store, error) {
		if folder == "" {
			return nil, errors.New("the store's folder is not named")
		}
		return Open(ctx, disk{vfs.Default}, folder, options)
	})
	store.Register("memory", func(ctx context.Context, _ string, options store.Options) (store.Store, error) {
		return Open(ctx, vfs.NewMem(), "memory", options)
	})
}

// A Store is an open embedded store.
type Store struct {
	fs          *failsafe
	dir         string
	options     *pebble.Options
	db          *pebble.DB
	partitions  int
	tailEntries int

	// writing admits one write at a time, and guards the fields below it. It is taken before mu.
	writing  sync.Mutex
	epochs   []uint64
	heads    []uint64
	tails    []*tail       // oldest first; the last one grows. Views share the slice.
	ingested chan struct{} // if there are two tails: closed once the first one's ingestion has ended
	roomAt   time.Time     // when the disk was last seen to have room
	key      []byte
	entry    []byte
	chunk    []byte

	mu      sync.Mutex
	current *view
	closed  bool
	calls   sync.WaitGroup
}

// Open opens the store in a folder of a file system, and creates it if there is none.
// Tests pass a file system that crashes or fails; other callers use [store.Open].
func Open(ctx context.Context, fs vfs.FS, folder string, options store.Options) (store.Store, error) {
	s, err := open(ctx, fs, folder, options)
	if err != nil {
		return nil, fmt.Errorf("open the store in %s: %w", folder, err)
	}
	return s, nil
}

func open(ctx context.Context, fs vfs.FS, folder string, options store.Options) (*Store, error) {
	if options.Logger == nil {
		options.Logger = slog.Default()
	}
	s := &Store{
		fs: &failsafe{FS: fs, memory: vfs.NewMem(), logger: options.Logger},
		// Pebble deletes files that it takes for its own, so it gets a folder to itself.
		dir:         fs.PathJoin(folder, "pebble"),
		tailEntries: tailEntries,
	}
	if _, err := fs.Stat(s.dir); options.Partitions == 0 && errors.Is(err, os.ErrNotExist) {
		return nil, store.ErrAbsent
	}
	compactions := newScheduler()
	s.options = engineOptions(s.fs, compactions)

	var err error
	if s.db, err = pebble.Open(s.dir, s.options); err != nil {
		if strings.Contains(err.Error(), "unknown format major version") {
			return nil, store.ErrFormat
		}
		return nil, err
	}
	if err := s.load(ctx, options.Partitions); err != nil {
		_ = s.Close()
		return nil, err
	}
	compactions.Done()
	return s, nil
}

func (s *Store) load(ctx context.Context, partitionsIfNew int) error {
	if err := s.loadHeader(partitionsIfNew); err != nil {
		return err
	}
	s.epochs, s.heads = make([]uint64, s.partitions), make([]uint64, s.partitions)
	log, err := s.db.NewIter(nil)
	if err != nil {
		return err
	}
	for p := range s.partitions {
		log.SetBounds(partitionKey(nil, kindLog, p), partitionKey(nil, kindLog, p+1))
		if log.Last() {
			s.heads[p] = lastNumber(log.Key())
		}
		_, epochErr := s.readNumbers(s.epochs[p:p+1], partitionKey(nil, kindEpoch, p))
		err = errors.Join(err, log.Error(), epochErr)
	}
	if err := errors.Join(err, log.Close(), s.fs.failure()); err != nil {
		return err
	}
	s.tails = []*tail{newTail(s.partitions)}
	s.publish()
	return s.rebuildTail(ctx)
}

func (s *Store) loadHeader(partitionsIfNew int) error {
	key, header := []byte{kindHeader}, []uint64{store.Format, uint64(partitionsIfNew)}
	found, err := s.readNumbers(header, key)
	if err := cmp.Or(contract.CheckFormat(header[0]), err); err != nil {
		return err
	}
	s.partitions = int(header[1])
	if err := contract.CheckCount(s.partitions); err != nil || found {
		return err
	}
	return s.db.Set(key, encodeNumbers(header...), pebble.Sync)
}

// readNumbers fills numbers from a key's value, and leaves them as they are if it has none.
func (s *Store) readNumbers(numbers []uint64, key []byte) (found bool, err error) {
	value, err := get(s.db, key)
	if value == nil {
		return false, err
	}
	return true, decodeNumbers(numbers, value)
}

// Close implements [store.Store].
func (s *Store) Close() error {
	s.mu.Lock()
	closed := s.closed
	s.closed = true
	s.mu.Unlock()
	if closed {
		return store.ErrClosed
	}
	s.calls.Wait()
	if s.ingested != nil {
		<-s.ingested
	}
	if s.current != nil {
		s.current.release()
	}
	s.fs.closing.Store(true)
	return s.db.Close()
}

// disk is the real file system.
type disk struct{ vfs.FS }

// MkdirAll keeps other users out of a new store.
func (d disk) MkdirAll(dir string, _ os.FileMode) error { return d.FS.MkdirAll(dir, 0o700) }

// Lock resolves the name, because within one process Pebble tells locks apart by name alone.
func (d disk) Lock(name string) (io.Closer, error) {
	dir, err := filepath.Abs(filepath.Dir(name))
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, err
	}
	return d.FS.Lock(filepath.Join(dir, filepath.Base(name)))
}
