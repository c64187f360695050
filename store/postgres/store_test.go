package postgres_test

import (
	"testing"

	"github.com/baton-go/baton/internal/pgtest"
	"github.com/baton-go/baton/store"
	"github.com/baton-go/baton/store/storetest"
)

func at(t testing.TB, url string) storetest.Opener {
	return func(options store.Options) (store.Store, error) { return store.Open(t.Context(), url, options) }
}

func TestDirect(t *testing.T) {
	place := func(t *testing.T) storetest.Opener { return at(t, pgtest.URL(t)) }
	storetest.Run(t, place)
	storetest.RunShared(t, place)
}

// F5: the same behaviour through a pooler in transaction mode.
func TestThroughPgBouncer(t *testing.T) {
	place := func(t *testing.T) storetest.Opener { return at(t, pgtest.PooledURL(t)) }
	storetest.Run(t, place)
	storetest.RunShared(t, place)
}

func BenchmarkStore(b *testing.B) {
	storetest.Benchmark(b, func(t testing.TB) storetest.Opener { return at(t, pgtest.URL(t)) })
}
