package rabbitmq

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/baton-go/baton/broker/driver"
	"github.com/baton-go/baton/broker/internal/batcher"
	"github.com/baton-go/baton/broker/internal/gate"
	"github.com/baton-go/baton/broker/internal/within"
)

// ackTimeout replaces the server's 30 minutes, which cannot be extended for one message.
// Heartbeats still find a dead member.
const ackTimeout = 21 * 24 * time.Hour

// A consumer never cancels, not even to pause: the next one would become active while this one
// still held earlier messages. Closing the channel gives back both at once.
type consumer struct {
	gate.Gates
	shards []*shard
}

// A shard has a channel of its own, so that its delivery tags have no gaps.
type shard struct {
	number  int
	queue   string
	channel *amqp.Channel
	gate    *gate.Gate
	settler *batcher.Batcher[settlement]

	// Only the settler uses these.
	floor uint64          // every tag up to it is settled
	above map[uint64]bool // the settled tags beyond it
}

func (c *conn) Consume(ctx context.Context, spec driver.ConsumerSpec, sink driver.Sink) (driver.Consumer, error) {
	err := c.withChannel(ctx, func(channel *amqp.Channel) error { return declareGroup(channel, spec.Topic, spec.Group) })
	if err != nil {
		return nil, err
	}
	discard := func(member driver.Consumer) { _ = member.Close(context.Background()) }
	return within.Get(ctx, func() (driver.Consumer, error) {
		member := &consumer{Gates: gate.New(spec, sink)}
		for number := range spec.Topic.Shards {
			if err := member.consume(c.consuming, spec, sink, number); err != nil {
				discard(member)
				return nil, err
			}
		}
		return member, nil
	}, discard)
}

func (c *consumer) consume(connection *amqp.Connection, spec driver.ConsumerSpec, sink driver.Sink, number int) error {
	channel, err := connection.Channel()
	if err != nil {
		return err
	}
	s := &shard{number: number, queue: queueName(spec.Topic.Name, spec.Group, number), channel: channel, gate: c.Gates[number], above: map[uint64]bool{}}
	s.settler = batcher.New(s.settle)
	c.shards = append(c.shards, s)
	if err := channel.Qos(spec.Prefetch, 0, false); err != nil {
		return err
	}
	deliveries, err := channel.Consume(s.queue, "", false, false, false, false, amqp.Table{amqp.ConsumerTimeoutArg: ackTimeout.Milliseconds()})
	if err != nil {
		return err
	}
	go func() {
		for d := range deliveries {
			s.gate.Push(driver.Delivery{Message: decode(&d), Shard: number, Settlement: settlement{shard: s, tag: d.DeliveryTag}})
		}
		sink.Fail(fmt.Errorf("the broker stopped delivering from %s", s.queue))
	}()
	return nil
}

type settlement struct {
	shard   *shard
	tag     uint64
	requeue bool
}

func (s settlement) Acknowledge() {
	s.shard.gate.Settled()
	s.shard.settler.Add(s)
}

// Discard does not reject, lest a policy on the queue make a dead letter of it.
func (s settlement) Discard() { s.Acknowledge() }

func (s settlement) Requeue(time.Duration) {
	s.requeue = true
	s.Acknowledge()
}

// settle covers an unbroken run of tags with one frame, and sends the others singly, in order.
func (s *shard) settle(batch []settlement) error {
	slices.SortFunc(batch, func(a, b settlement) int { return cmp.Compare(a.tag, b.tag) })
	for _, one := range batch {
		s.above[one.tag] = true
		if one.requeue {
			if err := s.channel.Nack(one.tag, false, true); err != nil {
				return err
			}
		}
	}
	for s.above[s.floor+1] {
		s.floor++
		delete(s.above, s.floor)
	}
	batch = slices.DeleteFunc(batch, func(one settlement) bool { return one.requeue })
	for i, one := range batch {
		if i+1 < len(batch) && batch[i+1].tag <= s.floor {
			continue
		}
		if err := s.channel.Ack(one.tag, one.tag <= s.floor); err != nil {
			return err
		}
	}
	return nil
}

func (c *consumer) Flush(ctx context.Context) error {
	return within.Each(ctx, c.shards, func(s *shard) error {
		if err := s.settler.Flush(ctx); err != nil {
			return err
		}
		return s.sync()
	})
}

// sync waits until the queue has applied the channel's acknowledgements. They have no reply, and a
// busy channel holds some back and drops them if it closes. Adding and cancelling a consumer go
// through the queue's log behind them, and do have replies.
func (s *shard) sync() error {
	const tag = "flush"
	strays, err := s.channel.Consume(s.queue, tag, false, false, false, false, amqp.Table{"x-priority": int32(-1)})
	if err != nil {
		return err
	}
	err = s.channel.Cancel(tag, false)
	go func() {
		for d := range strays { // an unordered queue may have sent it some
			s.settler.Add(settlement{tag: d.DeliveryTag, requeue: true})
		}
	}()
	return err
}

func (c *consumer) Close(ctx context.Context) error {
	return within.Each(ctx, c.shards, func(s *shard) error {
		_ = s.channel.Close() // it fails only if it is closed already
		return nil
	})
}
