package brokerbench

import (
	"context"
	"errors"
	"strconv"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"
)

func rabbitPublisher(_ context.Context, url, topic string) (publisher, error) {
	conn, err := amqp.Dial(url)
	if err != nil {
		return publisher{}, err
	}
	channel, err := conn.Channel()
	if err != nil {
		return publisher{}, err
	}
	return ring(
		func(m message) (*amqp.DeferredConfirmation, error) {
			return channel.PublishWithDeferredConfirm(topic, strconv.Itoa(m.shard), true, false,
				amqp.Publishing{MessageId: m.id, Headers: amqp.Table{keyHeader: m.key}, Body: m.body, DeliveryMode: amqp.Persistent})
		},
		func(confirm *amqp.DeferredConfirmation) error {
			if !confirm.Wait() {
				return errors.New("not confirmed")
			}
			return nil
		},
		func() { _ = conn.Close() },
	), channel.Confirm(false)
}

func rabbitConsume(ctx context.Context, url, topic string, b *backlog) error {
	conn, err := amqp.Dial(url)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer b.settled()
	queues, ctx := errgroup.WithContext(ctx)
	for shard := range shards {
		queues.Go(func() error { return rabbitDrain(ctx, conn, topic+":"+group+":"+strconv.Itoa(shard), b) })
	}
	return queues.Wait()
}

func rabbitDrain(ctx context.Context, conn *amqp.Connection, queue string, b *backlog) error {
	channel, err := conn.Channel()
	if err != nil {
		return err
	}
	if err := channel.Qos(window/shards, 0, false); err != nil {
		return err
	}
	deliveries, err := channel.Consume(queue, group, false, false, false, false, nil)
	for err == nil {
		select {
		case d := <-deliveries:
			b.handled(d.Body)
			err = d.Ack(false)
		case <-b.done:
			return channel.Cancel(group, false) // its reply follows the acknowledgements
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return err
}
