package pebble

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/goleak"

	"github.com/baton-go/baton/store"
	"github.com/baton-go/baton/store/storetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var testOptions = store.Options{Partitions: 4, Logger: slog.New(slog.DiscardHandler)}

// eager opens a store whose indexes reach the disk every few entries.
func eager(t testing.TB, fs vfs.FS) (*Store, error) {
	s, err := open(t.Context(), fs, "data", testOptions)
	if err == nil {
		s.tailEntries = 16
	}
	return s, err
}

func mustOpen(t testing.TB, fs vfs.FS) *Store {
	t.Helper()
	s, err := eager(t, fs)
	check(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func inFolder(t testing.TB) storetest.Opener {
	folder := filepath.Join(t.TempDir(), "not", "there", "yet")
	return func(options store.Options) (store.Store, error) { return store.Open(t.Context(), folder, options) }
}

func TestInAFolder(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storetest.Opener { return inFolder(t) })
}

func TestWithIndexesOnDisk(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storetest.Opener {
		fs := vfs.NewMem()
		return func(store.Options) (store.Store, error) { return eager(t, fs) }
	})
}

func TestEachMemoryStoreIsNew(t *testing.T) {
	for range 2 {
		s, err := store.Open(t.Context(), "memory://", testOptions)
		check(t, err)
		defer s.Close()
		if swapped, err := s.Swap(t.Context(), "key", nil, []byte("value")); !swapped {
			t.Fatalf("the record was not new: %v", err)
		}
	}
}

func TestAFolderInUseIsRefusedByAnyName(t *testing.T) {
	folder, link := t.TempDir(), filepath.Join(t.TempDir(), "link")
	check(t, os.Symlink(folder, link))
	s, err := store.Open(t.Context(), folder, testOptions)
	check(t, err)
	for _, name := range []string{folder, link} {
		if _, err := store.Open(t.Context(), name, testOptions); !errors.Is(err, store.ErrLocked) || !strings.Contains(err.Error(), name) {
			t.Errorf("opening %s: %v", name, err)
		}
	}
	check(t, s.Close())
	s, err = store.Open(t.Context(), link, testOptions)
	check(t, err)
	check(t, s.Close())
}

func TestANewerFormatIsRefused(t *testing.T) {
	fs := vfs.NewMem()
	s := mustOpen(t, fs)
	check(t, s.db.Set([]byte{kindHeader}, encodeNumbers(store.Format+1), pebble.Sync))
	check(t, s.Close())
	if _, err := eager(t, fs); !errors.Is(err, store.ErrFormat) {
		t.Errorf("baton's format: %v", err)
	}

	fs = vfs.NewMem()
	check(t, mustOpen(t, fs).Close())
	marker, err := fs.Create("data/pebble/marker.format-version.999999.999", vfs.WriteCategoryUnspecified)
	check(t, err)
	check(t, marker.Close())
	if _, err := eager(t, fs); !errors.Is(err, store.ErrFormat) {
		t.Errorf("Pebble's format: %v", err)
	}
}

func TestBadPlacesAndCountsAreNamed(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(file, nil, 0o600))
	for _, c := range []struct {
		location   string
		partitions int
		want       string
	}{
		{file, 4, "not a directory"},
		{" ", 4, "not named"},
		{t.TempDir(), 1025, "from 1 to 1024 partitions"},
		{t.TempDir(), 0, "there is no store there"},
		{"mysql://user:hunter2@host", 4, "mysql://"},
	} {
		_, err := store.Open(t.Context(), c.location, store.Options{Partitions: c.partitions})
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("opening %q: %v", c.location, err)
		}
	}
}

func TestRequestsThatShareAHashAreToldApart(t *testing.T) {
	s := mustOpen(t, vfs.NewMem())
	stream := storetest.Account(1)
	entries := []*store.Entry{storetest.Deposit(stream, "first"), storetest.Deposit(stream, "second")}
	check(t, storetest.NewWriter(t, s).Write(t.Context(), entries, nil))
	// The index now says that the first entry has the second's hash too.
	check(t, s.db.Set(requestKey(nil, stream.Partition(4), request{stream.RequestHash("second"), 1}), nil, pebble.Sync))
	s.publish()
	if e, err := s.FindRequest(t.Context(), stream, "second"); err != nil || e.Position != 2 {
		t.Fatalf("found %+v, %v", e, err)
	}
}
