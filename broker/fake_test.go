package broker

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/baton-go/baton/broker/driver"
	_ "github.com/baton-go/baton/broker/mem"
	_ "github.com/baton-go/baton/broker/nats/embedded"
)

// A fake puts faults in front of a real driver. Like Kafka's, its consumers keep their
// acknowledgements until they are flushed.
type fake struct {
	url          string
	down         atomic.Bool
	lag          atomic.Int64           // delays each batch that is published
	refusedTopic atomic.Pointer[string] // publishes there are refused
	unordered    bool

	mu    sync.Mutex
	conns []*fakeConn
}

var errDown = errors.New("the broker is down")

func newFake(scheme, path string) *fake {
	name := "fake" + strings.ToLower(rand.Text())
	f := &fake{url: name + "://" + name}
	inner, _ := driver.Lookup(scheme)
	driver.Register(name, driver.Driver{Dial: func(ctx context.Context, config driver.Config) (driver.Conn, error) {
		if f.down.Load() {
			return nil, errDown
		}
		if path != "" {
			config.Hosts, config.Path = nil, path
		}
		conn, err := inner.Dial(ctx, config)
		if err != nil {
			return nil, err
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		f.conns = append(f.conns, &fakeConn{Conn: conn, fake: f, closing: make(chan struct{})})
		return f.conns[len(f.conns)-1], nil
	}})
	return f
}

// closes returns how often each connection has been closed.
func (f *fake) closes() (counts []int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, conn := range f.conns {
		counts = append(counts, int(conn.closes.Load()))
	}
	return counts
}

type fakeConn struct {
	driver.Conn
	fake    *fake
	closes  atomic.Int32
	closing chan struct{}
	last    chan struct{} // closed when the last batch has been passed on
}

func (c *fakeConn) Capabilities() driver.Capabilities {
	can := c.Conn.Capabilities()
	can.Ordered = !c.fake.unordered
	return can
}

func (c *fakeConn) Publish(batch []*driver.Publication) {
	var passed []*driver.Publication
	for _, p := range batch {
		if refused := c.fake.refusedTopic.Load(); refused != nil && *refused == p.Topic {
			p.Report(driver.Refused(errDown))
		} else {
			passed = append(passed, p)
		}
	}
	lag, previous, done := time.After(time.Duration(c.fake.lag.Load())), c.last, make(chan struct{})
	c.last = done
	go func() {
		defer close(done)
		select {
		case <-lag:
		case <-c.closing:
		}
		if previous != nil {
			<-previous
		}
		if !isClosed(c.closing) {
			c.Conn.Publish(passed)
			return
		}
		for _, p := range passed {
			p.Report(errors.New("closed before the confirm"))
		}
	}()
}

func (c *fakeConn) Ping(ctx context.Context) error {
	if c.fake.down.Load() {
		return errDown
	}
	return c.Conn.Ping(ctx)
}

func (c *fakeConn) Close(ctx context.Context) error {
	if c.closes.Add(1) == 1 {
		close(c.closing)
	}
	return c.Conn.Close(ctx)
}

func (c *fakeConn) Consume(ctx context.Context, spec driver.ConsumerSpec, sink driver.Sink) (driver.Consumer, error) {
	consumer := &lazyConsumer{Sink: sink}
	var err error
	consumer.Consumer, err = c.Conn.Consume(ctx, spec, consumer)
	return consumer, err
}

type lazyConsumer struct {
	driver.Consumer
	driver.Sink
	mu   sync.Mutex
	acks []driver.Settlement
}

type lazySettlement struct {
	driver.Settlement
	consumer *lazyConsumer
}

func (s lazySettlement) Acknowledge() {
	s.consumer.mu.Lock()
	defer s.consumer.mu.Unlock()
	s.consumer.acks = append(s.consumer.acks, s.Settlement)
}

func (c *lazyConsumer) Deliver(batch []driver.Delivery) {
	for _, d := range batch {
		d.Settlement = lazySettlement{d.Settlement, c}
		c.Sink.Deliver([]driver.Delivery{d})
	}
}

func (c *lazyConsumer) Flush(ctx context.Context) error {
	c.mu.Lock()
	acks := c.acks
	c.acks = nil
	c.mu.Unlock()
	for _, ack := range acks {
		ack.Acknowledge()
	}
	return c.Consumer.Flush(ctx)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f *fake) open(t *testing.T, config Config) *Broker {
	t.Helper()
	config.Logger = slog.New(slog.DiscardHandler)
	b, err := Open(t.Context(), f.url, config)
	must(t, err)
	t.Cleanup(func() { _ = b.Shutdown(context.Background()) })
	return b
}

func numbers(t *testing.T, b *Broker, name string) *Topic[int] {
	t.Helper()
	topic, err := Declare[int](t.Context(), b, Profile{Name: name, Shards: 1})
	must(t, err)
	return topic
}

func listen(t *testing.T, topic *Topic[int], handler Handler[int]) *Subscription {
	t.Helper()
	subscription, err := topic.Subscribe(t.Context(), Group{Name: "g"}, handler)
	must(t, err)
	return subscription
}

// unhandled returns the numbers of one key that the group has yet to handle, and handles them.
func unhandled(t *testing.T, topic *Topic[int], key string) (left []int) {
	t.Helper()
	ended := make(chan struct{})
	must(t, topic.Publish(t.Context(), Message[int]{Key: key, Value: -1}))
	subscription := listen(t, topic, func(_ context.Context, d Delivery[int]) error {
		if d.Value == -1 {
			close(ended)
		} else if d.Key == key {
			left = append(left, d.Value)
		}
		return nil
	})
	<-ended
	must(t, subscription.Stop(t.Context()))
	return left
}
