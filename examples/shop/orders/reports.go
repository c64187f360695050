package orders

import (
	"database/sql"
	"time"

	_ "modernc.org/sqlite"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/sqlview"
)

// A Summary is an order as its customer's list shows it.
type Summary struct {
	Customer string    `json:"customer"`
	Placed   time.Time `json:"placed"`
	Item     string    `json:"item"`
	Status   Status    `json:"status"`
}

// defineSummaries gives "my orders": the view's index "customer", in the order of placing.
func (s *Service) defineSummaries() {
	s.Summaries = baton.NewView[Summary](s.Orders, "summary", baton.Expose(baton.Anyone[Summary]),
		baton.Index("customer", func(o Summary) (key, sort string) { return o.Customer, baton.SortTime(o.Placed) }))

	baton.On(s.Summaries, func(d *baton.Doc[Summary], e Placed) error {
		d.Value = Summary{Customer: e.Customer, Placed: d.Time, Item: e.Item, Status: StatusPlaced}
		return nil
	})
	baton.On(s.Summaries, becomes[Billed](StatusHeld))
	baton.On(s.Summaries, becomes[Paid](StatusPaid))
	baton.On(s.Summaries, becomes[Completed](StatusCompleted))
	baton.On(s.Summaries, becomes[Cancelled](StatusCancelled))
}

func becomes[E any](status Status) func(*baton.Doc[Summary], E) error {
	return func(d *baton.Doc[Summary], _ E) error {
		d.Value.Status = status
		return nil
	}
}

// OpenSales opens the SQLite file that has the sales table.
func OpenSales(path string) (*sql.DB, error) {
	return sql.Open("sqlite", path+"?_pragma=journal_mode(wal)&_pragma=busy_timeout(5000)")
}

// defineSales keeps each item's totals, which no single order could.
func (s *Service) defineSales(db *sql.DB) {
	sales := sqlview.New(s.App, "sales", db, `create table {sales} (item text primary key, units bigint not null, cents bigint not null)`)
	baton.On(sales, func(tx *sqlview.Tx, e Completed) error {
		return tx.Exec(`insert into {sales} values ($1, $2, $3)
			on conflict (item) do update set units = {sales}.units + $2, cents = {sales}.cents + $3`, e.Item, e.Quantity, e.Total)
	})
}
