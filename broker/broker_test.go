package broker

import (
	"context"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func expectError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func TestBadProfilesAreRefused(t *testing.T) {
	f := newFake("mem", "")
	f.unordered = true
	b := f.open(t, Config{})
	for want, profile := range map[string]Profile{
		`topic name ""`:           {},
		`topic name "a b"`:        {Name: "a b"},
		`topic name "orders\n"`:   {Name: "orders\n"},
		`topic name ".."`:         {Name: ".."},
		`group name "a/b"`:        {Name: "t", Groups: []string{"a/b"}},
		"Shards is 2000":          {Name: "t", Shards: 2000},
		"cannot be negative":      {Name: "t", Retry: Retry{Delay: -1}},
		"its own dead letters":    {Name: "t", DeadLetters: "t"},
		"this broker leaves room": {Name: "t", MaxSize: math.MaxInt},
		"cannot keep order":       {Name: "t"},
	} {
		_, err := Declare[int](t.Context(), b, profile)
		expectError(t, err, want)
	}
}

func TestBadMessagesAreRefusedBeforeTheyAreSent(t *testing.T) {
	b := newFake("mem", "").open(t, Config{})
	topic := numbers(t, b, "t")
	for want, m := range map[string]Message[int]{
		"its id must":       {ID: strings.Repeat("x", 256)},
		"its key must":      {Key: "\xff"},
		`name "a b" must`:   {Headers: map[string]string{"a b": ""}},
		"is reserved":       {Headers: map[string]string{"nats-Rollup": "all"}},
		"header a must be":  {Headers: map[string]string{"a": "x\r\nb: y"}},
		"header b must be":  {Headers: map[string]string{"b": "x "}},
		"32768 bytes in al": {Headers: map[string]string{"a": strings.Repeat("x", 40_000)}},
	} {
		if m.Key == "" {
			m.Key = "k"
		}
		err := topic.Publish(t.Context(), m)
		if expectError(t, err, want); !errors.Is(err, ErrInvalid) || errors.Is(err, ErrUnknown) {
			t.Errorf("%v is not just invalid", err)
		}
	}
	if stored := unhandled(t, topic, "k"); stored != nil {
		t.Errorf("%d were stored", len(stored))
	}
}

// Live topics depend on these never changing.
func TestKeysKeepTheirShards(t *testing.T) {
	topic, err := Declare[int](t.Context(), newFake("mem", "").open(t, Config{}), Profile{Name: "t", Shards: 1000})
	must(t, err)
	if got := topic.ShardOf("123456789"); got != 0xCBF43926%1000 {
		t.Errorf("got shard %d", got)
	}
}

func TestRetriesBackOffAndThenEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newFake("mem", "").open(t, Config{})
		topic, err := Declare[int](t.Context(), b, Profile{Name: "t", Retry: Retry{Attempts: 5, Delay: time.Second, MaxDelay: 5 * time.Second}})
		must(t, err)
		began, seconds := time.Now(), make(chan int, 10)
		listen(t, topic, func(context.Context, Delivery[int]) error {
			seconds <- int(time.Since(began).Seconds())
			return errors.New("no")
		})
		must(t, topic.Publish(t.Context(), Message[int]{}))
		time.Sleep(time.Minute)
		var got []int
		for len(seconds) > 0 {
			got = append(got, <-seconds)
		}
		if !slices.Equal(got, []int{0, 1, 3, 7, 12}) {
			t.Errorf("tried at %v s", got)
		}
	})
}

func TestAnOriginalStaysUntilItsDeadLetterIsConfirmed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake("mem", "")
		topic := numbers(t, f.open(t, Config{}), "t")
		var calls atomic.Int32
		handler := func(context.Context, Delivery[int]) error {
			calls.Add(1)
			return DeadLetter(nil)
		}
		f.refusedTopic.Store(new("t.dead"))
		must(t, topic.Publish(t.Context(), Message[int]{Key: "k", Value: 5}))
		first := listen(t, topic, handler)
		time.Sleep(time.Minute)
		must(t, first.Stop(t.Context()))

		second := listen(t, topic, handler)
		time.Sleep(time.Minute)
		f.refusedTopic.Store(nil)
		time.Sleep(time.Minute)
		must(t, second.Stop(t.Context()))

		left, dead := unhandled(t, topic, "k"), unhandled(t, numbers(t, topic.broker, "t.dead"), "k")
		if calls.Load() != 2 || left != nil || !slices.Equal(dead, []int{5}) {
			t.Errorf("%d calls, %v left and %v dead; want one call for each member, and only the dead letter", calls.Load(), left, dead)
		}
	})
}

func TestConcurrencyIsUsedAndBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newFake("mem", "").open(t, Config{})
		topic := numbers(t, b, "t")
		for n := range 100 {
			must(t, topic.Publish(t.Context(), Message[int]{Key: strconv.Itoa(n)}))
		}
		_, err := topic.Subscribe(t.Context(), Group{Name: "g", Concurrency: 7, Prefetch: 20}, func(context.Context, Delivery[int]) error {
			time.Sleep(time.Second)
			return nil
		})
		must(t, err)
		synctest.Wait()
		if h := b.Health().Subscriptions[0]; h.Running != 7 || h.Waiting != 13 {
			t.Errorf("health is %+v", h)
		}
	})
}

func TestAnOutageBoundsAndFailsPublishes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake("mem", "")
		b := f.open(t, Config{})
		topic := numbers(t, b, "t")
		f.down.Store(true)
		time.Sleep(2 * upkeepInterval)

		err := topic.Publish(t.Context(), Message[int]{Key: "k", Value: 1})
		if !errors.Is(err, context.DeadlineExceeded) || !errors.Is(err, errDown) || errors.Is(err, ErrUnknown) {
			t.Errorf("got %v, want a failure that names the outage", err)
		}
		patient := topic.Send(t.Context(), Message[int]{Key: "k", Value: 2})
		for range 8190 {
			topic.Send(t.Context(), Message[int]{Key: "k", Value: 3}).flight.giveUp(context.Canceled)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		began := time.Now()
		err = topic.Publish(ctx, Message[int]{Key: "k", Value: 4})
		if !errors.Is(err, errNoRoom) || !errors.Is(err, context.DeadlineExceeded) || time.Since(began) != time.Second {
			t.Errorf("past the limit: %v after %v", err, time.Since(began))
		}

		f.down.Store(false)
		must(t, patient.Wait(t.Context()))
		if got := unhandled(t, topic, "k"); !slices.Equal(got, []int{2}) {
			t.Errorf("stored %v, want only the one that did not fail", got)
		}
	})
}

func TestInTheBackgroundAServiceStartsDuringAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake("mem", "")
		f.down.Store(true)
		if _, err := Open(t.Context(), f.url, Config{}); !errors.Is(err, errDown) {
			t.Errorf("in the foreground, Open gave %v", err)
		}
		b := f.open(t, Config{Background: true})
		topic, got := numbers(t, b, "t"), make(chan int)
		listen(t, topic, func(_ context.Context, d Delivery[int]) error {
			got <- d.Value
			return nil
		})
		synctest.Wait()
		if err := b.Health().Err(); !errors.Is(err, errDown) {
			t.Errorf("health is %v", err)
		}

		time.AfterFunc(10*time.Second, func() { f.down.Store(false) })
		must(t, topic.Publish(t.Context(), Message[int]{Value: 3}))
		if n := <-got; n != 3 {
			t.Errorf("handled %d", n)
		}
		synctest.Wait()
		must(t, b.Health().Err())
	})
}
