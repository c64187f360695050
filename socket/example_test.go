package socket_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/baton-go/baton/socket"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	ctx := context.Background()

	server, err := socket.NewRouter(socket.Options{})
	check(err)
	defer server.Close()
	url, err := server.Bind("tcp://127.0.0.1:0")
	check(err)
	go func() {
		check(server.Serve(ctx, func(m socket.Message) {
			if err := server.Respond(m.Token, bytes.ToUpper(m.Parts[0])); err != nil {
				log.Print(err)
			}
		}))
	}()

	client, err := socket.NewDealer(socket.Options{})
	check(err)
	defer client.Close()
	check(client.Connect(url))
	reply, err := client.Call(ctx, []byte("hello"))
	check(err)
	fmt.Printf("%s\n", reply.Parts[0])
	// Output: HELLO
}

func ExampleRouter_Request() {
	ctx := context.Background()
	a, err := socket.NewRouter(socket.Options{ID: "a"})
	check(err)
	defer a.Close()
	b, err := socket.NewRouter(socket.Options{ID: "b"})
	check(err)
	defer b.Close()
	url, err := b.Bind("inproc://example-request")
	check(err)

	check(a.ConnectTo(url, "b"))
	outcomes := make(chan socket.Completion, 1)
	done := func(c socket.Completion) { outcomes <- c }
	_, err = a.Request(ctx, "b", socket.RequestOptions{Tag: 7, Done: done}, []byte("ping"))
	check(err)

	request, err := b.Receive(ctx)
	check(err)
	check(b.Respond(request.Token, []byte("pong, "+request.From)))

	outcome := <-outcomes
	check(outcome.Err)
	fmt.Printf("%d: %s\n", outcome.Tag, outcome.Reply.Parts[0])
	// Output: 7: pong, a
}

func ExampleError() {
	ctx := context.Background()
	router, err := socket.NewRouter(socket.Options{})
	check(err)
	defer router.Close()

	_, err = router.Call(ctx, "nobody", []byte("hello"))
	if failure, ok := errors.AsType[*socket.Error](err); ok && !failure.Admitted {
		fmt.Println("never sent, so safe to send again:", errors.Is(err, socket.ErrNotFound))
	}
	// Output: never sent, so safe to send again: true
}
