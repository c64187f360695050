package brokerbench

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	bodySize = 1024
	keyCount = 10_000
	shards   = 4    // a profile's default
	window   = 4096 // unconfirmed publishes
	group    = "bench"

	// Both sides put the same on the wire, under the same names.
	idHeader, keyHeader = "broker-id", "broker-key"
)

type message struct {
	id, key string
	shard   int // for a direct client; baton hashes the key
	body    []byte
}

// A publisher's send blocks while the window is full, and its flush awaits every confirm.
type publisher struct {
	send  func(message) error
	flush func() error
	close func()
}

// ring makes a publisher of a client that returns a promise for each message.
func ring[P any](send func(message) (P, error), wait func(P) error, closeClient func()) publisher {
	promises, sent := make([]P, window), 0
	return publisher{
		send: func(m message) (err error) {
			if sent >= window {
				if err := wait(promises[sent%window]); err != nil {
					return err
				}
			}
			promises[sent%window], err = send(m)
			sent++
			return err
		},
		flush: func() error {
			for _, promise := range promises[:min(sent, window)] {
				if err := wait(promise); err != nil {
					return err
				}
			}
			return nil
		},
		close: closeClient,
	}
}

// A firstError keeps the first failure that a client's callbacks report.
type firstError struct{ err atomic.Pointer[error] }

func (f *firstError) note(err error) {
	if err != nil {
		f.err.CompareAndSwap(nil, new(err))
	}
}

func (f *firstError) get() error {
	if err := f.err.Load(); err != nil {
		return *err
	}
	return nil
}

// fill publishes to a new topic for d, and returns how many were confirmed in how long.
func fill(ctx context.Context, c client, url string, d time.Duration) (topic string, count int, took time.Duration, err error) {
	topic = "bench-" + rand.Text()[:8]
	b, _, err := declare(ctx, url, topic)
	if err != nil {
		return "", 0, 0, err
	}
	if err := b.Shutdown(ctx); err != nil {
		return "", 0, 0, err
	}
	p, err := c.publisher(ctx, url, topic)
	if err != nil {
		return "", 0, 0, err
	}
	defer p.close()
	noise, keys := make([]byte, 1<<20), make([]string, keyCount)
	rand.Read(noise)
	for i := range keys {
		keys[i] = "account-" + strconv.Itoa(i)
	}
	quiesce()

	began := time.Now()
	for ; count%256 != 0 || time.Since(began) < d; count++ {
		at := count * bodySize % len(noise)
		m := message{id: strconv.Itoa(count), key: keys[count%keyCount], shard: count % shards, body: noise[at : at+bodySize]}
		if err := p.send(m); err != nil {
			return "", 0, 0, err
		}
	}
	err = p.flush()
	return topic, count, time.Since(began), err
}

// quiesce keeps one round's garbage and dirty pages out of the next.
func quiesce() {
	syscall.Sync()
	runtime.GC()
}

func publishRate(ctx context.Context, c client, url string, d time.Duration) (float64, error) {
	_, count, took, err := fill(ctx, c, url, d)
	return float64(count) / took.Seconds(), err
}

// A backlog times its consumption, from the first message handled to the last one settled.
type backlog struct {
	size         int64
	count, bytes atomic.Int64
	done         chan struct{}
	began, ended time.Time
}

func (b *backlog) handled(body []byte) {
	b.bytes.Add(int64(len(body)))
	switch b.count.Add(1) {
	case 1:
		b.began = time.Now()
	case b.size:
		close(b.done)
	}
}

func (b *backlog) isDone() bool { return b.count.Load() >= b.size }

func (b *backlog) wait(ctx context.Context) error {
	select {
	case <-b.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (b *backlog) settled() { b.ended = time.Now() }

func consumeRate(ctx context.Context, c client, url string, d time.Duration) (float64, error) {
	topic, count, _, err := fill(ctx, baton, url, d)
	if err != nil {
		return 0, err
	}
	quiesce()
	ctx, cancel := context.WithTimeout(ctx, time.Minute+20*d)
	defer cancel()
	b := &backlog{size: int64(count), done: make(chan struct{})}
	err = c.consume(ctx, url, topic, b)
	if b.count.Load() != b.size || b.bytes.Load() != b.size*bodySize {
		err = errors.Join(err, fmt.Errorf("handled %d messages of %d", b.count.Load(), b.size))
	}
	return float64(count) / b.ended.Sub(b.began).Seconds(), err
}
