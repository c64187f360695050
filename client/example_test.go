package client_test

import (
	"context"
	"fmt"
	"log"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/client"
	"github.com/baton-go/baton/examples/bank"
	"github.com/baton-go/baton/socketapi"
)

func Example() {
	if err := openAnAccount(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output: handled(statement) 100
}

func openAnAccount(ctx context.Context) error {
	b := bank.New()
	node, err := baton.Open(ctx, b.App, baton.Config{Store: "memory://"})
	if err != nil {
		return err
	}
	defer node.Stop(ctx) //nolint:errcheck // nothing is under way

	port, err := socketapi.Listen(node, socketapi.Config{Address: "127.0.0.1:0"})
	if err != nil {
		return err
	}
	defer port.Shutdown(ctx) //nolint:errcheck // likewise

	c, err := client.Dial(ctx, client.Config{Addresses: []string{port.Addr()}})
	if err != nil {
		return err
	}
	defer c.Close()

	res, err := c.Execute(ctx, b.Open.To("alice", bank.Open{Owner: "Alice", Balance: 100}), baton.Wait("handled(statement)"))
	if err != nil {
		return err
	}
	statement, err := b.Statements.Get(ctx, c, "alice")
	if err != nil {
		return err
	}
	fmt.Println(res.Hop, statement.Value.Balance)
	return nil
}
