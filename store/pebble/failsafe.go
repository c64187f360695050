package pebble

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/baton-go/baton/store"
)

// compactionFile is the category in which Pebble creates a compaction's output.
const compactionFile vfs.DiskWriteCategory = "pebble-compaction"

// A failsafe is a file system that makes the first failed write look like a crash.
//
// Pebble exits or panics if it cannot write its log or manifest, and stalls for good if it cannot
// flush. So the failsafe hides the error, and from then on leaves the disk as it is: later writes
// go nowhere, and new files go to memory. Pebble carries on, serves reads and closes cleanly.
// The price is that Pebble's word is not enough: a write is durable only if failure is nil after it.
type failsafe struct {
	vfs.FS
	memory *vfs.MemFS
	logger *slog.Logger
	failed atomic.Pointer[error]
	// closing ends a compaction at its next file. Pebble's Close would wait for all of it.
	closing atomic.Bool
}

func (f *failsafe) fail(cause error) {
	err := fmt.Errorf("%w, and must be opened again: %w", store.ErrBroken, cause)
	if f.failed.CompareAndSwap(nil, &err) {
		f.logger.Error("the store takes no more writes", "error", cause)
	}
}

func (f *failsafe) failure() error {
	if err := f.failed.Load(); err != nil {
		return *err
	}
	return nil
}

// try makes a change to the disk, unless one has failed. It reports whether this one was made.
func (f *failsafe) try(change func() error) bool {
	if f.failure() != nil {
		return false
	}
	err := change()
	if err != nil {
		f.fail(err)
	}
	return err == nil
}

func (f *failsafe) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return f.create(name, category, func() (vfs.File, error) { return f.FS.Create(name, category) })
}

func (f *failsafe) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return f.create(name, category, func() (vfs.File, error) { return f.FS.ReuseForWrite(old, name, category) })
}

func (f *failsafe) create(name string, category vfs.DiskWriteCategory, onDisk func() (vfs.File, error)) (file vfs.File, err error) {
	if category == compactionFile && f.closing.Load() {
		return nil, store.ErrClosed
	}
	if f.try(func() error { file, err = onDisk(); return err }) {
		readBack := strings.HasSuffix(name, ".sst") || strings.HasSuffix(name, ".blob") || f.PathBase(name) == indexFile
		return &failsafeFile{File: file, fs: f, readBack: readBack}, nil
	}
	if category == compactionFile {
		// Nothing waits for a compaction, and it could fill the memory. Pebble retries at once.
		time.Sleep(50 * time.Millisecond)
		return nil, f.failure()
	}
	return f.memory.Create(f.PathBase(name), category)
}

// holder returns the file system that has a file, and its name there.
func (f *failsafe) holder(name string) (vfs.FS, string) {
	if f.failure() != nil {
		if _, err := f.memory.Stat(f.PathBase(name)); err == nil {
			return f.memory, f.PathBase(name)
		}
	}
	return f.FS, name
}

func (f *failsafe) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	holder, name := f.holder(name)
	return holder.Open(name, options...)
}

func (f *failsafe) Stat(name string) (vfs.FileInfo, error) {
	holder, name := f.holder(name)
	return holder.Stat(name)
}

func (f *failsafe) OpenDir(name string) (vfs.File, error) {
	dir, err := f.FS.OpenDir(name)
	if err != nil {
		return nil, err
	}
	return &failsafeFile{File: dir, fs: f}, nil
}

// Link may fail, for some file systems have no links. Pebble then copies.
func (f *failsafe) Link(old, name string) error {
	if err := f.failure(); err != nil {
		return err
	}
	return f.FS.Link(old, name)
}

func (f *failsafe) Rename(old, name string) error {
	f.try(func() error { return f.FS.Rename(old, name) })
	return nil
}

func (f *failsafe) Remove(name string) error {
	if f.failure() != nil {
		return f.memory.RemoveAll(f.PathBase(name))
	}
	return f.FS.Remove(name)
}

func (f *failsafe) Lock(name string) (io.Closer, error) {
	lock, err := f.FS.Lock(name)
	if _, noFile := errors.AsType[*fs.PathError](err); err != nil && !noFile {
		return nil, fmt.Errorf("%w (%w)", store.ErrLocked, err)
	}
	return lock, err
}

func (f *failsafe) Unwrap() vfs.FS { return f.FS }

type failsafeFile struct {
	vfs.File
	fs *failsafe
	// Pebble would read this file if it thought it complete, and can take an error in writing it.
	readBack bool
}

func (f *failsafeFile) try(change func() error) error {
	if !f.fs.try(change) && f.readBack {
		return f.fs.failure()
	}
	return nil
}

func (f *failsafeFile) Write(p []byte) (int, error) {
	if err := f.try(func() error { _, err := f.File.Write(p); return err }); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (f *failsafeFile) Sync() error { return f.try(f.File.Sync) }

func (f *failsafeFile) SyncData() error { return f.try(f.File.SyncData) }

func (f *failsafeFile) SyncTo(length int64) (full bool, err error) {
	err = f.try(func() error { full, err = f.File.SyncTo(length); return err })
	return full, err
}

func (f *failsafeFile) Close() error {
	err := f.File.Close()
	return f.try(func() error { return err })
}
