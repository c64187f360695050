package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/baton-go/baton"
)

func Example() {
	ctx := context.Background()
	node, err := baton.Open(ctx, app, baton.Config{Store: "memory://"}) // or "./data", or "postgres://..."
	if err != nil {
		log.Fatal(err)
	}
	if _, err := node.Execute(ctx, announce.To("hamlet", Announce{Seats: 3})); err != nil {
		log.Fatal(err)
	}

	result, err := node.Execute(ctx, book.To("hamlet", Book{Guest: "ann", Seats: 2}), baton.Wait("settled"), baton.RequestID("order-17"))
	fmt.Println(result.Results, err)
	ann, _ := members.Get(ctx, node, "ann")
	list, _ := guestLists.Get(ctx, node, "hamlet")
	fmt.Println(ann.Value.Points, list.Value)

	_, err = node.Execute(ctx, book.To("hamlet", Book{Guest: "bob", Seats: 2}))
	fmt.Println(errors.Is(err, errSoldOut), node.Stop(ctx))
	// Output:
	// {"left":1} <nil>
	// 2 map[ann:2]
	// true <nil>
}
