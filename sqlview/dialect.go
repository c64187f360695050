package sqlview

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A dialect is the little that differs between the databases.
type dialect struct {
	isolation sql.IsolationLevel
	// begin starts each transaction.
	begin string
	// createCatalog runs outside any transaction. LockCatalog keeps others from changing the catalog.
	createCatalog, lockCatalog string
	// beforeSwap precedes the statements that must wait for readers.
	beforeSwap string
	// readOnly follows a view's table. A handler that forgot its braces would otherwise write
	// through the view, into another generation.
	readOnly string
}

const createCatalog = `create table if not exists baton_sqlviews (
	projection text not null, generation integer not null, format integer not null,
	tables text not null, served integer not null, primary key (projection, generation))`

const advisoryLock = `select pg_advisory_xact_lock(7089075323603284332)`

var (
	postgres = dialect{
		// Each statement must see what the last holder of the lock committed.
		isolation: sql.LevelReadCommitted,
		// A frozen node must not keep its lock, and a checkpoint must not outlive the effects before it.
		begin: `set local idle_in_transaction_session_timeout = '10s';
			select set_config('synchronous_commit', 'on', true) where current_setting('synchronous_commit') = 'off'`,
		createCatalog: advisoryLock + `; ` + createCatalog,
		lockCatalog:   advisoryLock,
		// Giving up before deadlock_timeout spares the reader, and frees the readers queued behind the swap.
		beforeSwap: `set local lock_timeout = '500ms'`,
		readOnly:   `, (select 1) one`,
	}
	// SQLite only waits for its write lock in a transaction that has not read yet.
	sqlite = dialect{createCatalog: createCatalog, lockCatalog: `delete from baton_sqlviews where false`}
)

func detect(ctx context.Context, db *sql.DB) (*dialect, error) {
	var version string
	err := db.QueryRowContext(ctx, `select current_setting('server_version')`).Scan(&version)
	if err == nil {
		return &postgres, nil
	}
	if db.QueryRowContext(ctx, `select sqlite_version()`).Scan(&version) == nil {
		return &sqlite, nil
	}
	return nil, fmt.Errorf("the database is out of reach, or is neither PostgreSQL nor SQLite: %w", err)
}

// passing reports whether an error is the database's trouble, and not the statement's fault.
func passing(err error) bool {
	var pg interface{ SQLState() string }
	if errors.As(err, &pg) {
		// A connection, a deadlock, resources, a shutdown, I/O, a lock, a standby.
		states := []string{"08", "40", "53", "57P", "58", "55P03", "25006"}
		return slices.ContainsFunc(states, func(prefix string) bool { return strings.HasPrefix(pg.SQLState(), prefix) })
	}
	code, ok := sqliteCode(err)
	const busy, locked, ioError, full = 5, 6, 10, 13
	return ok && slices.Contains([]int{busy, locked, ioError, full}, code)
}

// violation reports whether an error comes of what a handler did earlier: it broke a constraint that
// is checked at the commit, or ignored a statement that had failed.
func violation(err error) bool {
	var pg interface{ SQLState() string }
	code, ok := sqliteCode(err)
	const constraint = 19
	return ok && code == constraint || errors.As(err, &pg) && (strings.HasPrefix(pg.SQLState(), "23") || pg.SQLState() == "25P02")
}

func sqliteCode(err error) (primary int, ok bool) {
	var coded interface{ Code() int }
	if !errors.As(err, &coded) {
		return 0, false
	}
	return coded.Code() & 0xff, true
}
