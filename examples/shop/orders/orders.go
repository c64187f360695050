// Package orders is the shop's orders service. It has the stock service hold an order's units,
// charges the customer, and then has the units sold. If any step is refused, the rest is undone.
package orders

import (
	"database/sql"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/examples/shop/provider"
)

// A Service is the orders service's definitions.
type Service struct {
	App       *baton.App
	Orders    *baton.Aggregate[Order]
	Summaries *baton.View[Summary]

	Place    *baton.CommandType[Place]
	Bill     *baton.CommandType[Bill]
	Pay      *baton.CommandType[Pay]
	Complete *baton.CommandType[Complete]
	Cancel   *baton.CommandType[Cancel]
}

// New defines the service, with its sales table in db. Being a demonstration, it lets anyone
// place an order and read every order.
func New(payments *provider.Client, db *sql.DB) *Service {
	public := baton.Expose(baton.Anyone[Order])
	s := &Service{App: baton.NewApp("orders")}
	s.Orders = baton.NewAggregate[Order](s.App, "order", public)
	s.defineEvents()

	s.Place = baton.DefineCommand(s.Orders, "place", place, public, baton.Creates())
	s.Bill = baton.DefineCommand(s.Orders, "bill", bill)
	s.Pay = baton.DefineCommand(s.Orders, "pay", pay)
	s.Complete = baton.DefineCommand(s.Orders, "complete", complete)
	s.Cancel = baton.DefineCommand(s.Orders, "cancel", cancel)

	s.defineFulfilment()
	s.definePayments(payments)
	s.defineSummaries()
	s.defineSales(db)
	return s
}
