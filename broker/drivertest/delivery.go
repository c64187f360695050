package drivertest

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/baton-go/baton/broker"
)

func testRoundTrip(f *fixture) {
	topic := declare[[]byte](f, f.open(), newProfile(2))
	arrivals := make(chan broker.Delivery[[]byte], 10)
	subscribe(f, topic, func(_ context.Context, d broker.Delivery[[]byte]) error {
		arrivals <- d
		return nil
	})
	largest := make([]byte, broker.DefaultMaxSize-len("largest"))
	rand.Read(largest)
	for _, sent := range []broker.Message[[]byte]{
		{ID: "empty"},
		{ID: "binary", Key: "k", Value: []byte{0, 255, '\r', '\n'}},
		{ID: " 100% é\r\n", Key: " a/b.*>%41 키\r\n\x00", Value: []byte("odd id and key")},
		{ID: strings.Repeat("é", 127), Key: strings.Repeat("é", 512)},
		{ID: "headers", Headers: map[string]string{"content-type": "a/b; c=%41", "Content-Type": "näh: 값", "x-empty": "", "long": strings.Repeat("x", 32_000)}},
		{ID: "largest", Value: largest},
	} {
		f.must(topic.Publish(f.ctx, sent))
		got := receive(f, arrivals)
		if got.ID != sent.ID || got.Key != sent.Key || !maps.Equal(got.Headers, sent.Headers) || !bytes.Equal(got.Value, sent.Value) {
			f.Errorf("%q arrived as id %q, key %q, headers %.40q, %d bytes", sent.ID, got.ID, got.Key, got.Headers, len(got.Value))
		}
		if sent.Key != "" && got.Shard != topic.ShardOf(sent.Key) {
			f.Errorf("%q came from shard %d, want %d", sent.ID, got.Shard, topic.ShardOf(sent.Key))
		}
	}
	if err := topic.Publish(f.ctx, broker.Message[[]byte]{ID: "largest+", Value: largest}); !errors.Is(err, broker.ErrInvalid) {
		f.Errorf("a byte too many gave %v", err)
	}
}

func testGroups(f *fixture) {
	profile, keys := newProfile(2), keyNames(4)
	profile.Groups = []string{"early", "late.comer"}
	topic := declare[int](f, f.open(), profile)
	f.publish(topic, keys, upTo(10)...)
	for _, name := range profile.Groups {
		j := newJournal()
		subscription, err := topic.Subscribe(f.ctx, broker.Group{Name: name}, j.handle)
		f.must(err)
		f.finish(topic, j, keys)
		f.expect(j, keys, upTo(10))
		f.must(subscription.Stop(f.ctx))
	}
}

// The other keys have far more messages than the prefetch, all in the stuck key's shard.
func testOrder(f *fixture) {
	profile, keys := newProfile(1), keyNames(5)
	profile.Retry.Attempts, profile.Retry.MaxDelay = broker.Forever, 20*time.Millisecond
	topic := declare[int](f, f.open(), profile)
	f.publish(topic, []string{"stuck"}, upTo(3)...)
	f.publish(topic, keys, upTo(60)...)

	j := newJournal()
	_, err := topic.Subscribe(f.ctx, broker.Group{Name: group, Prefetch: 16}, func(ctx context.Context, d broker.Delivery[int]) error {
		if d.Key == "stuck" && d.Value == 0 && j.len() < 300 || d.Value%20 == 7 && d.Attempt == 1 {
			return errors.New("not yet")
		}
		return j.handle(ctx, d)
	})
	f.must(err)
	f.finish(topic, j, append(keys, "stuck"))
	f.expect(j, keys, upTo(60))
	f.expect(j, []string{"stuck"}, upTo(3))
}

func testDeadLetters(f *fixture) {
	b, profile := f.open(), newProfile(1)
	raw, topic := declare[[]byte](f, b, profile), declare[int](f, b, profile)
	for _, body := range []string{"0", "{broken", "-1", "-2", "-3", "-4", "1"} {
		f.must(raw.Publish(f.ctx, broker.Message[[]byte]{ID: "id" + body, Key: "k", Headers: map[string]string{"own": "kept"}, Value: []byte(body)}))
	}
	j := newJournal()
	subscription := subscribe(f, topic, func(ctx context.Context, d broker.Delivery[int]) error {
		switch d.Value {
		case -1:
			return broker.ErrDiscard
		case -2:
			return errors.New("always\r\nfails")
		case -3:
			return broker.DeadLetter(errors.New("hopeless"))
		case -4:
			panic("boom")
		}
		return j.handle(ctx, d)
	})
	f.finish(topic, j, []string{"k"})
	f.must(subscription.Stop(f.ctx))
	f.expect(f.remainder(profile, j, []string{"k"}), []string{"k"}, upTo(2))

	dead, err := topic.DeadLetters(f.ctx)
	f.must(err)
	letters := make(chan broker.Delivery[[]byte], 10)
	_, err = dead.Subscribe(f.ctx, broker.Group{Name: broker.DeadLetterGroup}, func(_ context.Context, d broker.Delivery[[]byte]) error {
		letters <- d
		return nil
	})
	f.must(err)
	for _, want := range []struct{ body, reason, attempts string }{
		{"{broken", "cannot decode", "1"}, {"-2", "always fails", "3"}, {"-3", "hopeless", "1"}, {"-4", "panic: boom", "3"},
	} {
		d := receive(f, letters)
		h := d.Headers
		if string(d.Value) != want.body || d.ID != "id"+want.body || d.Key != "k" || h["own"] != "kept" ||
			!strings.HasPrefix(h[broker.ReasonHeader], want.reason) || h[broker.AttemptsHeader] != want.attempts ||
			h[broker.TopicHeader] != profile.Name || h[broker.GroupHeader] != group {
			f.Errorf("got the dead letter %q with %v, want %+v", d.Value, h, want)
		}
	}
}

func testRequeue(f *fixture) {
	const delay = 300 * time.Millisecond
	for _, unordered := range []bool{false, true} {
		profile := newProfile(1)
		profile.Unordered, profile.Retry.Attempts = unordered, 1
		topic := declare[int](f, f.open(), profile)
		f.publish(topic, []string{"k"}, 0, 1)

		j := newJournal()
		var requeued atomic.Pointer[time.Time]
		subscription := subscribe(f, topic, func(ctx context.Context, d broker.Delivery[int]) error {
			if d.Value == 0 {
				if requeued.CompareAndSwap(nil, new(time.Now())) || unordered && j.len() == 0 {
					return broker.Requeue(delay)
				}
				if waited := time.Since(*requeued.Load()); waited < delay {
					f.Errorf("it came back after %v, want %v", waited, delay)
				}
			}
			return j.handle(ctx, d)
		})
		f.awaitCount(j, 2)
		f.must(subscription.Stop(f.ctx))
		f.expect(j, []string{"k"}, map[bool][]int{false: {0, 1}, true: {1, 0}}[unordered])
	}
}

func testPause(f *fixture) {
	b := f.open()
	topic, keys := declare[int](f, b, newProfile(2)), keyNames(10)
	keyIn := func(shard int) []string {
		return []string{keys[slices.IndexFunc(keys, func(key string) bool { return topic.ShardOf(key) == shard })]}
	}
	j := newJournal()
	subscription := subscribe(f, topic, j.handle)
	subscription.Pause(broker.Shard(0))
	f.publish(topic, keyIn(0), upTo(20)...)
	f.publish(topic, keyIn(1), upTo(20)...)
	f.finish(topic, j, keyIn(1))
	f.expect(j, keyIn(0), nil)
	if waiting := b.Health().Subscriptions[0].Waiting; waiting != 0 {
		f.Errorf("the driver delivered %d messages from a paused shard", waiting)
	}

	subscription.Resume(broker.AllShards())
	f.finish(topic, j, keyIn(0))
	f.expect(j, slices.Concat(keyIn(0), keyIn(1)), upTo(20))
}

func testProfiles(f *fixture) {
	profile := newProfile(2)
	declare[int](f, f.open(), profile)
	other := f.open()
	for _, shards := range []int{1, 3} {
		profile.Shards = shards
		if _, err := broker.Declare[int](f.ctx, other, profile); err == nil || !strings.Contains(err.Error(), "shards") {
			f.Errorf("%d shards on a topic of 2 gave %v", shards, err)
		}
	}
	profile = newProfile(1)
	profile.MaxSize = 1 << 30
	if _, err := broker.Declare[int](f.ctx, other, profile); err == nil || !strings.Contains(err.Error(), "MaxSize") {
		f.Errorf("a MaxSize of 1 GiB gave %v", err)
	}

	profile.MaxSize, profile.Retention = 0, time.Hour
	f.publish(declare[int](f, other, profile), keyNames(1), 0)
	f.expect(f.remainder(profile, newJournal(), keyNames(1)), keyNames(1), upTo(1))
}

func testTLS(f *fixture) {
	topic, j := declare[int](f, f.openWith(f.TLSURL, broker.Config{}), newProfile(1)), newJournal()
	subscribe(f, topic, j.handle)
	f.finish(topic, j, keyNames(1))

	untrusting, _, _ := strings.Cut(f.TLSURL, "?")
	if err := f.refuses(untrusting, broker.Config{}); err == nil || !strings.Contains(err.Error(), "certificate") {
		f.Errorf("a server with an unknown authority gave %v", err)
	}
}
