package storetest

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/baton-go/baton/store"
)

// RunShared tests what a [store.Shared] adds to a store. It opens each place more than once at a time.
func RunShared(t *testing.T, place func(*testing.T) Opener) {
	run(t, place, []test{
		{"the roster has the living members and their partitions", rosterIsCurrent},
		{"a partition can be taken only once its owner has expired (G5, F9)", takeoverFences},
		{"release frees a partition, but not a successor's", releaseFrees},
		{"leaving frees a node's partitions at once", leaveFrees},
		{"of rival takers, one wins (G5)", oneTakerWins},
	})
}

func (f *fixture) shared() store.Shared { return f.Store.(store.Shared) }

// join opens the store again as another living node.
func (f *fixture) join(node string) store.Shared {
	f.Helper()
	s := f.open(partitions).(store.Shared)
	f.beat(s, node, time.Hour)
	return s
}

func (f *fixture) beat(s store.Shared, node string, ttl time.Duration) store.Roster {
	f.Helper()
	return must(s.Heartbeat(f.Context(), store.Member{Node: node}, ttl))(f)
}

func rosterIsCurrent(f *fixture) {
	other := f.join("other")
	equalLists(f, "owners with no heartbeat", f.beat(other, "other", time.Hour).Owners, []string{"", "", "", ""})
	must(other.Claim(f.Context(), 2, "other"))(f)
	f.beat(f.shared(), "writer", time.Hour)
	f.beat(f.shared(), "expired", time.Microsecond)
	draining := store.Member{Node: "other", Address: "127.0.0.1:7000", Draining: true}
	equal(f, "roster", must(other.Heartbeat(f.Context(), draining, time.Hour))(f), store.Roster{
		Members: []store.Member{draining, {Node: "writer"}},
		Owners:  []string{"writer", "writer", "other", "writer"},
	})
}

func takeoverFences(f *fixture) {
	other := f.join("other")
	f.beat(f.shared(), "writer", time.Hour)
	f.is("claiming from a living node", errorOf(other.Claim(f.Context(), 1, "other")), store.ErrHeld)
	first := NextBatch(f.Leases[1], "first")
	equalLists(f, "fenced after a refused claim", f.fenced(first), nil)

	const ttl = 100 * time.Millisecond
	began := time.Now()
	f.beat(f.shared(), "writer", ttl)
	lease, err := other.Claim(f.Context(), 1, "other")
	for errors.Is(err, store.ErrHeld) {
		lease, err = other.Claim(f.Context(), 1, "other")
	}
	f.ok(err)
	if waited := time.Since(began); waited < ttl {
		f.Errorf("the partition was taken %v into a heartbeat of %v", waited, ttl)
	}
	equal(f, "the taker's head", lease.Head, 1)

	// The old owner wakes up.
	equal(f, "owner", f.beat(f.shared(), "writer", time.Hour).Owners[1], "other")
	old := f.Leases[1]
	old.Head = 1
	equalLists(f, "fenced", f.fenced(NextBatch(old, "stale")), []int{1})
	second := NextBatch(lease, "second")
	equalLists(f, "the taker's fenced", must(other.Commit(f.Context(), []store.Batch{second}))(f), nil)
	Model{}.With(first.Entries, first.Records).With(second.Entries, second.Records).Check(f, f.Store)
}

func releaseFrees(f *fixture) {
	other := f.join("other")
	f.ok(f.shared().Release(f.Context(), f.Leases[0]))
	equalLists(f, "owners", f.beat(f.shared(), "writer", time.Hour).Owners, []string{"", "writer", "writer", "writer"})
	equalLists(f, "fenced after release", f.fenced(NextBatch(f.Leases[0], "late")), []int{0})

	lease := must(other.Claim(f.Context(), 0, "other"))(f)
	f.ok(f.shared().Release(f.Context(), f.Leases[0]))
	equalLists(f, "the successor's fenced", f.fenced(store.Batch{Lease: lease}), nil)
	equal(f, "owner", f.beat(other, "other", time.Hour).Owners[0], "other")
}

func leaveFrees(f *fixture) {
	other := f.join("other")
	f.beat(f.shared(), "writer", time.Hour)
	f.ok(f.shared().Leave(f.Context(), "writer"))
	must(other.Claim(f.Context(), 3, "other"))(f)
	equal(f, "roster", f.beat(other, "other", time.Hour), store.Roster{
		Members: []store.Member{{Node: "other"}}, Owners: []string{"", "", "", "other"},
	})
}

func oneTakerWins(f *fixture) {
	const takers = 4
	for i := range takers {
		f.beat(f.shared(), fmt.Sprint(i), time.Hour)
	}
	for partition := range partitions {
		var winners atomic.Int32
		f.together(takers, func(i int) error {
			_, err := f.Store.Claim(f.Context(), partition, fmt.Sprint(i))
			if err == nil {
				winners.Add(1)
			} else if errors.Is(err, store.ErrHeld) {
				return nil
			}
			return err
		})
		equal(f, "winners", winners.Load(), 1)
	}
}
