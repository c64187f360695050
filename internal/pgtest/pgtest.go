//go:build unix

// Package pgtest gives baton's own tests a PostgreSQL store each.
package pgtest

import (
	"context"
	"crypto/rand"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/baton-go/baton/scripts/servers"
	_ "github.com/baton-go/baton/store/postgres" // so that the URLs open
)

// URL returns the URL of a store in a schema of its own, which is dropped when the test ends.
// It skips the test if there is no server.
func URL(t testing.TB) string {
	t.Helper()
	return withSchema(t, servers.URL(t, "postgres"))
}

// PooledURL is like [URL], but through PgBouncer in transaction mode.
func PooledURL(t testing.TB) string {
	t.Helper()
	return withSchema(t, servers.URL(t, "pgbouncer"))
}

// Connect opens a plain connection to a store's database until the test ends, and returns it with
// the name of the store's schema.
func Connect(t testing.TB, storeURL string) (conn *pgx.Conn, schema string) {
	t.Helper()
	conn, schema = connect(t.Context(), t, storeURL)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn, schema
}

func connect(ctx context.Context, t testing.TB, storeURL string) (conn *pgx.Conn, schema string) {
	t.Helper()
	config, err := pgx.ParseConfig(storeURL)
	if err != nil {
		t.Fatal(err)
	}
	schema = config.RuntimeParams["schema"]
	delete(config.RuntimeParams, "schema")
	config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	if conn, err = pgx.ConnectConfig(ctx, config); err != nil {
		t.Fatal(err)
	}
	return conn, schema
}

func withSchema(t testing.TB, server string) string {
	t.Helper()
	u, err := url.Parse(server)
	if err != nil {
		t.Fatal("the server's URL is malformed")
	}
	query := u.Query()
	query.Set("schema", "test_"+strings.ToLower(rand.Text()))
	u.RawQuery = query.Encode()

	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
		defer cancel()
		conn, schema := connect(ctx, t, u.String())
		defer conn.Close(ctx)
		if _, err := conn.Exec(ctx, "drop schema if exists "+schema+" cascade"); err != nil {
			t.Logf("schema %s is left behind: %v", schema, err)
		}
	})
	return u.String()
}
