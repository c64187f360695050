package broker_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/baton-go/baton/broker"
	_ "github.com/baton-go/baton/broker/mem"
)

type Order struct {
	Item  string `json:"item"`
	Count int    `json:"count"`
}

func Example() {
	ctx := context.Background()
	shipped := make(chan string)

	b, err := broker.Open(ctx, "mem://shop", broker.Config{})
	if err != nil {
		log.Fatal(err)
	}

	orders, err := broker.Declare[Order](ctx, b, broker.Profile{Name: "orders", Groups: []string{"shipping"}})
	if err != nil {
		log.Fatal(err)
	}
	err = orders.Publish(ctx, broker.Message[Order]{Key: "alice", Value: Order{Item: "tea", Count: 2}})
	if err != nil {
		log.Fatal(err)
	}
	_, err = orders.Subscribe(ctx, broker.Group{Name: "shipping"}, func(ctx context.Context, d broker.Delivery[Order]) error {
		shipped <- fmt.Sprintf("%d %s for %s", d.Value.Count, d.Value.Item, d.Key)
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}

	fmt.Println(<-shipped)
	if err := b.Shutdown(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output: 2 tea for alice
}

func ExampleTopic_Send() {
	ctx := context.Background()
	b, err := broker.Open(ctx, "mem://pipeline", broker.Config{})
	if err != nil {
		log.Fatal(err)
	}
	orders, err := broker.Declare[Order](ctx, b, broker.Profile{Name: "orders"})
	if err != nil {
		log.Fatal(err)
	}

	var receipts []*broker.Receipt
	for _, id := range []string{"order-1", "order-2"} {
		receipts = append(receipts, orders.Send(ctx, broker.Message[Order]{ID: id, Key: "alice"}))
	}
	for _, receipt := range receipts {
		switch err := receipt.Wait(ctx); {
		case err == nil:
			fmt.Println(receipt.ID(), "is stored")
		case errors.Is(err, broker.ErrUnknown):
			fmt.Println(receipt.ID(), "may be stored: send it again under the same id")
		default:
			fmt.Println(receipt.ID(), "is not stored:", err)
		}
	}

	if err := b.Shutdown(ctx); err != nil {
		log.Fatal(err)
	}
	// Output:
	// order-1 is stored
	// order-2 is stored
}
