// Package postgres is the store that a cluster shares. Importing it lets [store.Open] open
// postgres:// and postgresql:// URLs:
//
//	import _ "github.com/baton-go/baton/store/postgres"
//
// A URL takes pgx's parameters, and schema, which defaults to "baton". It may point at PgBouncer
// in transaction mode. docs/storage.md describes the tables; the statements are in migrations/.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/baton-go/baton/store"
	"github.com/baton-go/baton/store/internal/contract"
)

func init() {
	store.Register("postgres", open)
	store.Register("postgresql", open)
}

// A database is an open store. Each kind of work has its own connections, made when first needed,
// so that none can starve another.
type database struct {
	reader
	logger *slog.Logger

	reads, snapshots, commits, changes, heartbeats *pgxpool.Pool

	mu     sync.Mutex
	closed bool
	calls  sync.WaitGroup
}

var _ store.Shared = (*database)(nil)

func open(ctx context.Context, url string, options store.Options) (store.Store, error) {
	config, schema, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	d := &database{logger: options.Logger}
	d.reader = reader{schema: schema, query: d.query}
	if d.reads, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), config); err != nil {
		return nil, err
	}
	// Each of two committers has a spare connection, since one that timed out is slow to close.
	for pool, size := range map[**pgxpool.Pool]int32{&d.snapshots: 4, &d.commits: 4, &d.changes: 4, &d.heartbeats: 1} {
		small := config.Copy()
		small.MaxConns, small.MinConns, small.MinIdleConns = size, 0, 0
		if err == nil {
			*pool, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), small)
		}
	}
	if err == nil {
		err = d.use(ctx, d.changes, func(conn *pgx.Conn) error { return d.prepare(ctx, conn, options.Partitions) })
	}
	if err != nil {
		_ = d.Close()
		return nil, fmt.Errorf("open the PostgreSQL store: %w", err)
	}
	return d, nil
}

// prepare migrates the schema, and creates the partitions unless some node already has.
func (d *database) prepare(ctx context.Context, conn *pgx.Conn, partitionsIfNew int) error {
	if partitionsIfNew == 0 {
		var exists bool
		if err := conn.QueryRow(ctx, `select to_regclass($1) is not null`, d.schema+".store").Scan(&exists); err != nil || !exists {
			return cmp.Or(err, store.ErrAbsent)
		}
	}
	if _, _, err := migrate(ctx, conn, d.schema); err != nil {
		return err
	}
	var (
		format int
		fsync  bool
	)
	readHeader := func() error {
		return conn.QueryRow(ctx, `select format, partitions, current_setting('fsync')::boolean from `+d.schema+`.store`).
			Scan(&format, &d.partitions, &fsync)
	}
	err := readHeader()
	if errors.Is(err, pgx.ErrNoRows) {
		if partitionsIfNew == 0 {
			return store.ErrAbsent
		}
		if err := contract.CheckCount(partitionsIfNew); err != nil {
			return err
		}
		err = transact(ctx, conn, `
			with created as (
				insert into `+d.schema+`.store (format, partitions) values ($1, $2) on conflict do nothing returning partitions
			)
			insert into `+d.schema+`.partitions (partition) select generate_series(0, partitions - 1) from created`,
			[]any{store.Format, partitionsIfNew})
		if err == nil {
			err = readHeader()
		}
	}
	if err != nil {
		return err
	}
	if !fsync {
		d.logger.Warn("PostgreSQL runs with fsync off, so a power cut can lose acknowledged commands")
	}
	return contract.CheckFormat(uint64(format))
}

// use lends work a connection from a pool.
func (d *database) use(ctx context.Context, pool *pgxpool.Pool, work func(*pgx.Conn) error) error {
	d.mu.Lock()
	if d.closed {
		d.mu.Unlock()
		return store.ErrClosed
	}
	d.calls.Add(1)
	d.mu.Unlock()
	defer d.calls.Done()
	return pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error { return work(conn.Conn()) })
}

func (d *database) Close() error {
	d.mu.Lock()
	closed := d.closed
	d.closed = true
	d.mu.Unlock()
	if closed {
		return store.ErrClosed
	}
	d.calls.Wait()
	var closing sync.WaitGroup
	for _, pool := range []*pgxpool.Pool{d.reads, d.snapshots, d.commits, d.changes, d.heartbeats} {
		if pool != nil {
			closing.Go(pool.Close)
		}
	}
	closing.Wait()
	return nil
}

// The SQLSTATEs that the store acts on.
const (
	diskFull         = "53100"
	lockNotAvailable = "55P03"
)

// failedWith reports whether the server rolled a transaction back for this reason.
func failedWith(err error, code string) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && refusal.Code == code && refusal.SeverityUnlocalized == "ERROR"
}
