package mem_test

import (
	"context"
	"fmt"
	"log"

	"github.com/baton-go/baton/broker"
	_ "github.com/baton-go/baton/broker/mem"
)

// A message outlasts the connection that published it.
func Example() {
	ctx := context.Background()
	connect := func() (*broker.Broker, *broker.Topic[string]) {
		b, err := broker.Open(ctx, "mem://shop", broker.Config{})
		if err != nil {
			log.Fatal(err)
		}
		orders, err := broker.Declare[string](ctx, b, broker.Profile{Name: "orders"})
		if err != nil {
			log.Fatal(err)
		}
		return b, orders
	}

	b, orders := connect()
	fmt.Println(orders.Publish(ctx, broker.Message[string]{Key: "alice", Value: "tea"}), b.Shutdown(ctx))

	b, orders = connect()
	arrived := make(chan string)
	_, err := orders.Subscribe(ctx, broker.Group{Name: "shipping"}, func(_ context.Context, d broker.Delivery[string]) error {
		arrived <- d.Value
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(<-arrived, b.Shutdown(ctx))
	// Output:
	// <nil> <nil>
	// tea <nil>
}
