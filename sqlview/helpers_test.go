package sqlview_test

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/batontest"
	"github.com/baton-go/baton/internal/pgtest"
	"github.com/baton-go/baton/sqlview"
)

// onBoth runs a test with a new database of each kind. A source is a driver's name, a space, and its DSN.
func onBoth(t *testing.T, test func(t *testing.T, source string)) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) { t.Parallel(); test(t, newSQLite(t)) })
	t.Run("postgres", func(t *testing.T) { t.Parallel(); test(t, newPostgres(t)) })
}

func newSQLite(t testing.TB) (source string) {
	return "sqlite file:" + filepath.Join(t.TempDir(), "read.db") + "?_pragma=busy_timeout(60000)&_pragma=journal_mode(wal)&_pragma=foreign_keys(1)"
}

func newPostgres(t testing.TB) (source string) {
	location := pgtest.URL(t)
	conn, schema := pgtest.Connect(t, location)
	_, err := conn.Exec(t.Context(), "create schema "+schema)
	check(t, err)
	u, err := url.Parse(location)
	check(t, err)
	query := u.Query()
	query.Del("schema")
	query.Set("search_path", schema)
	u.RawQuery = query.Encode()
	return "pgx " + u.String()
}

func connect(t testing.TB, source string) *sql.DB {
	driver, dsn, _ := strings.Cut(source, " ")
	db, err := sql.Open(driver, dsn)
	check(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func number(t testing.TB, db *sql.DB, query string, args ...any) (n int) {
	t.Helper()
	check(t, db.QueryRow(query, args...).Scan(&n))
	return n
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never came about that %s", what)
		}
	}
}

type (
	till struct {
		Sales int `json:"sales"`
	}
	sell struct{}
	sold struct {
		Number int `json:"number"`
	}
)

const schema = `
	create table {total} (sales integer not null, build integer not null);
	insert into {total} values (0, 0);
	create table {tills} (id text primary key, sales integer not null);
	create index {tills}_by_sales on {tills} (sales);
	create table {notes} (till text references {tills} (id) deferrable initially deferred)`

// A shop counts each till's sales, and all of them. Its handler is not idempotent, and fails on an
// event that is repeated or out of order.
type shop struct {
	app   *baton.App
	tills *baton.Aggregate[till]
	sell  *baton.CommandType[sell]
}

func defineTills() *shop {
	s := &shop{app: baton.NewApp("shop")}
	s.tills = baton.NewAggregate[till](s.app, "till")
	baton.DefineEvent(s.tills, "sold", func(t *till, e sold) { t.Sales = e.Number })
	s.sell = baton.DefineCommand(s.tills, "sell", func(d *baton.Decision, t till, _ sell) error {
		d.Emit(sold{t.Sales + 1})
		return nil
	}, baton.MayCreate())
	return s
}

// newShop has after called at the end of the handler, unless it is nil.
func newShop(db *sql.DB, version int, after func(*sqlview.Tx, sold) error, options ...baton.Option) *shop {
	s := defineTills()
	options = append(options, baton.Version(version), baton.Retry(2, time.Millisecond, time.Millisecond))
	baton.On(sqlview.New(s.app, "sales", db, schema, options...), func(tx *sqlview.Tx, e sold) error {
		var sales, total int
		err := tx.QueryRow(`insert into {tills} values ($1, 1) on conflict (id) do update set sales = {tills}.sales + 1 returning sales`,
			tx.Ref.Tenant+tx.Ref.ID).Scan(&sales)
		if err == nil && sales != e.Number {
			return baton.Permanent(fmt.Errorf("sale %d was handled as number %d", e.Number, sales))
		}
		if err == nil {
			err = tx.QueryRow(`select sales from {total}`).Scan(&total)
		}
		if err == nil {
			err = tx.Exec(`update {total} set sales = $1, build = $2`, total+1, version)
		}
		if err == nil && after != nil {
			err = after(tx, e)
		}
		return err
	})
	return s
}

func (s *shop) open(t testing.TB, store string) *baton.Node {
	t.Helper()
	node, err := baton.Open(context.Background(), s.app, baton.Config{
		Store: store, Partitions: 4, DefaultTimeout: time.Minute, Logger: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelError})),
	})
	check(t, err)
	t.Cleanup(func() { check(t, node.Stop(context.Background())) })
	return node
}

// sellAt commits one sale at each till.
func (s *shop) sellAt(t testing.TB, node *baton.Node, tills ...string) {
	t.Helper()
	for _, id := range tills {
		_, err := node.Execute(t.Context(), s.sell.To(id, sell{}), baton.Wait("committed"))
		check(t, err)
	}
}

func manyTills(count int) (ids []string) {
	for i := range count {
		ids = append(ids, fmt.Sprint("till-", i))
	}
	return ids
}

func catchUp(t testing.TB, node *baton.Node) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	check(t, node.CatchUp(ctx))
}

func status(t testing.TB, node *baton.Node) baton.SubscriptionStatus {
	t.Helper()
	s, err := node.Status(t.Context())
	check(t, err)
	return s.Subscriptions[0]
}

// matchesLog checks that the tables are what a replay of the whole log would give, and returns their total.
func (s *shop) matchesLog(t testing.TB, node *baton.Node, db *sql.DB) (total int) {
	t.Helper()
	catchUp(t, node)
	parked, err := node.Parked(t.Context())
	if check(t, err); len(parked) > 0 {
		t.Fatalf("work is parked: %+v", parked)
	}
	tills, _, err := s.tills.List(t.Context(), node, baton.Selection{Limit: baton.MaxPage})
	check(t, err)
	for _, till := range tills {
		batontest.Equal(t, number(t, db, `select sales from tills where id = $1`, till.ID), till.Value.Sales)
		total += till.Value.Sales
	}
	batontest.Equal(t, number(t, db, `select sales from total`), total)
	return total
}
