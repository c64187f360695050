package store_test

import (
	"context"
	"fmt"
	"log"

	"github.com/baton-go/baton/store"
	_ "github.com/baton-go/baton/store/pebble"
)

// Only the holder of a partition's latest lease can write to it.
func Example() {
	ctx := context.Background()
	s, err := store.Open(ctx, "memory://", store.Options{Partitions: 1})
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()

	stale, err := s.Claim(ctx, 0, "node-a")
	if err != nil {
		log.Fatal(err)
	}
	latest, err := s.Claim(ctx, 0, "node-a")
	if err != nil {
		log.Fatal(err)
	}
	records := []store.Record{{Key: "greeting", Value: []byte("hello")}}
	for _, lease := range []store.Lease{stale, latest} {
		fenced, err := s.Commit(ctx, []store.Batch{{Lease: lease, Records: records}})
		if err != nil {
			log.Fatal(err)
		}
		values, err := s.Get(ctx, "greeting")
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("fenced %v, stored %q\n", fenced, values[0])
	}
	// Output:
	// fenced [0], stored ""
	// fenced [], stored "hello"
}
