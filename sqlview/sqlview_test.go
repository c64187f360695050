package sqlview_test

import (
	"database/sql"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/batontest"
	"github.com/baton-go/baton/sqlview"
)

func TestAWaitEndsOnceTheRowsCanBeRead(t *testing.T) {
	onBoth(t, func(t *testing.T, source string) {
		db := connect(t, source)
		s := newShop(db, 1, nil)
		node := s.open(t, "memory://")
		for i, id := range []string{"a", `it's "é" \ {tills} $1`} {
			for _, tenant := range []string{"", "north"} {
				_, err := node.As(baton.Principal{Tenant: tenant}).Execute(t.Context(), s.sell.To(id, sell{}), baton.Wait("handled(sales)"))
				check(t, err)
				batontest.Equal(t, number(t, db, `select sales from tills where id = $1`, tenant+id), 1)
			}
			batontest.Equal(t, number(t, db, `select sales from total`), 2*(i+1))
		}
	})
}

// A gate holds the projection's transaction at the till "gate", so that other tills queue behind it.
type gate struct {
	reached, open chan struct{}
	once          sync.Once
}

func newGate() *gate { return &gate{reached: make(chan struct{}), open: make(chan struct{})} }

func (g *gate) pass(tx *sqlview.Tx) {
	if tx.Ref.ID == "gate" {
		g.once.Do(func() { close(g.reached) })
		<-g.open
	}
}

func (g *gate) queue(t *testing.T, s *shop, node *baton.Node, tills ...string) {
	defer close(g.open)
	s.sellAt(t, node, "gate")
	<-g.reached
	s.sellAt(t, node, tills...)
}

func TestAggregatesShareATransaction(t *testing.T) {
	onBoth(t, func(t *testing.T, source string) {
		db, g, transactions := connect(t, source), newGate(), map[*sql.Tx]bool{}
		s := newShop(db, 1, func(tx *sqlview.Tx, _ sold) error {
			g.pass(tx)
			transactions[tx.SQL()] = true
			return nil
		})
		node := s.open(t, "memory://")
		g.queue(t, s, node, manyTills(100)...)
		batontest.Equal(t, s.matchesLog(t, node, db), 101)
		if len(transactions) > 20 {
			t.Errorf("100 queued aggregates took %d transactions", len(transactions))
		}
	})
}

// F13: a handler that fails parks its own aggregate, leaves no trace, and is applied by a retry.
func TestOneAggregatesFailureSparesTheOthers(t *testing.T) {
	faults := map[string]func(*sqlview.Tx) error{
		"error":     func(*sqlview.Tx) error { return errors.New("no") },
		"panic":     func(*sqlview.Tx) error { panic("no") },
		"statement": func(tx *sqlview.Tx) error { return tx.Exec(`insert into {total} values (null, null)`) },
		"ignored":   func(tx *sqlview.Tx) error { _ = tx.Exec(`not sql`); return nil },
		"deferred":  func(tx *sqlview.Tx) error { return tx.Exec(`insert into {notes} values ('nobody')`) },
		"no braces": func(tx *sqlview.Tx) error { return tx.Exec(`update total set sales = 0`) },
		"open rows": func(tx *sqlview.Tx) error {
			tx.QueryRow(`select * from {tills}`)
			return errors.New("no")
		},
	}
	onBoth(t, func(t *testing.T, source string) {
		var (
			fault atomic.Pointer[string]
			g     atomic.Pointer[gate]
		)
		db := connect(t, source)
		s := newShop(db, 1, func(tx *sqlview.Tx, _ sold) error {
			if g.Load().pass(tx); tx.Ref.ID == *fault.Load() {
				return faults[tx.Ref.ID](tx)
			}
			return nil
		})
		node, total := s.open(t, "memory://"), 0
		for name := range faults {
			fault.Store(&name)
			g.Store(newGate())
			g.Load().queue(t, s, node, "a", "b", name, "c", name, "d", "e")
			catchUp(t, node)
			parked, err := node.Parked(t.Context())
			if check(t, err); len(parked) != 1 || parked[0].Ref.ID != name {
				t.Fatalf("%s: parked are %+v", name, parked)
			}
			batontest.Equal(t, number(t, db, `select sales from total`), total+6)

			fault.Store(new(""))
			check(t, node.Retry(t.Context(), "sales", parked[0].Ref))
			total = s.matchesLog(t, node, db)
		}
	})
}

func TestAHandlerPastItsTimeLimitIsParked(t *testing.T) {
	onBoth(t, func(t *testing.T, source string) {
		db := connect(t, source)
		s := newShop(db, 1, func(tx *sqlview.Tx, _ sold) error {
			if tx.Ref.ID == "slow" {
				<-tx.Context().Done()
			}
			return tx.Exec(`select 1`)
		}, baton.TimeLimit(500*time.Millisecond))
		node := s.open(t, "memory://")
		s.sellAt(t, node, "a", "slow", "b")
		catchUp(t, node)
		batontest.Equal(t, status(t, node).Parked, 1)
		batontest.Equal(t, number(t, db, `select count(*) from tills where id <> 'slow'`), 2)
		batontest.Equal(t, number(t, db, `select sales from total`), 2)
	})
}

// G6: two nodes that both believe that they own every aggregate have each effect once between them.
func TestAnOldOwnerThatIsStillRunningChangesNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, source string) {
		db, tills := connect(t, source), manyTills(10)
		var owners sync.WaitGroup
		for range 2 {
			// With the same commands and a clock that stands still, the two logs are the same.
			s := newShop(connect(t, source), 1, nil)
			service := batontest.Start(t, s.app)
			owners.Go(func() {
				for range 10 {
					s.sellAt(t, service.Node, tills...)
				}
				s.matchesLog(t, service.Node, db)
			})
		}
		owners.Wait()
		batontest.Equal(t, number(t, db, `select sales from total`), 100)
	})
}

func awaitTrouble(t *testing.T, node *baton.Node, phrase string) {
	t.Helper()
	eventually(t, "the projection reported "+phrase, func() bool { return strings.Contains(status(t, node).Trouble, phrase) })
}

func TestADatabaseThatIsAheadOfTheLogIsNoticed(t *testing.T) {
	onBoth(t, func(t *testing.T, source string) {
		db := connect(t, source)
		s := newShop(db, 1, nil)
		first := s.open(t, "memory://")
		s.sellAt(t, first, "a", "a", "b")
		catchUp(t, first)
		check(t, first.Stop(t.Context()))

		second := s.open(t, "memory://")
		s.sellAt(t, second, "a")
		awaitTrouble(t, second, "from another log")
		check(t, second.Rebuild(t.Context(), "sales"))
		batontest.Equal(t, s.matchesLog(t, second, db), 1)
		check(t, second.Stop(t.Context()))

		third := s.open(t, "memory://")
		awaitTrouble(t, third, "serves a later generation")
		check(t, third.Rebuild(t.Context(), "sales"))
		awaitTrouble(t, third, "rebuild the projection again")
		check(t, third.Rebuild(t.Context(), "sales"))
		batontest.Equal(t, s.matchesLog(t, third, db), 0)
	})
}

func TestADatabaseThatHasLostItsTablesIsNoticed(t *testing.T) {
	onBoth(t, func(t *testing.T, source string) {
		store, db := t.TempDir(), connect(t, source)
		s := newShop(connect(t, newSQLite(t)), 1, nil)
		node := s.open(t, store)
		s.sellAt(t, node, "a", "b")
		catchUp(t, node)
		check(t, node.Stop(t.Context()))

		s = newShop(db, 1, nil)
		node = s.open(t, store)
		awaitTrouble(t, node, "has already had events")
		check(t, node.Rebuild(t.Context(), "sales"))
		batontest.Equal(t, s.matchesLog(t, node, db), 2)
	})
}

func TestTheTablesCanBeReadBeforeAnyEvent(t *testing.T) {
	onBoth(t, func(t *testing.T, source string) {
		db := connect(t, source)
		batontest.Start(t, newShop(db, 1, nil).app)
		batontest.Equal(t, number(t, db, `select count(*) from tills`), 0)
	})
}

func TestAMistakeInTheSchemaFailsOpen(t *testing.T) {
	for schema, phrase := range map[string]string{
		``:                              "creates no table",
		`CREATE TABLE sales (id text)`:  "sales must be named in braces",
		`create table {Sales}(id text)`: "{Sales} must be named in braces",
		`create table {a} (); create table if not exists {a} ()`: "creates {a} twice",
	} {
		app := baton.NewApp("shop")
		sqlview.New(app, "sales", new(sql.DB), schema)
		if _, err := baton.Open(t.Context(), app, baton.Config{Store: "memory://"}); err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("%q: got %v, want %q", schema, err, phrase)
		}
	}
}

func TestChangedTablesNeedANewVersion(t *testing.T) {
	onBoth(t, func(t *testing.T, source string) {
		db := connect(t, source)
		s := newShop(db, 1, nil)
		first := s.open(t, "memory://")
		s.sellAt(t, first, "a")
		catchUp(t, first)

		for name, phrase := range map[string]string{"sales": "raise its baton.Version", "other": "belongs to the projection shop.sales"} {
			other := defineTills()
			baton.On(sqlview.New(other.app, name, db, `create table {tills} (id text)`), func(*sqlview.Tx, sold) error { return nil })
			awaitTrouble(t, other.open(t, "memory://"), phrase)
		}
	})
}
