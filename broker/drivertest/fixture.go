package drivertest

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/baton-go/baton/broker"
)

// patience is how long a test waits for what should happen. Only a failing test uses it up.
const patience = 90 * time.Second

const group = "workers"

type fixture struct {
	*testing.T
	Harness
	ctx   context.Context
	suite string // the top-level test's name
}

func newFixture(t *testing.T, h Harness, suite string) *fixture {
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	t.Cleanup(cancel)
	return &fixture{t, h, ctx, suite}
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) open() *broker.Broker { return f.openWith(f.URL, broker.Config{}) }

func (f *fixture) openWith(url string, config broker.Config) *broker.Broker {
	f.Helper()
	config.Logger = slog.New(slog.NewTextHandler(f.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	b, err := broker.Open(f.ctx, url, config)
	f.must(err)
	f.Cleanup(func() { _ = b.Shutdown(context.Background()) })
	return b
}

// refuses reports whether the server turns a client away.
func (f *fixture) refuses(url string, config broker.Config) error {
	b, err := broker.Open(f.ctx, url, config)
	if err == nil {
		_ = b.Shutdown(f.ctx)
	}
	return err
}

func newProfile(shards int) broker.Profile {
	return broker.Profile{
		Name:   "test." + rand.Text()[:10],
		Shards: shards,
		Groups: []string{group},
		Retry:  broker.Retry{Attempts: 3, Delay: 5 * time.Millisecond},
	}
}

func declare[T any](f *fixture, b *broker.Broker, profile broker.Profile) *broker.Topic[T] {
	f.Helper()
	topic, err := broker.Declare[T](f.ctx, b, profile)
	f.must(err)
	return topic
}

func subscribe[T any](f *fixture, topic *broker.Topic[T], handler broker.Handler[T]) *broker.Subscription {
	f.Helper()
	subscription, err := topic.Subscribe(f.ctx, broker.Group{Name: group}, handler)
	f.must(err)
	return subscription
}

// eventually is for state that announces no change, such as Health.
func (f *fixture) eventually(what string, holds func() bool) {
	f.Helper()
	for limit := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(limit) {
			f.Fatalf("gave up waiting until %s", what)
		}
	}
}

func receive[T any](f *fixture, from <-chan T) T {
	f.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(patience):
		f.Fatal("gave up waiting for a message")
		panic("unreachable")
	}
}

func keyNames(n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = "key-" + strconv.Itoa(i)
	}
	return keys
}

func upTo(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

// publish sends each number to each key, pipelined, and requires every confirm.
func (f *fixture) publish(topic *broker.Topic[int], keys []string, numbers ...int) {
	f.Helper()
	var receipts []*broker.Receipt
	for _, n := range numbers {
		for _, key := range keys {
			receipts = append(receipts, topic.Send(f.ctx, broker.Message[int]{Key: key, Value: n}))
		}
	}
	for _, r := range receipts {
		f.must(r.Wait(f.ctx))
	}
}

// end is a key's last number. Keys are in order, so whatever is going to come has come before it.
const end = math.MaxInt32

// A journal is the numbers that were handled, by key and in order.
type journal struct {
	mu      sync.Mutex
	numbers map[string][]int
	ended   map[string]bool
	total   int
}

func newJournal() *journal { return &journal{numbers: map[string][]int{}, ended: map[string]bool{}} }

func (j *journal) add(key string, n int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if n == end {
		j.ended[key] = true
		return
	}
	j.numbers[key] = append(j.numbers[key], n)
	j.total++
}

func (j *journal) handle(_ context.Context, d broker.Delivery[int]) error {
	j.add(d.Key, d.Value)
	return nil
}

func (j *journal) len() int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.total
}

func (j *journal) of(key string) []int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.numbers[key])
}

func (f *fixture) awaitCount(j *journal, n int) {
	f.Helper()
	f.eventually(fmt.Sprint(n, " messages are handled"), func() bool { return j.len() >= n })
}

// finish ends the keys, and waits until the journal has all that it will get.
func (f *fixture) finish(topic *broker.Topic[int], j *journal, keys []string) {
	f.Helper()
	f.publish(topic, keys, end)
	f.eventually("every key has ended", func() bool {
		j.mu.Lock()
		defer j.mu.Unlock()
		return !slices.ContainsFunc(keys, func(key string) bool { return !j.ended[key] })
	})
}

// remainder adds to a journal what the group has yet to handle, through a new connection.
func (f *fixture) remainder(profile broker.Profile, j *journal, keys []string) *journal {
	f.Helper()
	b := f.open()
	topic := declare[int](f, b, profile)
	subscribe(f, topic, j.handle)
	f.finish(topic, j, keys)
	f.must(b.Shutdown(f.ctx))
	return j
}

func (f *fixture) expect(j *journal, keys []string, want []int) {
	f.Helper()
	for _, key := range keys {
		if got := j.of(key); !slices.Equal(got, want) {
			f.Fatalf("%s: handled %v, want %v", key, got, want)
		}
	}
}
