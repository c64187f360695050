// Package storetest defines a correct store. A store's own tests call [Run].
package storetest

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/baton-go/baton/store"
)

// partitions is how many the suite's stores have.
const partitions = 4

// An Opener opens one place, always the same, and creates a store there the first time.
type Opener func(store.Options) (store.Store, error)

// Run tests a store. It calls place for an empty place, once for each test.
func Run(t *testing.T, place func(*testing.T) Opener) {
	run(t, place, []test{
		{"an entry is read back exactly, by position, stream and request (F4)", entriesAreKept},
		{"the log is read in pages from any position (G4)", logIsPaged},
		{"a stream has only its own entries with events", streamsAreApart},
		{"hashes cover every request and stream (G2)", hashesAreComplete},
		{"large entries and records come in bounded pages (G8)", pagesAreBounded},
		{"the store shares no memory with its caller", nothingIsShared},
		{"a stale epoch or head is left out, and only that batch (G5)", staleBatchesAreFenced},
		{"of rival commits at one head, one wins (G5)", oneRivalWins},
		{"a malformed commit has no effect", badCommitsAreRefused},
		{"readers see whole commits and no gaps during writes (G4)", commitsAreAtomic},
		{"the last write to a record wins", lastWriteWins},
		{"scans follow byte order in both directions", scansAreOrdered},
		{"swap sets a record only from its old value", swapCompares},
		{"rival swaps lose no update", swapsAreAtomic},
		{"drop deletes a prefix and nothing else", dropDeletesPrefix},
		{"a snapshot stands still while writes go on", snapshotsStandStill},
		{"everything is there after a reopening (G1)", reopeningKeepsAll},
		{"close waits for calls, then refuses them", closeWaits},
		{"random operations match a model", matchesModel},
	})
}

type test struct {
	name string
	run  func(*fixture)
}

func run(t *testing.T, place func(*testing.T) Opener, tests []test) {
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			f := &fixture{TB: t, opener: place(t)}
			f.start()
			test.run(f)
		})
	}
}

// A fixture is a store under test, with a writer that holds all of its partitions.
type fixture struct {
	testing.TB
	*Writer
	opener Opener
}

func (f *fixture) start() { f.Writer = NewWriter(f.TB, f.open(partitions)) }

func (f *fixture) open(partitions int) store.Store {
	f.Helper()
	s, err := f.opener(store.Options{Partitions: partitions})
	f.ok(err)
	f.Cleanup(func() {
		if err := s.Close(); err != nil && !errors.Is(err, store.ErrClosed) {
			f.Error(err)
		}
	})
	return s
}

// write commits entries and records that must be accepted.
func (f *fixture) write(entries []*store.Entry, records ...store.Record) {
	f.Helper()
	f.ok(f.Write(f.Context(), entries, records))
}

func (f *fixture) ok(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) is(what string, err, want error) {
	f.Helper()
	if !errors.Is(err, want) {
		f.Fatalf("%s: got error %v, want %v", what, err, want)
	}
}

// must(read())(f) is what read returns, unless it fails.
func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %.600s\nwant %.600s", what, fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

// equalLists takes a nil list for an empty one.
func equalLists[T any](t testing.TB, what string, got, want []T) {
	t.Helper()
	equal(t, what+": length", len(got), len(want))
	for i := range got {
		equal(t, fmt.Sprintf("%s: item %d", what, i), got[i], want[i])
	}
}

// Account is the stream of one of the suite's aggregates.
func Account(n int) store.Stream { return store.NewStream("account", "", fmt.Sprint("customer-", n)) }

// accountIn returns a stream that lives in a partition.
func accountIn(partition int) store.Stream {
	for n := 0; ; n++ {
		if Account(n).Partition(partitions) == partition {
			return Account(n)
		}
	}
}

// Deposit returns a typical entry, with no position or version yet.
func Deposit(stream store.Stream, requestID string) *store.Entry {
	sum := sha256.Sum256([]byte(string(stream) + requestID))
	return &store.Entry{
		Stream: stream, Time: time.Date(2027, 1, 2, 3, 4, 5, 6000, time.UTC),
		ID: [16]byte(sum[:16]), RequestID: requestID, Command: "deposit", Fingerprint: [16]byte(sum[16:]),
		Events:  []store.Event{{Name: "deposited", Revision: 1, Data: []byte(`{"amount":100}`)}},
		Results: []byte(`{"balance":1200}`),
	}
}

func rejection(stream store.Stream, requestID string) *store.Entry {
	e := Deposit(stream, requestID)
	e.Events, e.Results, e.Code, e.Message = nil, nil, "account.frozen", "the account is frozen"
	return e
}

func record(key, value string) store.Record { return store.Record{Key: key, Value: []byte(value)} }
