package pulsar

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/baton-go/baton/broker/driver"
	"github.com/baton-go/baton/broker/internal/within"
)

const keeper = "baton:keep"

func (c *conn) Declare(ctx context.Context, topic driver.Topic) error {
	switch {
	case strings.Contains(topic.Name, "-partition-"):
		return errors.New(`names with "-partition-" are reserved on Pulsar`)
	case topic.Retention > 0 && len(topic.Groups) == 0:
		return errors.New("a profile with a Retention must name its Groups on Pulsar, or nothing would keep its messages")
	}
	return within.Do(ctx, func() error {
		if err := c.ensure(ctx, topic); err != nil {
			return err
		}
		if topic.Retention > 0 {
			for _, group := range topic.Groups {
				if err := c.subscribeShards(ctx, topic, group); err != nil {
					return err
				}
			}
		}
		return c.startProducers(topic)
	})
}

// ensure reads the number of shards from the first message of a topic beside them. If there is
// none, it sets the shards up and then writes it.
func (c *conn) ensure(ctx context.Context, topic driver.Topic) error {
	marker, shards := fmt.Sprintf("persistent://%s/%s:shards", c.namespace, topic.Name), strconv.Itoa(topic.Shards)
	reader, err := c.client.CreateReader(pulsar.ReaderOptions{Topic: marker, StartMessageID: pulsar.EarliestMessageID()})
	if err != nil {
		return err
	}
	defer reader.Close()
	if !reader.HasNext() {
		if topic.Retention == 0 {
			if err := c.subscribeShards(ctx, topic, keeper); err != nil {
				return err
			}
		}
		if err := c.writeMarker(ctx, marker, shards); err != nil {
			return err
		}
	}
	first, err := reader.Next(ctx)
	if err == nil && string(first.Payload()) != shards {
		err = fmt.Errorf("it has %.10s shards, not %s", first.Payload(), shards)
	}
	return err
}

func (c *conn) writeMarker(ctx context.Context, marker, shards string) error {
	if err := c.createSubscription(marker, keeper); err != nil {
		return err
	}
	writer, err := c.client.CreateProducer(pulsar.ProducerOptions{Topic: marker, DisableBatching: true, SendTimeout: -1})
	if err != nil {
		return err
	}
	defer writer.Close()
	_, err = writer.Send(ctx, &pulsar.ProducerMessage{Payload: []byte(shards)})
	return err
}

func (c *conn) subscribeShards(ctx context.Context, topic driver.Topic, subscription string) error {
	names := make([]string, topic.Shards)
	for shard := range names {
		names[shard] = c.shardTopic(topic.Name, shard)
	}
	return within.Each(ctx, names, func(name string) error { return c.createSubscription(name, subscription) })
}

func (c *conn) createSubscription(topic, name string) error {
	visitor, err := c.client.Subscribe(pulsar.ConsumerOptions{
		Topic:                       topic,
		SubscriptionName:            name,
		SubscriptionInitialPosition: pulsar.SubscriptionPositionEarliest,
		ReceiverQueueSize:           1,
	})
	if err == nil {
		visitor.Close()
	} else if !isBusy(err) {
		return err
	}
	return nil
}

// isBusy reports whether a subscription has its consumer. The client gives only the error's text.
func isBusy(err error) bool { return err != nil && strings.Contains(err.Error(), "ConsumerBusy") }
