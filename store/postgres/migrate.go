package postgres

import (
	"context"
	"embed"
	"fmt"
	"io/fs"

	"github.com/jackc/pgx/v5"
	"github.com/zeebo/xxh3"
)

// A migration's number is its place in name order. One that has been released never changes, and a
// new one must leave the previous release working, since both run during a deploy.
//
//go:embed migrations/*.sql
var migrations embed.FS

// oldestServer is the first version that takes arrays of a type whose OID the sender does not know.
const oldestServer = 14

// Migrate creates or updates the schema that a URL names, and returns its version before and after.
// Opening a store does the same; Migrate is for when nodes run as a role that may not change
// the schema. Any number of callers may run it at once.
func Migrate(ctx context.Context, url string) (before, after int, err error) {
	config, schema, err := parseURL(url)
	if err != nil {
		return 0, 0, err
	}
	conn, err := pgx.ConnectConfig(ctx, config.ConnConfig)
	if err != nil {
		return 0, 0, err
	}
	defer conn.Close(ctx)
	return migrate(ctx, conn, schema)
}

func migrate(ctx context.Context, conn *pgx.Conn, schema string) (before, after int, err error) {
	files, err := fs.Glob(migrations, "migrations/*.sql")
	if err != nil {
		return 0, 0, err
	}
	err = pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		if err := checkServer(ctx, tx); err != nil {
			return err
		}
		// The timeout frees the lock if this node freezes.
		if _, err := tx.Exec(ctx, fmt.Sprintf(`
			set local idle_in_transaction_session_timeout = '30s';
			set local search_path = %s, pg_temp;
			select pg_advisory_xact_lock(%d)`, schema, xxh3.HashString("baton "+schema)>>1)); err != nil {
			return err
		}
		if before, err = schemaVersion(ctx, tx, schema); err != nil {
			return err
		}
		for after = before; after < len(files); after++ {
			if err := apply(ctx, tx, files[after], after+1); err != nil {
				return fmt.Errorf("%s: %w", files[after], err)
			}
		}
		return nil
	})
	if err != nil {
		return 0, 0, fmt.Errorf("migrate schema %s: %w", schema, err)
	}
	return before, after, nil
}

func checkServer(ctx context.Context, tx pgx.Tx) error {
	var (
		version  int
		encoding string
	)
	err := tx.QueryRow(ctx, `select current_setting('server_version_num')::integer / 10000, current_setting('server_encoding')`).
		Scan(&version, &encoding)
	switch {
	case err != nil:
		return err
	case version < oldestServer:
		return fmt.Errorf("the server is PostgreSQL %d, and baton needs %d or later", version, oldestServer)
	case encoding != "UTF8" && encoding != "SQL_ASCII":
		return fmt.Errorf("the database's encoding is %s, and baton needs UTF8", encoding)
	}
	return nil
}

// schemaVersion creates only what is missing: even "if not exists" needs the right to create.
func schemaVersion(ctx context.Context, tx pgx.Tx, schema string) (version int, err error) {
	var hasSchema, hasTable bool
	err = tx.QueryRow(ctx, `
		select count(n.oid) > 0, count(c.oid) > 0
		from pg_namespace n left join pg_class c on c.relnamespace = n.oid and c.relname = 'baton_migrations'
		where '"' || n.nspname || '"' = $1`, schema).Scan(&hasSchema, &hasTable)
	if err == nil && !hasSchema {
		_, err = tx.Exec(ctx, `create schema `+schema)
	}
	if err == nil && !hasTable {
		_, err = tx.Exec(ctx, `create table `+schema+`.baton_migrations (
			version integer primary key, applied_at timestamptz not null default now())`)
	}
	if err == nil {
		err = tx.QueryRow(ctx, `select coalesce(max(version), 0) from `+schema+`.baton_migrations`).Scan(&version)
	}
	return version, err
}

func apply(ctx context.Context, tx pgx.Tx, file string, version int) error {
	script, err := migrations.ReadFile(file)
	if err == nil {
		_, err = tx.Exec(ctx, string(script))
	}
	if err == nil {
		_, err = tx.Exec(ctx, `insert into baton_migrations (version) values ($1)`, version)
	}
	return err
}
