package nats_test

import (
	"context"
	"log"
	"time"

	"github.com/baton-go/baton/broker"
	_ "github.com/baton-go/baton/broker/nats"
)

// Each of the topic's streams gets three replicas, and keeps a message for a week.
func Example() {
	ctx := context.Background()
	b, err := broker.Open(ctx, "nats+tls://one.example,two.example?creds=shop.creds&replicas=3", broker.Config{})
	if err != nil {
		log.Fatal(err)
	}
	orders, err := broker.Declare[string](ctx, b, broker.Profile{Name: "orders", Retention: 7 * 24 * time.Hour})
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
