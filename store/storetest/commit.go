package storetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/baton-go/baton/store"
)

// NextBatch returns a batch under a lease, with one entry and a record whose key is requestID.
// The store must have four partitions, and no other kind of entry in this one.
func NextBatch(lease store.Lease, requestID string) store.Batch {
	e := Deposit(accountIn(lease.Partition), requestID)
	e.Position, e.Version = lease.Head+1, lease.Head+1
	return store.Batch{Lease: lease, Entries: []*store.Entry{e}, Records: []store.Record{record(requestID, "written")}}
}

func (f *fixture) fenced(batches ...store.Batch) []int {
	f.Helper()
	return slices.Sorted(slices.Values(must(f.Store.Commit(f.Context(), batches))(f)))
}

func staleBatchesAreFenced(f *fixture) {
	renewed := must(f.Store.Claim(f.Context(), 1, "writer"))(f)
	if renewed.Epoch <= f.Leases[1].Epoch {
		f.Fatalf("a claim took the epoch from %d to %d", f.Leases[1].Epoch, renewed.Epoch)
	}
	ahead := f.Leases[3]
	ahead.Head++
	good := NextBatch(f.Leases[2], "good")
	good.Records = append(good.Records, record("contested", "good"))
	stale := NextBatch(f.Leases[1], "old epoch")
	stale.Records = append(stale.Records, store.Record{Key: "contested"})
	equalLists(f, "fenced", f.fenced(NextBatch(ahead, "wrong head"), good, stale), []int{1, 3})
	equalLists(f, "the same commit again", f.fenced(good), []int{2})
	equalLists(f, "records alone", f.fenced(store.Batch{Lease: f.Leases[1], Records: stale.Records}), []int{1})
	equalLists(f, "empty batches", f.fenced(store.Batch{Lease: f.Leases[0]}, store.Batch{Lease: f.Leases[1]}), []int{1})
	equalLists(f, "the new lease", f.fenced(store.Batch{Lease: renewed}), nil)
	equalLists(f, "no batches", f.fenced(), nil)
	Model{}.With(good.Entries, good.Records).Check(f, f.Store)
	equal(f, "the head in a claim", must(f.Store.Claim(f.Context(), 2, "writer"))(f).Head, 1)
}

// together runs count calls at once, and fails the test if any fails.
func (f *fixture) together(count int, call func(i int) error) {
	f.Helper()
	errs := make([]error, count)
	var group sync.WaitGroup
	for i := range count {
		group.Go(func() { errs[i] = call(i) })
	}
	group.Wait()
	f.ok(errors.Join(errs...))
}

func oneRivalWins(f *fixture) {
	var (
		mu    sync.Mutex
		model Model
	)
	f.together(8, func(rival int) error {
		var batches []store.Batch
		for i := range partitions { // each rival in its own order
			batches = append(batches, NextBatch(f.Leases[(i+rival)%partitions], fmt.Sprint(rival, "/", i)))
		}
		fenced, err := f.Store.Commit(f.Context(), batches)
		mu.Lock()
		defer mu.Unlock()
		for _, b := range batches {
			if !slices.Contains(fenced, b.Partition) {
				model = model.With(b.Entries, b.Records)
			}
		}
		return err
	})
	equal(f, "batches accepted", model.Len(), partitions)
	model.Check(f, f.Store)
}

func badCommitsAreRefused(f *fixture) {
	for what, spoil := range map[string]func(*store.Batch){
		"a partition twice":    func(b *store.Batch) { *b = store.Batch{Lease: f.Leases[0]} },
		"no such partition":    func(b *store.Batch) { b.Partition = partitions },
		"a gap":                func(b *store.Batch) { b.Entries[0].Position++ },
		"a misplaced stream":   func(b *store.Batch) { b.Entries[0].Stream = accountIn(2) },
		"a key that is long":   func(b *store.Batch) { b.Records[0].Key = strings.Repeat("k", store.MaxKey+1) },
		"a value that is void": func(b *store.Batch) { b.Records[0].Value = []byte{} },
	} {
		bad := NextBatch(f.Leases[1], "bad")
		spoil(&bad)
		if _, err := f.Store.Commit(f.Context(), []store.Batch{NextBatch(f.Leases[0], "good"), bad}); err == nil {
			f.Errorf("a commit with %s succeeded", what)
		}
	}
	ended, cancel := context.WithCancel(f.Context())
	cancel()
	_, err := f.Store.Commit(ended, []store.Batch{NextBatch(f.Leases[0], "late")})
	f.is("a commit whose context has ended", err, context.Canceled)
	if _, err := f.Store.Claim(f.Context(), -1, "writer"); err == nil {
		f.Error("partition -1 was claimed")
	}
	Model{}.Check(f, f.Store)
}

func commitsAreAtomic(f *fixture) {
	const commits = 60
	ctx, stop := context.WithCancel(f.Context())
	defer stop()
	f.together(3, func(role int) (err error) {
		if role > 0 {
			for err == nil && ctx.Err() == nil {
				err = f.Store.Snapshot(f.Context(), func(r store.Reader) error { return checkWhole(f.Context(), r) })
			}
			return err
		}
		defer stop()
		for n := 1; n <= commits && err == nil; n++ {
			id := fmt.Sprint(n)
			err = f.Write(ctx, []*store.Entry{Deposit(accountIn(0), id), Deposit(accountIn(3), id)}, []store.Record{record("count", id)})
		}
		return err
	})
}

// checkWhole checks that two partitions, a stream and a record have all had the same commits.
func checkWhole(ctx context.Context, r store.Reader) error {
	heads, err1 := r.Heads(ctx)
	log, err2 := r.ReadPartition(ctx, 0, 0, 1000)
	stream, err3 := r.ReadStream(ctx, accountIn(3), 0, 1000)
	values, err4 := r.Get(ctx, "count")
	next, err5 := r.FindRequest(ctx, accountIn(0), fmt.Sprint(len(log)+1))
	if err := errors.Join(err1, err2, err3, err4, err5); err != nil {
		return err
	}
	n := len(log)
	if heads[0] != uint64(n) || heads[3] != uint64(n) || len(stream) != n || next != nil || (n > 0 && string(values[0]) != fmt.Sprint(n)) {
		return fmt.Errorf("%d entries, but heads %v, %d versions, count %q, next request %v", n, heads, len(stream), values[0], next)
	}
	return nil
}

func snapshotsStandStill(f *fixture) {
	entries, records := deposits(Account(1), "before", 5), []store.Record{record("a", "1"), record("b/1", "1")}
	f.write(entries, records...)
	failure := errors.New("the callback's own error")
	err := f.Store.Snapshot(f.Context(), func(r store.Reader) error {
		for commit := range slices.Chunk(append(deposits(Account(1), "after", 100), Deposit(Account(2), "new")), 10) {
			f.write(commit, record("a", "2"), record("c", "2"))
		}
		f.ok(f.Store.Drop(f.Context(), "b/"))
		Model{}.With(entries, records).Check(f, r)
		equal(f, "a later request", must(r.FindRequest(f.Context(), Account(1), "after0"))(f), nil)
		equal(f, "a read outside it", must(f.Store.Get(f.Context(), "a"))(f), [][]byte{[]byte("2")})
		return failure
	})
	f.is("Snapshot", err, failure)
}

func reopeningKeepsAll(f *fixture) {
	entries, records := append(deposits(Account(1), "r", 30), FullEntry()), []store.Record{record("a", "1")}
	f.write(entries, records...)
	before := f.Leases
	f.ok(f.Store.Close())

	s := f.open(partitions + 1)
	equal(f, "partitions", s.Partitions(), partitions)
	Model{}.With(entries, records).Check(f, s)
	f.Resume(f, s)
	for p, lease := range f.Leases {
		if lease.Epoch <= before[p].Epoch || lease.Head != before[p].Head {
			f.Errorf("lease %+v follows %+v", lease, before[p])
		}
	}
}

func closeWaits(f *fixture) {
	ctx := f.Context()
	f.write(nil, record("a", "1"))
	closed := make(chan error, 1)
	f.ok(f.Store.Snapshot(ctx, func(r store.Reader) (err error) {
		go func() { closed <- f.Store.Close() }()
		for err == nil {
			_, err = f.Store.Heads(ctx)
		}
		f.is("a call during Close", err, store.ErrClosed)
		equal(f, "a snapshot during Close", must(r.Get(ctx, "a"))(f), [][]byte{[]byte("1")})
		equal(f, "Close calls that returned", len(closed), 0)
		return nil
	}))
	f.ok(<-closed)

	s := f.Store
	for call, err := range map[string]error{
		"ReadPartition": errorOf(s.ReadPartition(ctx, 0, 0, 1)),
		"ReadStream":    errorOf(s.ReadStream(ctx, Account(1), 0, 1)),
		"FindRequest":   errorOf(s.FindRequest(ctx, Account(1), "r")),
		"RequestHashes": errorOf(s.RequestHashes(ctx, 0)),
		"Get":           errorOf(s.Get(ctx, "a")),
		"Scan":          errorOf(s.Scan(ctx, store.Range{Limit: 1})),
		"Claim":         errorOf(s.Claim(ctx, 0, "writer")),
		"Commit":        errorOf(s.Commit(ctx, []store.Batch{{Lease: f.Leases[0]}})),
		"Swap":          errorOf(s.Swap(ctx, "a", nil, nil)),
		"Drop":          s.Drop(ctx, "a"),
		"Snapshot":      s.Snapshot(ctx, func(store.Reader) error { return nil }),
		"Close":         s.Close(),
	} {
		f.is(call, err, store.ErrClosed)
	}
}

func errorOf[T any](_ T, err error) error { return err }
