package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/client"
	"github.com/baton-go/baton/examples/shop/orders"
	"github.com/baton-go/baton/examples/shop/provider"
	"github.com/baton-go/baton/examples/shop/stock"
)

// A tour calls the two services as any other program would.
type tour struct {
	orders, stock *service
	payments      *provider.Server
	salesFile     string
}

func (t *tour) run(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	// A client needs only the definitions' names and types.
	o, s := orders.New(nil, nil), stock.New()
	toOrders, err := client.Dial(ctx, client.Config{Addresses: []string{t.orders.Socket}})
	if err != nil {
		return err
	}
	defer toOrders.Close()
	toStock, err := client.Dial(ctx, client.Config{Addresses: []string{t.stock.Socket}})
	if err != nil {
		return err
	}
	defer toStock.Close()

	if _, err := toStock.Execute(ctx, s.Restock.To("tea", stock.Restock{Quantity: 10, Price: 450})); err != nil {
		return err
	}
	fmt.Print("The stock service has 10 tea, at 450 cents each. Ann orders some.\n\n")
	for _, wish := range []orders.Place{{Quantity: 2, Method: "card"}, {Quantity: 99, Method: "card"}, {Quantity: 1, Method: provider.Declined}, {Quantity: 3, Method: provider.Slow}} {
		wish.Customer, wish.Item = "ann", "tea"
		if err := placeAndShow(ctx, o, toOrders, wish); err != nil {
			return err
		}
	}
	if err := until(ctx, func() (bool, error) { _, refunded := t.payments.Totals(); return refunded > 0, nil }); err != nil {
		return err
	}

	tea, err := s.Items.Get(ctx, toStock, "tea")
	if err != nil {
		return err
	}
	kept, refunded := t.payments.Totals()
	fmt.Printf("\nStock:     %d available, %d sold\nProvider:  %d cents kept, %d refunded\n", tea.Value.Available, tea.Value.Sold, kept, refunded)
	if err := t.showSales(ctx); err != nil {
		return err
	}
	fmt.Printf(`
Consoles:  %s (orders), %s (stock)

  curl %[3]s/orders/order/place --json '{"customer":"ann","item":"tea","quantity":1,"method":"card"}'
  curl '%[3]s/orders/views/summary?index=customer&key=ann'
  curl %[4]s/stock/item/tea

Ctrl-C stops the shop.
`, t.orders.Admin, t.stock.Admin, t.orders.API, t.stock.API)
	return nil
}

// A wait ends at the edge of its service, and an order goes back and forth, so this looks until it has ended.
func placeAndShow(ctx context.Context, o *orders.Service, to baton.Service, wish orders.Place) error {
	placed, err := to.Execute(ctx, o.Place.To("", wish))
	if err != nil {
		return err
	}
	var order baton.Item[orders.Order]
	err = until(ctx, func() (_ bool, err error) {
		order, err = o.Orders.Get(ctx, to, placed.Ref.ID)
		return order.Value.Status == orders.StatusCompleted || order.Value.Status == orders.StatusCancelled, err
	})
	if err != nil {
		return err
	}
	events, err := o.Orders.Events(ctx, to, placed.Ref.ID, 1)
	var story []string
	for _, e := range events {
		story = append(story, e.Name)
	}
	fmt.Println(strings.TrimSuffix(fmt.Sprintf("  %2d, paying by %-9s %s: %s", wish.Quantity, wish.Method, strings.Join(story, " > "), order.Value.Reason), ": "))
	return err
}

func (t *tour) showSales(ctx context.Context) error {
	db, err := orders.OpenSales(t.salesFile)
	if err != nil {
		return err
	}
	defer db.Close()
	var units, cents int64
	if err := db.QueryRowContext(ctx, "select units, cents from sales where item = 'tea'").Scan(&units, &cents); err != nil {
		return err
	}
	fmt.Printf("Sales:     %d tea, for %d cents\n", units, cents)
	return nil
}

func until(ctx context.Context, done func() (bool, error)) error {
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-time.After(20 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
