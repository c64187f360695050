package socketapi_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/auth"
	"github.com/baton-go/baton/client"
	"github.com/baton-go/baton/examples/bank"
	"github.com/baton-go/baton/socketapi"
)

// This port needs a token, and so refuses a client that has none.
func Example() {
	ctx, b := context.Background(), bank.New()
	node, err := baton.Open(ctx, b.App, baton.Config{Store: "memory://"})
	if err != nil {
		log.Fatal(err)
	}
	authenticate, err := auth.Tokens(map[string]baton.Principal{"6f1c0b9e2d7a4c53a8e1": {Subject: "alice"}})
	if err != nil {
		log.Fatal(err)
	}
	port, err := socketapi.Listen(node, socketapi.Config{Address: "127.0.0.1:0", Authenticate: authenticate})
	if err != nil {
		log.Fatal(err)
	}

	stranger, err := client.Dial(ctx, client.Config{Addresses: []string{port.Addr()}})
	if err != nil {
		log.Fatal(err)
	}
	_, err = b.Accounts.Get(ctx, stranger, "alice")
	fmt.Println(errors.Is(err, baton.ErrUnauthenticated))

	if err := errors.Join(stranger.Close(), port.Shutdown(ctx), node.Stop(ctx)); err != nil {
		log.Fatal(err)
	}
	// Output: true
}
