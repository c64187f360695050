package orders

import (
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/batontest"
	"github.com/baton-go/baton/examples/shop/provider"
)

var placed = Placed{Customer: "ann", Item: "tea", Quantity: 2, Method: "card"}

func newService(t *testing.T) (*Service, *provider.Server) {
	payments := &provider.Server{}
	server := httptest.NewServer(payments.Handler())
	t.Cleanup(server.Close)
	db, err := OpenSales(filepath.Join(t.TempDir(), "sales.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return New(&provider.Client{URL: server.URL}, db), payments
}

func TestARefusedHoldCancelsTheOrder(t *testing.T) {
	s, _ := newService(t)
	hold := baton.Command{Context: "stock", Aggregate: "item", ID: "tea", Name: "hold", Body: []byte(`{"order":"o1","quantity":2}`)}
	batontest.Saga(t, s.App, "fulfilment").
		When(s.Orders.Ref("o1"), placed).
		Then(hold).
		WhenRejected(hold, baton.Reject("item.out-of-stock", "")).
		Then(s.Cancel.To("o1", Cancel{Reason: "item.out-of-stock"}))
}

func TestHeldStockIsBilled(t *testing.T) {
	s, _ := newService(t)
	batontest.Saga(t, s.App, "stock-news").
		When(baton.Ref{Aggregate: "stock.item", ID: "tea"}, stockHeld{Order: "o1", Total: 900}).
		Then(s.Bill.To("o1", Bill{Total: 900}))
}

func TestADeclinedPaymentCancelsTheOrder(t *testing.T) {
	s, payments := newService(t)
	batontest.Saga(t, s.App, "payments").
		When(s.Orders.Ref("o1"), Billed{Total: 900, Method: provider.Declined}).
		Then(s.Cancel.To("o1", Cancel{Reason: "payment.declined"}))
	kept, _ := payments.Totals()
	batontest.Equal(t, kept, 0)
}

func TestMoneyForACancelledOrderGoesBack(t *testing.T) {
	s, _ := newService(t)
	cancelled := Cancelled{Item: "tea", Reason: "hold.expired", Held: true}
	batontest.Aggregate(t, s.App, s.Orders).
		Given(placed, Billed{Total: 900}, Paid{Item: "tea", Charge: "c1"}).
		When(s.Cancel.To("paid-first", Cancel{Reason: "hold.expired"})).
		Then(cancelled, RefundDue{Charge: "c1"}).
		Given(placed, Billed{Total: 900}, cancelled).
		When(s.Pay.To("expired-first", Pay{Charge: "c2"})).
		Then(RefundDue{Charge: "c2"})
}
