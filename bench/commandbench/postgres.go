package commandbench

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/baton-go/baton/bench/harness"
	"github.com/baton-go/baton/scripts/servers"
	_ "github.com/baton-go/baton/store/postgres" // for postgres:// URLs
)

// onPostgres starts a new server, so that no round inherits another's tables or checkpoints.
func onPostgres(ctx context.Context, use func(string) error) error {
	return onFolder(ctx, func(folder string) error {
		if err := os.Chmod(folder, 0o755); err != nil {
			return err
		}
		server, err := servers.Start("postgres", folder)
		if err != nil {
			return err
		}
		defer server.Stop()
		return use(server.URL)
	})
}

// readThenInsert is the usual event store on PostgreSQL: for each command it reads the stream and
// inserts the next event, on one of 32 connections. It has no subscriptions.
func readThenInsert(ctx context.Context, d time.Duration) (harness.Sample, error) {
	var t tally
	err := onPostgres(ctx, func(url string) error {
		config, err := pgxpool.ParseConfig(url)
		if err != nil {
			return err
		}
		config.MaxConns, config.MinConns = 32, 32
		pool, err := pgxpool.NewWithConfig(ctx, config)
		if err != nil {
			return err
		}
		defer pool.Close()
		if _, err := pool.Exec(ctx, `CREATE TABLE events (
			position bigserial PRIMARY KEY, stream text NOT NULL, version bigint NOT NULL, request_id text NOT NULL, data bytea NOT NULL,
			UNIQUE (stream, version), UNIQUE (stream, request_id))`); err != nil {
			return err
		}
		t, err = drive(ctx, d, int(config.MaxConns), func() (call, error) {
			return func(ctx context.Context) (int64, error) {
				return 0, appendEvent(ctx, pool, accountID(rand.IntN(accounts)))
			}, nil
		})
		return err
	})
	return t.sample(), err
}

func appendEvent(ctx context.Context, pool *pgxpool.Pool, stream string) error {
	for {
		rows, err := pool.Query(ctx, `SELECT data FROM events WHERE stream = $1 ORDER BY version`, stream)
		if err != nil {
			return err
		}
		version := 1
		for rows.Next() {
			version++
		}
		inserted, err := pool.Exec(ctx, `INSERT INTO events (stream, version, request_id, data) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
			stream, version, requestID(), make([]byte, entryBytes))
		if err := errors.Join(rows.Err(), err); err != nil || inserted.RowsAffected() == 1 {
			return err
		}
	}
}
