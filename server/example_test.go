package server_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/examples/bank"
	"github.com/baton-go/baton/server"
)

// This is all that a service's main function needs.
func ExampleMain() {
	server.Main(bank.New().App)
}

// This serves the bank with a route of its own, calls that route once, and stops.
func ExampleCommand() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	hello := func(mux *http.ServeMux, node *baton.Node) {
		mux.HandleFunc("GET /hello", func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintln(w, "this is", node.App().Context())
		})
	}
	callOnce := func(_ context.Context, r server.Running) error {
		defer stop()
		answer, err := http.Get(r.API + "/hello")
		if err != nil {
			return err
		}
		defer answer.Body.Close()
		_, err = io.Copy(os.Stdout, answer.Body)
		return err
	}

	cmd := server.Command(bank.New().App, server.Routes(hello), server.OnReady(callOnce))
	cmd.SetArgs([]string{"--store", "memory://", "--listen", "127.0.0.1:0", "--admin", "off", "--log-level", "warn"})
	if err := cmd.ExecuteContext(ctx); err != nil {
		log.Fatal(err)
	}
	// Output: this is bank
}
