package driver_test

import (
	"context"
	"fmt"
	"log"

	"github.com/baton-go/baton/broker"
	"github.com/baton-go/baton/broker/driver"
	_ "github.com/baton-go/baton/broker/mem"
)

// A loggingConn is another driver's connection, which prints what it publishes.
type loggingConn struct{ driver.Conn }

func (c loggingConn) Publish(batch []*driver.Publication) {
	for _, p := range batch {
		fmt.Printf("%s, shard %d: %s\n", p.Topic, p.Shard, p.Body)
	}
	c.Conn.Publish(batch)
}

// This driver wraps another. Package mem is a whole one, and short.
func Example() {
	mem, _ := driver.Lookup("mem")
	driver.Register("logged", driver.Driver{Dial: func(ctx context.Context, config driver.Config) (driver.Conn, error) {
		conn, err := mem.Dial(ctx, config)
		if err != nil {
			return nil, err
		}
		return loggingConn{conn}, nil
	}})

	ctx := context.Background()
	b, err := broker.Open(ctx, "logged://shop", broker.Config{})
	if err != nil {
		log.Fatal(err)
	}
	orders, err := broker.Declare[string](ctx, b, broker.Profile{Name: "orders", Shards: 1})
	if err != nil {
		log.Fatal(err)
	}
	if err := orders.Publish(ctx, broker.Message[string]{Key: "alice", Value: "tea"}); err != nil {
		log.Fatal(err)
	}
	if err := b.Shutdown(ctx); err != nil {
		log.Fatal(err)
	}
	// Output: orders, shard 0: "tea"
}
