package drivertest

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/baton-go/baton/broker"
)

// A turnstile fails the test if two handlers have one key at once.
type turnstile struct{ busy sync.Map }

func (s *turnstile) enter(f *fixture, key string) (leave func()) {
	if _, taken := s.busy.LoadOrStore(key, true); taken {
		f.Errorf("two handlers have %s", key)
	}
	return func() { s.busy.Delete(key) }
}

func testSlowHandlers(f *fixture) {
	profile, keys := newProfile(2), keyNames(6)
	j, slow := newJournal(), max(f.AckWait*3/2, 200*time.Millisecond)
	var topic *broker.Topic[int]
	var one turnstile
	for range 2 {
		topic = declare[int](f, f.open(), profile)
		subscribe(f, topic, func(ctx context.Context, d broker.Delivery[int]) error {
			defer one.enter(f, d.Key)()
			if d.Value == 0 {
				time.Sleep(slow) // its key's other messages wait as long
			}
			return j.handle(ctx, d)
		})
	}
	f.publish(topic, keys, upTo(5)...)
	f.finish(topic, j, keys)
	f.expect(j, keys, upTo(5))
}

func testMembersChange(f *fixture) {
	profile, keys, j := newProfile(4), keyNames(16), newJournal()
	var one turnstile
	join := func() (*broker.Broker, *atomic.Int64) {
		b, handled := f.open(), new(atomic.Int64)
		subscribe(f, declare[int](f, b, profile), func(ctx context.Context, d broker.Delivery[int]) error {
			defer one.enter(f, d.Key)()
			time.Sleep(time.Duration(1+int(d.Key[len(d.Key)-1])%4*5) * time.Millisecond)
			handled.Add(1)
			return j.handle(ctx, d)
		})
		return b, handled
	}
	topic := declare[int](f, f.open(), profile)
	traffic := f.startTraffic(topic, keys, j)

	oldest, handled := join()
	for range 3 {
		next, handledByNext := join()
		before := handled.Load()
		f.eventually("a member is at work", func() bool { return handled.Load()-before+handledByNext.Load() > 600 })
		f.must(oldest.Shutdown(f.ctx))
		oldest, handled = next, handledByNext
	}
	sent := traffic.stop()
	f.finish(topic, j, keys)
	f.expect(j, keys, upTo(sent))
}

// Traffic publishes rising numbers to every key, some way ahead of their handling.
type traffic struct {
	stopped atomic.Bool
	rounds  chan int
}

func (f *fixture) startTraffic(topic *broker.Topic[int], keys []string, j *journal) *traffic {
	t := &traffic{rounds: make(chan int, 1)}
	receipts := make(chan *broker.Receipt, 1000)
	var running sync.WaitGroup
	n := 0
	running.Go(func() {
		defer close(receipts)
		for ; !t.stopped.Load(); time.Sleep(2 * time.Millisecond) {
			if n*len(keys) < j.len()+400 {
				for _, key := range keys {
					receipts <- topic.Send(f.ctx, broker.Message[int]{Key: key, Value: n})
				}
				n++
			}
		}
	})
	running.Go(func() {
		for r := range receipts {
			if err := r.Wait(f.ctx); err != nil && !t.stopped.Swap(true) {
				f.Error(err)
			}
		}
		t.rounds <- n
	})
	f.Cleanup(func() {
		t.stopped.Store(true)
		running.Wait()
	})
	return t
}

// stop returns how many numbers each key was sent.
func (t *traffic) stop() int {
	t.stopped.Store(true)
	return <-t.rounds
}
