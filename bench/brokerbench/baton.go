package brokerbench

import (
	"context"
	"errors"

	"github.com/baton-go/baton/broker"
	_ "github.com/baton-go/baton/broker/kafka"
	_ "github.com/baton-go/baton/broker/nats"
	_ "github.com/baton-go/baton/broker/pulsar"
	_ "github.com/baton-go/baton/broker/rabbitmq"
)

// baton has default settings throughout.
var baton = client{batonPublisher, batonConsume}

func declare(ctx context.Context, url, name string) (*broker.Broker, *broker.Topic[[]byte], error) {
	b, err := broker.Open(ctx, url, broker.Config{})
	if err != nil {
		return nil, nil, err
	}
	topic, err := broker.Declare[[]byte](ctx, b, broker.Profile{Name: name, Groups: []string{group}})
	if err != nil {
		return nil, nil, errors.Join(err, b.Shutdown(ctx))
	}
	return b, topic, nil
}

func batonPublisher(ctx context.Context, url, name string) (publisher, error) {
	b, topic, err := declare(ctx, url, name)
	return ring(
		func(m message) (*broker.Receipt, error) {
			return topic.Send(ctx, broker.Message[[]byte]{ID: m.id, Key: m.key, Value: m.body}), nil
		},
		func(r *broker.Receipt) error { return r.Wait(ctx) },
		func() { _ = b.Shutdown(ctx) },
	), err
}

func batonConsume(ctx context.Context, url, name string, backlog *backlog) error {
	b, topic, err := declare(ctx, url, name)
	if err != nil {
		return err
	}
	_, err = topic.Subscribe(ctx, broker.Group{Name: group}, func(_ context.Context, d broker.Delivery[[]byte]) error {
		backlog.handled(d.Value)
		return nil
	})
	if err == nil {
		err = backlog.wait(ctx)
	}
	// Leases are released after settlements are flushed, and before connections close.
	b.HoldOutboxLease(func(context.Context) error {
		backlog.settled()
		return nil
	})
	return errors.Join(err, b.Shutdown(ctx))
}
