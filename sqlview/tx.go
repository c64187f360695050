package sqlview

import (
	"cmp"
	"database/sql"
	"strings"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/internal/core"
)

// A Tx is the transaction in which a handler runs, and what it knows about its event. One
// transaction at a time writes a projection's tables, on all nodes, so a handler may read a total
// and then write it. It must have no other effect: after a rollback, it is called again.
//
// A statement that fails makes the handler fail, whatever that returns.
type Tx struct {
	*baton.Meta

	tx     *sql.Tx
	names  *strings.Replacer
	failed error
	open   []func() error // results that would block the transaction's next statement
}

// Exec runs a statement, in which the tables' names are in braces and the arguments are $1, $2, ...
func (t *Tx) Exec(query string, args ...any) error {
	if t.failed == nil {
		_, t.failed = t.tx.ExecContext(t.Context(), t.Expand(query), args...)
	}
	return t.failed
}

// Query is Exec for a statement that returns rows. Read them before the next statement.
func (t *Tx) Query(query string, args ...any) (rows *sql.Rows, err error) {
	if t.failed == nil {
		if rows, t.failed = t.tx.QueryContext(t.Context(), t.Expand(query), args...); t.failed == nil {
			t.open = append(t.open, rows.Close)
		}
	}
	return rows, t.failed
}

// QueryRow is Exec for a statement that returns at most one row.
func (t *Tx) QueryRow(query string, args ...any) *sql.Row {
	row := t.tx.QueryRowContext(t.Context(), t.Expand(query), args...)
	t.failed = cmp.Or(t.failed, row.Err())
	t.open = append(t.open, func() error { return row.Scan() })
	return row
}

// SQL returns the transaction itself, for a library that needs one. Do not commit it or roll it back.
func (t *Tx) SQL() *sql.Tx { return t.tx }

// Expand puts the names of this generation's tables in place of those in braces.
func (t *Tx) Expand(query string) string { return t.names.Replace(query) }

// handle calls the handlers for one commit.
func (t *Tx) handle(d baton.Delivery[*Tx]) (err error) {
	defer func() {
		for _, end := range t.open {
			_ = end()
		}
		if err == nil {
			err = t.failed
		}
	}()
	defer core.Recover(&err)
	return d.Handle(t)
}
