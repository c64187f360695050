// Package sqlview projects events into your own tables, in PostgreSQL or SQLite, exactly once.
//
// Handlers run inside a transaction that also compares and sets a version for each aggregate, so
// an event that is delivered again, after a crash or by a node that has been replaced, changes
// nothing. A rebuild fills new tables beside the old, and swaps them in one transaction.
// docs/sqlview.md is the guide.
package sqlview

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/baton-go/baton"
)

// New adds a projection into db, which any database/sql driver for PostgreSQL or SQLite may have opened.
//
// Schema is the statements that create its tables and indexes. There and in handlers, a table's name
// is written in braces, as in "create table {sales} (...)", and stands for the table of the generation
// that is being filled. Readers leave the braces out: sales is a view of the one that is complete.
//
// After a change to the schema or a handler, raise [baton.Version].
// Other options: [baton.Retry], [baton.TimeLimit].
func New(app *baton.App, name string, db *sql.DB, schema string, options ...baton.Option) *baton.Subscription[*Tx] {
	p := &projection{name: app.Context() + "." + name, db: db, schema: schema, turn: make(chan struct{}, 1)}
	for _, match := range createTable.FindAllStringSubmatch(schema, -1) {
		p.tables = append(p.tables, match[1])
	}
	return baton.NewProjectionInto(app, name, p, options...)
}

var (
	createTable = regexp.MustCompile(`(?i)\bcreate\s+(?:\w+\s+)?table\s+(?:if\s+not\s+exists\s+)?([^\s(]+)`)
	// The length leaves room for a generation and an index's own name, in PostgreSQL's 63 bytes.
	tableName = regexp.MustCompile(`^\{[a-z_][a-z0-9_]{0,39}\}$`)
)

// A projection is a [baton.Target].
type projection struct {
	name   string // with its context, since services may share a database
	db     *sql.DB
	schema string
	tables []string // in braces, in the order of their creation

	// turn guards dialect, and spares SQLite a fight for its lock.
	turn    chan struct{}
	dialect *dialect

	mu       sync.Mutex
	queue    []*job
	draining bool
}

// Check returns the mistakes in the definition.
func (p *projection) Check() (err error) {
	if p.db == nil {
		err = errors.New("its database is nil")
	}
	if len(p.tables) == 0 {
		err = errors.Join(err, errors.New(`its schema creates no table; it needs a "create table {name} (...)"`))
	}
	for i, table := range p.tables {
		if !tableName.MatchString(table) {
			err = errors.Join(err, fmt.Errorf("its table %s must be named in braces, with up to 40 small letters, digits and underscores, as in {order_lines}", table))
		} else if slices.Index(p.tables, table) < i {
			err = errors.Join(err, fmt.Errorf("its schema creates %s twice", table))
		}
	}
	return err
}

// inTurn calls work when the projection has nothing else under way in the database.
func (p *projection) inTurn(ctx context.Context, work func() error) error {
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if p.dialect == nil {
		d, err := detect(ctx, p.db)
		if err != nil {
			return err
		}
		p.dialect = d
	}
	return work()
}

// transact runs work in a transaction, and commits that unless work fails. The caller has the turn.
func (p *projection) transact(ctx context.Context, work func(*sql.Tx) error) error {
	tx, err := p.db.BeginTx(ctx, &sql.TxOptions{Isolation: p.dialect.isolation})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if err := run(ctx, tx, p.dialect.begin); err != nil {
		return err
	}
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// readerName is the name of the view by which readers see a table.
func readerName(table string) string { return strings.Trim(table, "{}") }

// storedName is a table's name in one generation.
func storedName(table string, generation int) string {
	return fmt.Sprintf("%s_g%d", readerName(table), generation)
}

// versionsTable has the version that each aggregate has reached in a generation.
func (p *projection) versionsTable(generation int) string {
	return storedName(fmt.Sprintf("baton_versions_%016x", xxh3.HashString(p.name)), generation)
}

// names puts a generation's tables in place of those in braces.
func (p *projection) names(generation int) *strings.Replacer {
	var pairs []string
	for _, table := range p.tables {
		pairs = append(pairs, table, storedName(table, generation))
	}
	return strings.NewReplacer(pairs...)
}
