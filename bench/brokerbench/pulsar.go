package brokerbench

import (
	"context"
	"net/url"
	"strconv"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/log"
	"golang.org/x/sync/errgroup"
)

func pulsarClient(address string) (pulsar.Client, error) {
	u, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	options := pulsar.ClientOptions{URL: "pulsar://" + u.Host, Logger: log.DefaultNopLogger()}
	if token, given := u.User.Password(); given {
		options.Authentication = pulsar.NewAuthenticationToken(token)
	}
	return pulsar.NewClient(options)
}

func pulsarPublisher(ctx context.Context, url, topic string) (publisher, error) {
	client, err := pulsarClient(url)
	if err != nil {
		return publisher{}, err
	}
	var producers [shards]pulsar.Producer
	for shard := range producers {
		producers[shard], err = client.CreateProducer(pulsar.ProducerOptions{
			Topic: topic + ":" + strconv.Itoa(shard), MaxPendingMessages: window / shards, BatchingMaxSize: 512 << 10,
		})
		if err != nil {
			return publisher{}, err
		}
	}
	var failure firstError
	confirmed := func(_ pulsar.MessageID, _ *pulsar.ProducerMessage, err error) { failure.note(err) }
	return publisher{
		send: func(m message) error {
			producers[m.shard].SendAsync(ctx, &pulsar.ProducerMessage{Key: m.key, Properties: map[string]string{idHeader: m.id}, Payload: m.body}, confirmed)
			return nil
		},
		flush: func() error {
			for _, producer := range producers {
				failure.note(producer.FlushWithCtx(ctx))
			}
			return failure.get()
		},
		close: client.Close,
	}, nil
}

func pulsarConsume(ctx context.Context, url, topic string, b *backlog) error {
	client, err := pulsarClient(url)
	if err != nil {
		return err
	}
	defer client.Close()
	defer b.settled()
	topics, ctx := errgroup.WithContext(ctx)
	for shard := range shards {
		topics.Go(func() error { return pulsarDrain(ctx, client, topic+":"+strconv.Itoa(shard), b) })
	}
	return topics.Wait()
}

func pulsarDrain(ctx context.Context, client pulsar.Client, topic string, b *backlog) error {
	consumer, err := client.Subscribe(pulsar.ConsumerOptions{
		Topic:                          topic,
		SubscriptionName:               group,
		SubscriptionInitialPosition:    pulsar.SubscriptionPositionEarliest,
		EnableBatchIndexAcknowledgment: true,
	})
	if err != nil {
		return err
	}
	defer consumer.Close() // sends the acknowledgements that it has grouped
	for err == nil {
		select {
		case m := <-consumer.Chan():
			b.handled(m.Payload())
			err = consumer.Ack(m)
		case <-b.done:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return err
}
