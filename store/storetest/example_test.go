package storetest_test

import (
	"testing"

	"github.com/baton-go/baton/store"
	_ "github.com/baton-go/baton/store/pebble"
	"github.com/baton-go/baton/store/storetest"
)

var t *testing.T

// This is the body of a store's test. A [store.Shared] one also calls RunShared.
func ExampleRun() {
	storetest.Run(t, func(t *testing.T) storetest.Opener {
		folder := t.TempDir()
		return func(options store.Options) (store.Store, error) { return store.Open(t.Context(), folder, options) }
	})
}
