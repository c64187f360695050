package pulsar_test

import (
	"context"
	"log"

	"github.com/baton-go/baton/broker"
	_ "github.com/baton-go/baton/broker/pulsar"
)

// The topic is in the namespace acme/shop, and the file holds a token.
func Example() {
	ctx := context.Background()
	b, err := broker.Open(ctx, "pulsar+ssl://pulsar.example/acme/shop", broker.Config{CredentialsFile: "pulsar-token"})
	if err != nil {
		log.Fatal(err)
	}
	orders, err := broker.Declare[string](ctx, b, broker.Profile{Name: "orders", Shards: 8})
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
