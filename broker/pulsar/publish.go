package pulsar

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/baton-go/baton/broker/driver"
	"github.com/baton-go/baton/broker/internal/pending"
)

// A producer batches by load, not by the clock: it flushes whenever its last flush is confirmed.
type producer struct {
	pulsar.Producer
	unflushed chan struct{}
	places    []int // of its messages, in the batch being published
}

func (c *conn) startProducers(topic driver.Topic) (err error) {
	var shards []*producer
	kept := false
	defer func() {
		for _, p := range shards {
			if !kept {
				p.Close()
			}
		}
	}()
	for shard := range topic.Shards {
		native, err := c.client.CreateProducer(pulsar.ProducerOptions{
			Topic:                   c.shardTopic(topic.Name, shard),
			MaxPendingMessages:      16_384, // above package broker's limit, so that a send never blocks
			SendTimeout:             -1,     // and the deadlines
			BatchingMaxPublishDelay: 100 * time.Millisecond,
			BatchingMaxSize:         512 << 10,
		})
		if err != nil {
			return err
		}
		shards = append(shards, &producer{Producer: native, unflushed: make(chan struct{}, 1)})
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.life.Err() != nil {
		return errClosed
	}
	if kept = c.producers[topic.Name] == nil; kept {
		c.producers[topic.Name] = shards
		for _, p := range shards {
			c.flushers.Go(func() { c.keepFlushing(p) })
		}
	}
	return nil
}

func (c *conn) keepFlushing(p *producer) {
	for {
		select {
		case <-p.unflushed:
			_ = p.FlushWithCtx(c.life) // each message's callback has the error
		case <-c.life.Done():
			return
		}
	}
}

func (c *conn) Publish(batch []*driver.Publication) {
	c.mu.Lock()
	defer c.mu.Unlock()
	results := c.pending.Add(batch)
	if results == nil {
		return
	}
	// Each producer gets its messages in one run, so that its goroutine is woken once.
	var busy []*producer
	for i, p := range batch {
		shard := c.producers[p.Topic][p.Shard]
		if shard.places = append(shard.places, i); len(shard.places) == 1 {
			busy = append(busy, shard)
		}
	}
	for _, shard := range busy {
		c.send(shard, batch, results)
	}
}

// A run is the messages that a producer is given at once. Their maps are a tenth of a publish's cost.
type run struct{ messages []pulsar.ProducerMessage }

var spareRuns = sync.Pool{New: func() any { return new(run) }}

func (c *conn) send(to *producer, batch []*driver.Publication, results *pending.Batch) {
	r, count := spareRuns.Get().(*run), len(to.places)
	r.messages = slices.Grow(r.messages[:0], count)[:count]
	last := to.places[count-1]
	for i, place := range to.places {
		encode(&r.messages[i], batch[place])
		to.SendAsync(c.life, &r.messages[i], func(_ pulsar.MessageID, _ *pulsar.ProducerMessage, err error) {
			results.Report(place, c.classify(err))
			if place == last && err == nil { // confirms come in order, so the client is done with them all
				spareRuns.Put(r)
			}
		})
	}
	to.places = to.places[:0]
	select {
	case to.unflushed <- struct{}{}:
	default:
	}
}

func encode(m *pulsar.ProducerMessage, p *driver.Publication) {
	if len(m.Properties) != 1 { // it is new, or has another message's headers
		m.Properties = map[string]string{}
	}
	m.Key, m.Payload, m.Properties[driver.IDHeader] = p.Key, p.Body, p.ID
	maps.Copy(m.Properties, p.Headers)
}

func (c *conn) classify(err error) error {
	switch {
	case err == nil:
	case errors.Is(err, pulsar.ErrMessageTooLarge):
		err = driver.TooLarge(err)
	case errors.Is(err, pulsar.ErrFailAddToBatch):
		err = driver.Refused(err)
	case errors.Is(err, pulsar.ErrProducerClosed):
		c.broken(fmt.Errorf("a producer has given up: %w", err))
	}
	return err
}
