package kafka_test

import (
	"context"
	"log"

	"github.com/baton-go/baton/broker"
	_ "github.com/baton-go/baton/broker/kafka"
)

// The password is in a file, so that it can change while the program runs. The topic gets 12 partitions.
func Example() {
	ctx := context.Background()
	b, err := broker.Open(ctx, "kafka+tls://shop@one.example,two.example?mechanism=scram-sha-512", broker.Config{CredentialsFile: "kafka-password"})
	if err != nil {
		log.Fatal(err)
	}
	orders, err := broker.Declare[string](ctx, b, broker.Profile{Name: "orders", Shards: 12})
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
