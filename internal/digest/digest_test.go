package digest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/baton-go/baton/store"
	_ "github.com/baton-go/baton/store/pebble"
)

// A log is a real store of one partition, which counts the entries read from it and can fail a read.
type log struct {
	store.Store
	t       *testing.T
	lease   store.Lease
	marks   []Mark
	read    int
	failing func(after uint64) error
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newLog(t *testing.T) *log {
	s, err := store.Open(t.Context(), "memory://", store.Options{Partitions: 1})
	check(t, err)
	t.Cleanup(func() { _ = s.Close() })
	lease, err := s.Claim(t.Context(), 0, "test")
	check(t, err)
	return &log{Store: s, t: t, lease: lease, failing: func(uint64) error { return nil }}
}

func (l *log) ReadPartition(ctx context.Context, partition int, after uint64, limit int) ([]*store.Entry, error) {
	entries, err := l.Store.ReadPartition(ctx, partition, after, min(limit, 700))
	l.read += len(entries)
	return entries, errors.Join(err, l.failing(after))
}

func (l *log) commit(entries []*store.Entry, records ...store.Record) {
	_, err := l.Commit(l.t.Context(), []store.Batch{{Lease: l.lease, Entries: entries, Records: records}})
	check(l.t, err)
	l.lease.Head += uint64(len(entries))
}

// tenure adds entries, two in three with events, and the digests that a new maker makes of them.
func (l *log) tenure(count int) {
	var (
		maker   Maker
		entries []*store.Entry
		digests []store.Record
	)
	for position := l.lease.Head + 1; len(entries) < count; position++ {
		e := &store.Entry{Position: position, Stream: store.NewStream("account", "", fmt.Sprint(position)), RequestID: "r"}
		if l.marks = append(l.marks, OfRequest(e.Stream, "r")); position%3 != 0 {
			e.Version, e.Events = 1, []store.Event{{Name: "opened", Data: []byte("{}")}}
			l.marks = append(l.marks, OfVersion(e.Stream, 1))
		}
		if digest, ok := maker.Add(e); ok {
			digests = append(digests, digest)
		}
		entries = append(entries, e)
	}
	l.commit(entries, digests...)
}

// start checks that a reader yields every mark once, and how many entries it read to do so.
func (l *log) start(wantRead int) {
	l.t.Helper()
	var marks []Mark
	r := Reader{
		Store: l, Head: l.lease.Head, Timeout: time.Minute,
		Yield: func(some []Mark) { marks = append(marks, some...) }, Mend: func(made store.Record) { l.commit(nil, made) },
	}
	l.read = 0
	err := r.Read(l.t.Context())
	if errors.Is(err, errInjected) {
		err = r.Read(l.t.Context())
	}
	check(l.t, err)
	if !slices.Equal(marks, l.marks) || l.read != wantRead {
		l.t.Fatalf("got %d marks from %d entries, want the log's %d from %d", len(marks), l.read, len(l.marks), wantRead)
	}
}

var errInjected = errors.New("an injected fault")

func TestAStartReadsOnlyWhatNoDigestCovers(t *testing.T) {
	l := newLog(t)
	l.start(0)
	l.tenure((digestsPerRead+2)*Span + 5)
	l.start(5)
	l.tenure(2*Span - 5)
	l.start(Span) // two tenures shared a span, so neither made its digest
	l.start(0)
}

func TestADamagedOrMisplacedDigestIsMadeAgain(t *testing.T) {
	l := newLog(t)
	l.tenure(5 * Span)
	stored, err := l.Get(t.Context(), key(0, Span))
	check(t, err)
	first, changed := stored[0], slices.Clone(stored[0])
	changed[100] ^= 1
	l.commit(nil,
		store.Record{Key: key(0, Span), Value: changed}, store.Record{Key: key(0, 2*Span), Value: first},
		store.Record{Key: key(0, 3*Span), Value: []byte{1}}, store.Record{Key: key(0, 4*Span)})
	l.start(4 * Span)
	l.start(0)
}

func TestAReaderGoesOnAfterAnError(t *testing.T) {
	l := newLog(t)
	l.tenure(2*Span + 800)
	l.failing = func(after uint64) error {
		if after == 2*Span {
			return nil
		}
		l.failing = func(uint64) error { return nil }
		return errInjected
	}
	l.start(2 * 800)
}

// A stored digest is believed, so marks must mean in every build what they meant in the first.
func TestTheFormatStands(t *testing.T) {
	stream := store.NewStream("account", "north", "alice")
	digest := encode(key(1, Span), []Mark{OfRequest(stream, "r"), OfVersion(stream, 2)})
	if got, want := fmt.Sprintf("%x %x", digest.Key, digest.Value), "6800010000000000000400 71f2e95d99e525a5196d3d82"; got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(encode("key", []Mark{1, 2}).Value)
	f.Fuzz(func(t *testing.T, value []byte) {
		if marks, whole := decode(nil, "key", value); whole && !slices.Equal(encode("key", marks).Value, value) {
			t.Fatalf("%x passed for %x", value, marks)
		}
	})
}
