package pebble_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/baton-go/baton/store"
	_ "github.com/baton-go/baton/store/pebble"
)

// A folder keeps the partitions that it was made with, and can be open only once at a time.
func Example() {
	folder, err := os.MkdirTemp("", "store")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)

	ctx := context.Background()
	for _, partitions := range []int{4, 16} {
		s, err := store.Open(ctx, folder, store.Options{Partitions: partitions})
		if err != nil {
			log.Fatal(err)
		}
		_, err = store.Open(ctx, folder, store.Options{})
		fmt.Println(s.Partitions(), errors.Is(err, store.ErrLocked), s.Close())
	}
	// Output:
	// 4 true <nil>
	// 4 true <nil>
}
