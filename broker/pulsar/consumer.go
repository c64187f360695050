package pulsar

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/backoff"

	"github.com/baton-go/baton/broker/driver"
	"github.com/baton-go/baton/broker/internal/batcher"
	"github.com/baton-go/baton/broker/internal/gate"
	"github.com/baton-go/baton/broker/internal/within"
)

// standbyInterval is how often a member asks for a shard that another has. A failover
// subscription needs no asking, but moves a shard while its messages are still being handled.
const standbyInterval = 500 * time.Millisecond

type consumer struct {
	gate.Gates
	conn    *conn
	spec    driver.ConsumerSpec
	sink    driver.Sink
	shards  []*shard
	life    context.Context
	endLife context.CancelFunc
	running sync.WaitGroup
}

type shard struct {
	consumer *consumer
	number   int
	gate     *gate.Gate
	acks     *batcher.Batcher[pulsar.MessageID]
	native   pulsar.Consumer // nil while it stands by
	attached atomic.Bool
}

func (c *conn) Consume(ctx context.Context, spec driver.ConsumerSpec, sink driver.Sink) (driver.Consumer, error) {
	member := &consumer{Gates: gate.New(spec, sink), conn: c, spec: spec, sink: sink}
	member.life, member.endLife = context.WithCancel(c.life)
	for number, g := range member.Gates {
		s := &shard{consumer: member, number: number, gate: g}
		s.acks = batcher.New(s.acknowledge)
		member.shards = append(member.shards, s)
	}
	member.running.Add(len(member.shards))
	err := within.Each(ctx, member.shards, func(s *shard) error {
		err := s.attach()
		go s.run()
		return err
	})
	if err != nil {
		_ = member.Close(ctx)
		return nil, err
	}
	return member, nil
}

// attach subscribes, unless another member has the shard.
func (s *shard) attach() error {
	c := s.consumer
	kind := pulsar.Shared
	if c.spec.Topic.Ordered {
		kind = pulsar.Exclusive
	}
	native, err := c.conn.client.Subscribe(pulsar.ConsumerOptions{
		Topic:                          c.conn.shardTopic(c.spec.Topic.Name, s.number),
		SubscriptionName:               c.spec.Group,
		Type:                           kind,
		SubscriptionInitialPosition:    pulsar.SubscriptionPositionEarliest,
		ReceiverQueueSize:              c.spec.Prefetch,
		AckWithResponse:                true,
		EnableBatchIndexAcknowledgment: true, // or one unsettled message brings back its batch
		NackRedeliveryDelay:            50 * time.Millisecond,
		BackOffPolicyFunc:              s.reconnecting,
	})
	if isBusy(err) {
		return nil
	}
	if err == nil {
		s.native = native
		s.attached.Store(true)
	}
	return err
}

// reconnecting is the client's only sign that it lost the subscription. What the sink holds will
// be delivered again, perhaps to another member, so this consumer must end.
func (s *shard) reconnecting() backoff.Policy {
	if s.attached.Load() {
		s.consumer.sink.Fail(fmt.Errorf("the broker dropped the consumer of shard %d", s.number))
	}
	return backoff.NewDefaultBackoff()
}

func (s *shard) run() {
	c := s.consumer
	defer c.running.Done()
	for s.native == nil {
		if !within.Sleep(c.life, standbyInterval) {
			return
		}
		if err := s.attach(); err != nil {
			c.sink.Fail(err)
			return
		}
	}
	defer s.native.Close()
	for {
		native, err := s.native.Receive(c.life)
		if err != nil {
			c.sink.Fail(err)
			return
		}
		if s.gate.Push(driver.Delivery{Message: decode(native), Shard: s.number, Settlement: settlement{s, native.ID()}}) > 0 {
			s.gate.AwaitEmpty(c.life)
		}
	}
}

func decode(native pulsar.Message) driver.Message {
	m := driver.Message{Key: native.Key(), Body: native.Payload()}
	for name, value := range native.Properties() {
		m.SetHeader(name, value)
	}
	if m.ID == "" {
		m.ID = fmt.Sprintf("%s:%d", native.ID(), native.ID().BatchIdx())
	}
	return m
}

type settlement struct {
	shard *shard
	id    pulsar.MessageID
}

func (s settlement) Acknowledge() {
	s.shard.acks.Add(s.id)
	s.shard.gate.Settled()
}

func (s settlement) Discard() { s.Acknowledge() }

func (s settlement) Requeue(time.Duration) {
	s.shard.native.NackID(s.id)
	s.shard.gate.Settled()
}

func (s *shard) acknowledge(ids []pulsar.MessageID) error {
	if s.consumer.life.Err() != nil {
		return errClosed
	}
	err := s.native.AckIDList(ids)
	if failures, ok := errors.AsType[pulsar.AckError](err); ok {
		for _, err = range failures { // its text would list every id
			break
		}
	}
	if err != nil {
		s.consumer.sink.Fail(fmt.Errorf("acknowledge: %w", err))
	}
	return err
}

func (c *consumer) Flush(ctx context.Context) error {
	return within.Each(ctx, c.shards, func(s *shard) error { return s.acks.Flush(ctx) })
}

func (c *consumer) Close(ctx context.Context) error {
	c.endLife()
	return within.Do(ctx, func() error {
		c.running.Wait()
		return nil
	})
}
