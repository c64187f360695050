package embedded_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/baton-go/baton/broker"
	"github.com/baton-go/baton/broker/nats/embedded"
)

func Example() {
	folder, err := os.MkdirTemp("", "broker")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)

	ctx := context.Background()
	b, err := broker.Open(ctx, embedded.URL(folder), broker.Config{})
	if err != nil {
		log.Fatal(err)
	}
	orders, err := broker.Declare[string](ctx, b, broker.Profile{Name: "orders"})
	if err != nil {
		log.Fatal(err)
	}
	if err := orders.Publish(ctx, broker.Message[string]{Key: "alice", Value: "tea"}); err != nil {
		log.Fatal(err)
	}
	fmt.Println("the order is on disk")
	if err := b.Shutdown(ctx); err != nil {
		log.Fatal(err)
	}
	// Output: the order is on disk
}
