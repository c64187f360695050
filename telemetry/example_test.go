package telemetry_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/examples/bank"
	"github.com/baton-go/baton/telemetry"
)

func Example() {
	paths := make(chan string, 16)
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { paths <- r.URL.Path }))
	defer collector.Close()
	os.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.URL)
	defer os.Unsetenv("OTEL_EXPORTER_OTLP_ENDPOINT")

	ctx, b := context.Background(), bank.New()
	stopTracing, err := telemetry.Setup(ctx, "bank")
	if err != nil {
		log.Fatal(err)
	}
	node, err := baton.Open(ctx, b.App, baton.Config{Store: "memory://"})
	if err != nil {
		log.Fatal(err)
	}
	_, err = node.Execute(ctx, b.Open.To("alice", bank.Open{Owner: "Alice"}))
	if err := errors.Join(err, node.Stop(ctx), stopTracing(ctx)); err != nil {
		log.Fatal(err)
	}
	fmt.Println("the spans went to", <-paths)
	// Output: the spans went to /v1/traces
}
