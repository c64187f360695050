package sqlview_test

import (
	"database/sql"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/baton-go/baton/batontest"
	"github.com/baton-go/baton/scripts/servers"
	"github.com/baton-go/baton/sqlview"
)

// held fails unless the projection keeps trying, past the two attempts that would park a handler's fault.
func held(t *testing.T, attempts *atomic.Int32) {
	t.Helper()
	eventually(t, "the handler was tried four times", func() bool { return attempts.Load() >= 4 })
}

func TestAServerThatIsDownParksNothing(t *testing.T) {
	t.Parallel()
	server := servers.Own(t, "postgres")
	db := connect(t, "pgx "+server.URL)
	var attempts atomic.Int32
	s := newShop(db, 1, func(tx *sqlview.Tx, e sold) error {
		if e.Number == 2 && attempts.Add(1) < 4 {
			return tx.Exec(`select pg_terminate_backend(pg_backend_pid())`)
		}
		return nil
	})
	node := s.open(t, "memory://")
	s.sellAt(t, node, "a", "a")
	held(t, &attempts)
	batontest.Equal(t, s.matchesLog(t, node, db), 2)

	server.Stop()
	s.sellAt(t, node, "a")
	awaitTrouble(t, node, "connect")
	check(t, server.Restart())
	batontest.Equal(t, s.matchesLog(t, node, db), 3)
}

// G5, G6: an owner that freezes inside a transaction neither holds up its successor nor has any effect.
func TestAFrozenOwnerLosesItsTransaction(t *testing.T) {
	t.Parallel()
	db, g := connect(t, newPostgres(t)), newGate()
	frozen := newShop(db, 1, func(tx *sqlview.Tx, _ sold) error { g.pass(tx); return nil })
	successor := newShop(db, 1, nil)
	old, next := batontest.Start(t, frozen.app), batontest.Start(t, successor.app)
	thaw := sync.OnceFunc(func() { close(g.open) })
	defer thaw()
	frozen.sellAt(t, old.Node, "gate")
	<-g.reached

	successor.sellAt(t, next.Node, "gate")
	batontest.Equal(t, successor.matchesLog(t, next.Node, db), 1)
	thaw()
	batontest.Equal(t, frozen.matchesLog(t, old.Node, db), 1)
}

func TestAFullSQLiteFileParksNothing(t *testing.T) {
	t.Parallel()
	db := connect(t, newSQLite(t))
	db.SetMaxOpenConns(1) // the limit on pages is the connection's
	var attempts atomic.Int32
	s := newShop(db, 1, func(tx *sqlview.Tx, _ sold) error {
		attempts.Add(1)
		return tx.Exec(`insert into {tills} values ($1, 0)`, strings.Repeat("x", 200_000))
	})
	limit(t, db, "30")
	node := s.open(t, "memory://")
	s.sellAt(t, node, "a")
	held(t, &attempts)
	awaitTrouble(t, node, "full")
	limit(t, db, "100000")
	batontest.Equal(t, s.matchesLog(t, node, db), 1)
}

func limit(t *testing.T, db *sql.DB, pages string) {
	_, err := db.Exec(`pragma max_page_count = ` + pages)
	check(t, err)
}
