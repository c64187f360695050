package rabbitmq_test

import (
	"context"
	"log"

	"github.com/baton-go/baton/broker"
	_ "github.com/baton-go/baton/broker/rabbitmq"
)

// RabbitMQ keeps a message only for groups that exist, so the profile names them.
func Example() {
	ctx := context.Background()
	b, err := broker.Open(ctx, "amqps://shop@rabbit.example/production", broker.Config{CredentialsFile: "rabbitmq-password"})
	if err != nil {
		log.Fatal(err)
	}
	orders, err := broker.Declare[string](ctx, b, broker.Profile{Name: "orders", Groups: []string{"shipping"}})
	if err != nil {
		log.Fatal(err)
	}
	if err := orders.Publish(ctx, broker.Message[string]{Key: "alice", Value: "tea"}); err != nil {
		log.Fatal(err)
	}
	if err := b.Shutdown(ctx); err != nil {
		log.Fatal(err)
	}
}
