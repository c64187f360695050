package sqlview

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// format is the version of the catalog's rows and of the tables of versions.
const format = 1

// A listing is one generation's row in the catalog.
type listing struct {
	projection string
	generation int
	format     int
	tables     []string
	served     bool
}

// Prepare creates a generation's tables, unless some node has. Resumed says that it has had events.
func (p *projection) Prepare(ctx context.Context, generation int, resumed bool) error {
	return p.withCatalog(ctx, func(tx *sql.Tx, own []listing) error {
		i := slices.IndexFunc(own, func(l listing) bool { return l.generation == generation })
		switch {
		case i >= 0 && !slices.Equal(slices.Sorted(slices.Values(own[i].tables)), slices.Sorted(slices.Values(p.tables))):
			return fmt.Errorf("its tables have changed from %s; raise its baton.Version, so that it is rebuilt", strings.Join(own[i].tables, ", "))
		case i >= 0 && own[i].served && generation > 1 && !resumed:
			return p.checkUnused(ctx, tx, generation)
		case i >= 0:
			return nil
		case servedFrom(own, generation):
			return fmt.Errorf("the database serves a later generation than the store's, %d; rebuild the projection until it has passed that", generation)
		case resumed:
			return fmt.Errorf("the database lacks generation %d, which has already had events; if it is the right database, rebuild the projection", generation)
		}
		err := run(ctx, tx, p.names(generation).Replace(p.schema),
			`create table `+p.versionsTable(generation)+` (stream text primary key, version bigint not null, latest bigint not null)`)
		if err != nil {
			return fmt.Errorf("creating its tables: %w", err)
		}
		_, err = tx.ExecContext(ctx, `insert into baton_sqlviews values ($1, $2, $3, $4, 0)`, p.name, generation, format, strings.Join(p.tables, " "))
		if err != nil || generation > 1 {
			return err
		}
		return p.serve(ctx, tx, generation)
	})
}

// checkUnused catches a store that has been restored, and whose rebuild has come to a number that the
// database has already finished with.
func (p *projection) checkUnused(ctx context.Context, tx *sql.Tx, generation int) error {
	var used bool
	err := tx.QueryRowContext(ctx, `select exists (select 1 from `+p.versionsTable(generation)+`)`).Scan(&used)
	if err == nil && used {
		return fmt.Errorf("the database's generation %d was built from another log; rebuild the projection again", generation)
	}
	return err
}

// Activate points the readers' views at a generation, and drops those before it.
func (p *projection) Activate(ctx context.Context, generation int) error {
	return p.withCatalog(ctx, func(tx *sql.Tx, own []listing) error {
		if servedFrom(own, generation) {
			return nil
		}
		// This waits for any transaction of an earlier generation, and refuses the next.
		if _, err := tx.ExecContext(ctx, `delete from baton_sqlviews where projection = $1 and generation < $2`, p.name, generation); err != nil {
			return err
		}
		statements := []string{p.dialect.beforeSwap}
		for _, old := range own {
			if old.generation < generation {
				statements = append(statements, p.drops(old)...)
			}
		}
		if err := run(ctx, tx, statements...); err != nil {
			return err
		}
		return p.serve(ctx, tx, generation)
	})
}

func servedFrom(own []listing, generation int) bool {
	return slices.ContainsFunc(own, func(l listing) bool { return l.served && l.generation >= generation })
}

func (p *projection) drops(old listing) (statements []string) {
	for _, table := range old.tables {
		if old.served {
			statements = append(statements, `drop view if exists "`+readerName(table)+`"`)
		}
	}
	for _, table := range slices.Backward(old.tables) {
		statements = append(statements, `drop table if exists `+storedName(table, old.generation))
	}
	return append(statements, `drop table if exists `+p.versionsTable(old.generation))
}

func (p *projection) serve(ctx context.Context, tx *sql.Tx, generation int) error {
	for _, table := range p.tables {
		view := fmt.Sprintf(`create view "%s" as select t.* from %s t%s`, readerName(table), storedName(table, generation), p.dialect.readOnly)
		if err := run(ctx, tx, view); err != nil {
			return fmt.Errorf("creating the view %s: %w", readerName(table), err)
		}
	}
	return updateListing(ctx, tx, "1", p.name, generation)
}

// updateListing sets whether a generation is served, and locks its row until the transaction ends.
func updateListing(ctx context.Context, tx *sql.Tx, served, projection string, generation int) error {
	result, err := tx.ExecContext(ctx, `update baton_sqlviews set served = `+served+` where projection = $1 and generation = $2`, projection, generation)
	if err != nil {
		return err
	}
	rows, err := result.RowsAffected()
	if err == nil && rows == 0 {
		return fmt.Errorf("the database lacks generation %d; unless a later one has replaced it, rebuild the projection", generation)
	}
	return err
}

// withCatalog gives change the projection's generations, which nobody else can add or drop meanwhile.
func (p *projection) withCatalog(ctx context.Context, change func(*sql.Tx, []listing) error) error {
	return p.inTurn(ctx, func() error {
		if _, err := p.db.ExecContext(ctx, p.dialect.createCatalog); err != nil {
			return err
		}
		return p.transact(ctx, func(tx *sql.Tx) error {
			own, err := p.generations(ctx, tx)
			if err != nil {
				return err
			}
			return change(tx, own)
		})
	})
}

func (p *projection) generations(ctx context.Context, tx *sql.Tx) (own []listing, err error) {
	if err := run(ctx, tx, p.dialect.lockCatalog); err != nil {
		return nil, err
	}
	all, err := readCatalog(ctx, tx)
	for _, l := range all {
		shared := slices.IndexFunc(l.tables, func(table string) bool { return slices.Contains(p.tables, table) })
		switch {
		case l.projection == p.name && l.format > format:
			return nil, errors.New("a newer version of baton wrote its tables")
		case l.projection == p.name:
			own = append(own, l)
		case shared >= 0:
			return nil, fmt.Errorf("the table %s belongs to the projection %s; give this one's another name", l.tables[shared], l.projection)
		}
	}
	return own, err
}

func readCatalog(ctx context.Context, tx *sql.Tx) (all []listing, err error) {
	rows, err := tx.QueryContext(ctx, `select projection, generation, format, tables, served from baton_sqlviews`)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var l listing
		var tables string
		if err := rows.Scan(&l.projection, &l.generation, &l.format, &tables, &l.served); err != nil {
			return nil, err
		}
		l.tables = strings.Fields(tables)
		all = append(all, l)
	}
	return all, rows.Err()
}

func run(ctx context.Context, tx *sql.Tx, statements ...string) error {
	for _, statement := range statements {
		if statement == "" {
			continue
		}
		if _, err := tx.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}
