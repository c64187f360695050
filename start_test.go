package baton_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/internal/backup"
	"github.com/baton-go/baton/internal/digest"
	"github.com/baton-go/baton/internal/pgtest"
	"github.com/baton-go/baton/store"
)

// A watch sees what a node reads from a real store, and can break it.
type watch struct {
	url, location string
	lookups       atomic.Int64
	entriesRead   atomic.Int64
	committing    atomic.Int64
	overlapped    atomic.Bool // two commits were under way at once
	// Each of these may fail or hold up its call. Commit gets the last position, once that is written.
	lookup, get, commit hook
}

var watches sync.Map

func init() {
	store.Register("watched", func(ctx context.Context, url string, options store.Options) (store.Store, error) {
		found, _ := watches.Load(url)
		w := found.(*watch)
		s, err := store.Open(ctx, w.location, options)
		if shared, ok := s.(store.Shared); ok {
			return watchedShared{watched{s, w}, shared}, err
		}
		return watched{s, w}, err
	})
}

func watchStore(location string) *watch {
	w := &watch{url: "watched://" + rand.Text(), location: location}
	watches.Store(w.url, w)
	return w
}

type (
	watched struct {
		store.Store
		watch *watch
	}
	watchedShared struct {
		watched
		membership
	}
	membership interface {
		Heartbeat(context.Context, store.Member, time.Duration) (store.Roster, error)
		Release(context.Context, store.Lease) error
		Leave(context.Context, string) error
	}
)

func (s watched) FindRequest(ctx context.Context, stream store.Stream, requestID string) (*store.Entry, error) {
	s.watch.lookups.Add(1)
	if err := s.watch.lookup.call(requestID, 0); err != nil {
		return nil, err
	}
	return s.Store.FindRequest(ctx, stream, requestID)
}

func (s watched) ReadPartition(ctx context.Context, partition int, after uint64, limit int) ([]*store.Entry, error) {
	entries, err := s.Store.ReadPartition(ctx, partition, after, limit)
	s.watch.entriesRead.Add(int64(len(entries)))
	return entries, err
}

func (s watched) Get(ctx context.Context, keys ...string) ([][]byte, error) {
	if len(keys) > 0 && strings.HasPrefix(keys[0], "h") {
		if err := s.watch.get.call("digests", 0); err != nil {
			return nil, err
		}
	}
	return s.Store.Get(ctx, keys...)
}

func (s watched) Commit(ctx context.Context, batches []store.Batch) ([]int, error) {
	if s.watch.committing.Add(1) > 1 {
		s.watch.overlapped.Store(true)
	}
	defer s.watch.committing.Add(-1)
	fenced, err := s.Store.Commit(ctx, batches)
	if err == nil && hasEntries(batches) {
		err = s.watch.commit.call("", int(batches[0].Head)+len(batches[0].Entries))
	}
	return fenced, err
}

// openWatched starts a node of one partition, and returns once a new request id needs no look-up.
func (l *lab) openWatched(t *testing.T, w *watch) *baton.Node {
	node := open(t, l.app, baton.Config{Store: w.url, Partitions: 1, Logger: slog.New(slog.DiscardHandler)})
	l.awaitFilters(t, node, w)
	return node
}

// awaitFilters returns once new request ids need no look-up, in any of a few partitions.
func (l *lab) awaitFilters(t *testing.T, node *baton.Node, w *watch) {
	for before := int64(-1); before != w.lookups.Load(); {
		before = w.lookups.Load()
		for n := range 32 {
			do(t, node, l.bump.To(fmt.Sprint("absent", n), add{}), baton.ErrNotFound)
		}
	}
}

// addInTurn sends numbered requests to ten counters, and checks that each has its place.
func (l *lab) addInTurn(t *testing.T, node *baton.Node, from, to int, duplicate bool) {
	l.addAmong(t, node, 10, from, to, duplicate)
}

func (l *lab) addAmong(t *testing.T, node *baton.Node, counters, from, to int, duplicate bool) {
	var all sync.WaitGroup
	for counter := range counters {
		all.Go(func() {
			for n := from + counter; n < to; n += counters {
				r, err := node.Execute(t.Context(), l.add.To(fmt.Sprint(counter), add{N: 1}), baton.RequestID(fmt.Sprint(n)), committed)
				if err != nil || r.Duplicate != duplicate || r.Version != uint64(n/counters+1) {
					t.Errorf("request %d: got %s, %v", n, brief(r), err)
					return
				}
			}
		})
	}
	all.Wait()
}

// G2: a start reads only the end of the log, and still knows every request id and version in it.
func TestAStartKnowsALongLogWithoutReadingIt(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(t *testing.T, config baton.Config) {
		l, w, sent := newLab(), watchStore(config.Store), 0
		for _, start := range []struct{ reads, adds int }{
			{0, 1300},
			{1300 - digest.Span, 800},
			{2100 - digest.Span, 10}, // two tenures shared the second span, so neither made its digest
			{2110 - 2*digest.Span, 0},
		} {
			w.entriesRead.Store(0)
			node := l.openWatched(t, w)
			same(t, "entries read by a start", int(w.entriesRead.Load()), start.reads)
			l.addInTurn(t, node, sent, sent+start.adds, false)
			l.addInTurn(t, node, 0, sent, true)
			sent += start.adds
			must(t, node.CatchUp(t.Context()))
			must(t, node.Stop(t.Context()))
		}
	})
}

// G2: no request id is forgotten over a doubtful commit that ends a span, nor over a power cut.
func TestRequestsAreKnownAfterADoubtfulCommitAndACrash(t *testing.T) {
	t.Parallel()
	const sent = 2500
	l, d := newLab(), newDisk(t)
	w := watchStore(d.url)
	var doubted atomic.Bool
	w.commit.set(func(_ string, position int) error {
		if position >= digest.Span && doubted.CompareAndSwap(false, true) {
			return errInjected
		}
		return nil
	})
	l.addInTurn(t, l.openWatched(t, w), 0, sent, false)
	node := l.openWatched(t, watchStore(d.crash(t).url))
	l.addInTurn(t, node, sent, sent+10, false)
	l.addInTurn(t, node, 0, sent, true)
}

// G2: digests are whole though commits overlap, and a restored store knows every request id by them.
func TestRequestsAreKnownAfterOverlappingCommitsAndARestore(t *testing.T) {
	t.Parallel()
	const partitions, counters = 3, 512
	l, original, restored, sent := newLab(), watchStore(pgtest.URL(t)), watchStore(t.TempDir()), 0
	node := open(t, l.app, baton.Config{Store: original.url, Partitions: partitions})
	for ; sent <= partitions*digest.Span || !original.overlapped.Load(); sent += 4 * counters {
		if sent > 50*digest.Span {
			t.Fatal("no two commits overlap")
		}
		l.addAmong(t, node, counters, sent, sent+4*counters, false)
	}
	must(t, node.CatchUp(t.Context()))
	must(t, node.Stop(t.Context()))
	heads := copyByBackup(t, original.location, restored.location, partitions)

	node = open(t, l.app, baton.Config{Store: restored.url})
	l.awaitFilters(t, node, restored)
	undigested := 0
	for _, head := range heads {
		undigested += int(head % digest.Span)
	}
	same(t, "entries read by the start", int(restored.entriesRead.Load()), undigested)
	l.addAmong(t, node, counters, 0, sent, true)
}

func copyByBackup(t *testing.T, from, to string, partitions int) (heads []uint64) {
	var file bytes.Buffer
	use := func(location string, f func(store.Store) error) {
		s, err := store.Open(t.Context(), location, store.Options{Partitions: partitions})
		must(t, err)
		must(t, errors.Join(f(s), s.Close()))
	}
	use(from, func(s store.Store) (err error) {
		heads, err = s.Heads(t.Context())
		return errors.Join(err, backup.Write(t.Context(), s, &file))
	})
	quietly := func(_, _ uint64) {}
	checked, err := backup.Check(t.Context(), bytes.NewReader(file.Bytes()), quietly)
	must(t, err)
	use(to, func(s store.Store) error { return checked.Restore(t.Context(), s, &file, quietly) })
	return heads
}

// G2: a request id that comes before the filter is full is still known after it.
func TestARequestDuringASlowStartIsKnownAfterIt(t *testing.T) {
	t.Parallel()
	l, w := newLab(), watchStore(t.TempDir())
	node, fill := l.startSlowly(t, w)
	l.addInTurn(t, node, longLog, longLog+20, false)
	fill()
	l.awaitFilters(t, node, w)
	l.addInTurn(t, node, longLog, longLog+20, true)
}

const longLog = (digest.Span/10 + 1) * 10

// startSlowly starts a node on a long log, and keeps it from filling its filter until fill is called.
func (l *lab) startSlowly(t *testing.T, w *watch) (node *baton.Node, fill func()) {
	node = l.openWatched(t, w)
	l.addInTurn(t, node, 0, longLog, false)
	must(t, node.Stop(t.Context()))
	filling, fill := w.get.hold(t, "digests")
	node = open(t, l.app, baton.Config{Store: w.url})
	receive(t, filling)
	return node, fill
}

func TestASlowLookUpDuringASlowStartHoldsUpNoOtherAggregate(t *testing.T) {
	t.Parallel()
	l, w := newLab(), watchStore(t.TempDir())
	node, _ := l.startSlowly(t, w)
	lookingUp, release := w.lookup.hold(t, "slow")
	slow := later(t, node, l.add.To("a", add{N: 1}), baton.RequestID("slow"), committed)
	receive(t, lookingUp)
	same(t, "an old request", do(t, node, l.add.To("0", add{N: 1}), nil, baton.RequestID("0"), committed).Duplicate, true)
	release()
	must(t, receive(t, slow).Err())
}
