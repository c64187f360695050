package brokerbench

import (
	"context"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

func natsClient(url string) (jetstream.JetStream, error) {
	conn, err := nats.Connect(url)
	if err != nil {
		return nil, err
	}
	return jetstream.New(conn, jetstream.WithPublishAsyncMaxPending(2*window))
}

func natsPublisher(_ context.Context, url, topic string) (publisher, error) {
	js, err := natsClient(url)
	var subjects [shards]string
	for shard := range subjects {
		subjects[shard] = "broker." + topic + "." + strconv.Itoa(shard)
	}
	return ring(
		func(m message) (jetstream.PubAckFuture, error) {
			return js.PublishMsgAsync(&nats.Msg{Subject: subjects[m.shard], Header: nats.Header{idHeader: {m.id}, keyHeader: {m.key}}, Data: m.body})
		},
		func(future jetstream.PubAckFuture) error {
			select {
			case <-future.Ok():
				return nil
			case err := <-future.Err():
				return err
			}
		},
		func() { js.Conn().Close() },
	), err
}

func natsConsume(ctx context.Context, url, topic string, b *backlog) error {
	js, err := natsClient(url)
	if err != nil {
		return err
	}
	defer js.Conn().Close()
	var failure firstError
	for shard := range shards {
		consumer, err := js.CreateConsumer(ctx, topic+"="+strconv.Itoa(shard),
			jetstream.ConsumerConfig{Durable: group, AckPolicy: jetstream.AckExplicitPolicy, MaxAckPending: window / shards})
		if err != nil {
			return err
		}
		pulling, err := consumer.Consume(func(m jetstream.Msg) {
			failure.note(m.Ack())
			b.handled(m.Data())
		}, jetstream.PullMaxMessages(window/shards))
		if err != nil {
			return err
		}
		defer pulling.Stop()
	}
	if err := b.wait(ctx); err != nil {
		return err
	}
	failure.note(js.Conn().Flush())
	b.settled()
	return failure.get()
}
