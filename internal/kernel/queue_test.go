package kernel

import (
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/baton-go/baton/store"
)

func partitions(count int) (all []*Partition) {
	for number := range count {
		all = append(all, &Partition{lease: store.Lease{Partition: number}})
	}
	return all
}

func TestTwoCommittersKeepEachPartitionsOrderAndLoseNothing(t *testing.T) {
	const each = 5000
	all := partitions(8)
	q := newQueue(len(all), 2)
	var (
		committed          [8]uint64
		holders            [8]atomic.Pointer[load]
		adders, committers sync.WaitGroup
	)
	for range 2 {
		committers.Go(func() {
			for l := new(load); q.exchange(l); {
				for _, w := range l.writes {
					if other := holders[w.partition.Number()].Swap(l); other != nil && other != l {
						t.Error("two committers have one partition")
					}
				}
				runtime.Gosched()
				for _, w := range l.writes {
					number := w.partition.Number()
					if committed[number]++; w.version != committed[number] {
						t.Errorf("write %d came in place %d", w.version, committed[number])
					}
					holders[number].Store(nil)
				}
			}
		})
	}
	for number, p := range all {
		adders.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(number)))
			for i := range uint64(each) {
				if q.add(&write{partition: p, version: i + 1, lazy: random.IntN(2) == 0}); random.IntN(20) == 0 {
					runtime.Gosched()
				}
			}
		})
	}
	adders.Wait()
	q.close()
	committers.Wait()
	for number, count := range committed {
		if count != each {
			t.Errorf("partition %d had %d of its %d writes committed", number, count, each)
		}
	}
	if q.add(&write{partition: all[0]}) {
		t.Error("a closed queue took a write")
	}
}

func TestASecondCommitStartsOnlyWhenItIsWorthIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		all := partitions(2)
		q := newQueue(len(all), 2)
		var first, second load
		q.add(&write{partition: all[0]})
		q.exchange(&first)

		var started atomic.Bool
		go func() { started.Store(q.exchange(&second)) }()
		for range worthACommit - 1 {
			q.add(&write{partition: all[0]})
			q.add(&write{partition: all[1]})
		}
		if synctest.Wait(); started.Load() {
			t.Fatal("it started for a few writes")
		}
		q.add(&write{partition: all[1]})
		if synctest.Wait(); !started.Load() || len(second.writes) != worthACommit {
			t.Fatalf("beside a commit under way, it has %d writes", len(second.writes))
		}
	})
}

func TestALazyWriteLingersAndIsThenCommitted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, began := newQueue(1, 1), time.Now()
		q.add(&write{partition: partitions(1)[0], lazy: true})
		if !q.exchange(new(load)) || time.Since(began) != linger {
			t.Errorf("it was taken after %v", time.Since(began))
		}
	})
}
