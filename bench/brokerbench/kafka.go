package brokerbench

import (
	"context"
	"errors"
	"net/url"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

func kafkaClient(address string, options ...kgo.Opt) (*kgo.Client, error) {
	u, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	if password, given := u.User.Password(); given {
		options = append(options, kgo.SASL(scram.Auth{User: u.User.Username(), Pass: password}.AsSha256Mechanism()))
	}
	return kgo.NewClient(append(options, kgo.SeedBrokers(u.Host))...)
}

func kafkaPublisher(ctx context.Context, url, topic string) (publisher, error) {
	client, err := kafkaClient(url,
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MaxBufferedRecords(window),
		kgo.ProducerLinger(0), // faster here than its default
		kgo.ProducerBatchMaxBytes(990_000),
		kgo.ProducerBatchCompression(kgo.NoCompression()), // the bodies are random
	)
	if err != nil {
		return publisher{}, err
	}
	var failure firstError
	confirmed := func(_ *kgo.Record, err error) { failure.note(err) }
	return publisher{
		send: func(m message) error {
			client.Produce(ctx, &kgo.Record{
				Topic: topic, Partition: int32(m.shard), Key: []byte(m.key), Value: m.body,
				Headers: []kgo.RecordHeader{{Key: idHeader, Value: []byte(m.id)}},
			}, confirmed)
			return nil
		},
		flush: func() error { return errors.Join(client.Flush(ctx), failure.get()) },
		close: client.Close,
	}, client.Ping(ctx)
}

func kafkaConsume(ctx context.Context, url, topic string, b *backlog) error {
	client, err := kafkaClient(url, kgo.ConsumerGroup(group+topic), kgo.ConsumeTopics(topic), kgo.AutoCommitMarks())
	if err != nil {
		return err
	}
	defer client.Close()
	for !b.isDone() {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		fetches.EachPartition(func(p kgo.FetchTopicPartition) {
			for _, record := range p.Records {
				b.handled(record.Value)
			}
			client.MarkCommitRecords(p.Records[max(len(p.Records)-1, 0):]...)
		})
	}
	defer b.settled()
	return client.CommitMarkedOffsets(ctx)
}
