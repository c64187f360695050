package nats

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/baton-go/baton/broker/driver"
	"github.com/baton-go/baton/broker/internal/gate"
	"github.com/baton-go/baton/broker/internal/within"
)

const (
	pinGroup  = "members"
	pinHeader = "Nats-Pin-Id"
)

type consumer struct {
	gate.Gates
	conn    *conn
	spec    driver.ConsumerSpec
	sink    driver.Sink
	shards  []*shard
	life    context.Context
	endLife context.CancelFunc
}

func (c *conn) Consume(ctx context.Context, spec driver.ConsumerSpec, sink driver.Sink) (driver.Consumer, error) {
	member := &consumer{Gates: gate.New(spec, sink), conn: c, spec: spec, sink: sink}
	member.life, member.endLife = context.WithCancel(context.Background())
	for number := range spec.Topic.Shards {
		if err := member.pull(ctx, number); err != nil {
			_ = member.Close(ctx)
			return nil, err
		}
	}
	go member.extendDeadlines()
	return member, nil
}

func (c *consumer) pull(ctx context.Context, number int) (err error) {
	// Each pull renews the pin, so pulls must expire well before it does.
	expiry := max(c.conn.ackWait/3, time.Second)
	// The server counts a message until its acknowledgement is in, so it gets room to run ahead.
	window := 2 * c.spec.Prefetch
	config := jetstream.ConsumerConfig{
		Durable:       nativeName(c.spec.Group),
		AckPolicy:     jetstream.AckExplicitPolicy,
		AckWait:       c.conn.ackWait,
		MaxAckPending: window,
	}
	s := &shard{
		consumer: c, number: number, name: config.Durable, gate: c.Gates[number],
		unsettled: map[uint64]*message{}, acked: make([]uint64, window),
	}
	options := []jetstream.PullConsumeOpt{
		jetstream.PullMaxMessages(max(window, 500)),
		jetstream.PullExpiry(expiry),
		jetstream.ConsumeErrHandler(func(_ jetstream.ConsumeContext, err error) { go s.diagnose(err) }),
	}
	if c.spec.Topic.Ordered {
		config.PriorityPolicy, config.PriorityGroups, config.PinnedTTL = jetstream.PriorityPolicyPinned, []string{pinGroup}, 3*expiry
		options = append(options, jetstream.PullPriorityGroup(pinGroup))
	}
	if s.stream, err = c.conn.js.Stream(ctx, streamName(c.spec.Topic.Name, number)); err != nil {
		return err
	}
	native, err := s.stream.CreateOrUpdateConsumer(ctx, config)
	if err != nil {
		return err
	}
	if s.pulling, err = native.Consume(s.receive, options...); err != nil {
		return err
	}
	c.shards = append(c.shards, s)
	return nil
}

// diagnose fails the consumer, unless the client will get over the error by itself.
func (s *shard) diagnose(err error) {
	c := s.consumer
	if errors.Is(err, jetstream.ErrNoHeartbeat) || errors.Is(err, jetstream.ErrConsumerLeadershipChanged) {
		if _, err = s.info(c.life); err == nil {
			return
		}
	}
	c.sink.Fail(fmt.Errorf("shard %d: %w", s.number, err))
}

// extendDeadlines keeps every unsettled message ours, whether it is running or waiting.
func (c *consumer) extendDeadlines() {
	for within.Sleep(c.life, c.conn.ackWait/4) {
		for _, s := range c.shards {
			s.extend()
		}
	}
}

func (c *consumer) Flush(ctx context.Context) error {
	return within.Each(ctx, c.shards, func(s *shard) error { return s.flush(ctx) })
}

func (c *consumer) Close(ctx context.Context) error {
	c.endLife()
	return within.Each(ctx, c.shards, func(s *shard) error { return s.close(ctx) })
}
