package stock_test

import (
	"testing"

	"github.com/baton-go/baton/batontest"
	"github.com/baton-go/baton/examples/shop/stock"
)

func TestAHoldTakesOnlyWhatIsAvailable(t *testing.T) {
	s := stock.New()
	batontest.Aggregate(t, s.App, s.Items).
		Given(stock.Restocked{Quantity: 3, Price: 450}).
		When(s.Hold.To("tea", stock.Hold{Order: "first", Quantity: 2})).
		Then(stock.Held{Order: "first", Quantity: 2, Total: 900}).
		When(s.Hold.To("tea", stock.Hold{Order: "second", Quantity: 2})).
		ThenRejected(stock.ErrOutOfStock).
		When(s.Sell.To("tea", stock.Sell{Order: "first"})).
		ThenState(stock.Item{Price: 450, Available: 1, Sold: 2}).
		ThenNothingScheduled()
}

func TestAHoldExpires(t *testing.T) {
	s := stock.New()
	service := batontest.Start(t, s.App)
	service.Send(s.Restock.To("tea", stock.Restock{Quantity: 3, Price: 450}))
	service.Send(s.Hold.To("tea", stock.Hold{Order: "first", Quantity: 2}))

	service.Advance(s.HoldFor - 1)
	batontest.Equal(t, batontest.State(service, s.Items, "tea").Available, 1)
	service.Advance(1)
	batontest.Equal(t, batontest.State(service, s.Items, "tea"), stock.Item{Price: 450, Available: 3})
}
