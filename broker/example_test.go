package broker_test

import (
	"context"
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
	defer b.Shutdown(context.Background()) //nolint:errcheck // a real service logs it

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
	// Output: 2 tea for alice
}
