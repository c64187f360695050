package baton_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/examples/bank"
)

// start opens an app in memory, and runs commands on it.
func start(app *baton.App, commands ...baton.Command) (context.Context, *baton.Node, func()) {
	ctx := context.Background()
	node, err := baton.Open(ctx, app, baton.Config{Store: "memory://"})
	for _, command := range commands {
		if err == nil {
			_, err = node.Execute(ctx, command, baton.Wait("settled"))
		}
	}
	if err != nil {
		log.Fatal(err)
	}
	return ctx, node, func() { _ = node.Stop(ctx) }
}

func startBank() (context.Context, *bank.Bank, *baton.Node, func()) {
	b := bank.New()
	ctx, node, stop := start(b.App, b.Open.To("alice", bank.Open{Owner: "Alice", Balance: 100}), b.Open.To("bob", bank.Open{Owner: "Bob"}))
	return ctx, b, node, stop
}

func ExampleCaller_Stream() {
	ctx, b, node, stop := startBank()
	defer stop()

	transfer := b.Transfer.To("alice", bank.Transfer{To: "bob", Amount: 25})
	plan := baton.Wait("committed > handled(transfers) > committed > handled(statement)")
	for result, err := range node.Stream(ctx, transfer, plan) {
		fmt.Println(result.Hop, result.Ref.ID, err)
	}
	// Output:
	// committed alice <nil>
	// handled(transfers) alice <nil>
	// committed bob <nil>
	// handled(statement) bob <nil>
}

func ExampleCaller_Follow() {
	ctx, b, node, stop := startBank()
	defer stop()
	transfer := b.Transfer.To("alice", bank.Transfer{To: "nobody", Amount: 25})
	_, _ = node.Execute(ctx, transfer, baton.RequestID("rent-may"), baton.Wait("committed"))

	result, err := node.Execute(ctx, transfer, baton.RequestID("rent-may"), baton.Wait("settled"))
	if errors.Is(err, baton.ErrPending) { // an earlier attempt committed it
		result, err = node.Follow(ctx, b.Accounts.Ref("alice"), "rent-may", baton.Wait("settled"))
	}
	fmt.Println(result.Command, result.Committed, err)
	// Output: credit yes aggregate.not-found: there is no account "nobody"
}

func ExampleIndex() {
	type (
		Place struct {
			Customer string
			Cents    int64
		}
		Placed  Place
		Summary Place
	)
	app := baton.NewApp("shop")
	orders := baton.NewAggregate[struct{}](app, "order")
	baton.DefineEvent(orders, "placed", func(*struct{}, Placed) {})
	place := baton.DefineCommand(orders, "place", func(d *baton.Decision, _ struct{}, c Place) error {
		d.Emit(Placed(c))
		return nil
	}, baton.Creates())

	summaries := baton.NewView[Summary](orders, "summaries",
		baton.Index("by-customer", func(s Summary) (key, sort string) { return s.Customer, baton.SortInt(s.Cents) }))
	baton.On(summaries, func(d *baton.Doc[Summary], e Placed) error {
		d.Value = Summary(e)
		return nil
	})

	ctx, node, stop := start(app, place.To("1", Place{"ann", 900}), place.To("2", Place{"bob", 50}), place.To("3", Place{"ann", 1200}))
	defer stop()
	dearest, next, err := summaries.List(ctx, node, baton.Selection{Index: "by-customer", Key: "ann", Descending: true})
	fmt.Printf("%v %q %v\n", dearest, next, err)
	// Output: [{3 1 {ann 1200}} {1 1 {ann 900}}] "" <nil>
}

func ExampleDecision_Schedule() {
	type (
		Hold    struct{ For time.Duration }
		Expire  struct{}
		Held    struct{}
		Expired struct{}
		Seat    struct{ Held bool }
	)
	app := baton.NewApp("theatre")
	seats := baton.NewAggregate[Seat](app, "seat")
	baton.DefineEvent(seats, "held", func(s *Seat, _ Held) { s.Held = true })
	baton.DefineEvent(seats, "expired", func(s *Seat, _ Expired) { s.Held = false })
	expire := baton.DefineCommand(seats, "expire", func(d *baton.Decision, _ Seat, _ Expire) error {
		d.Emit(Expired{})
		return nil
	})
	hold := baton.DefineCommand(seats, "hold", func(d *baton.Decision, _ Seat, c Hold) error {
		d.Emit(Held{})
		d.Schedule("expiry", d.Now.Add(c.For), expire.To(d.Ref.ID, Expire{}))
		return nil
	}, baton.MayCreate())

	ctx, node, stop := start(app, hold.To("A1", Hold{For: 0}), hold.To("A2", Hold{For: time.Hour}))
	defer stop()
	err := node.CatchUp(ctx)
	all, _, _ := seats.List(ctx, node, baton.Selection{})
	fmt.Println(all, err)
	// Output: [{A1 2 {false}} {A2 1 {true}}] <nil>
}

func ExampleUpcast() {
	type (
		PaidEuros struct{ Euros int }
		Paid      struct{ Cents int }
		Purse     struct{ Cents int }
	)
	app := baton.NewApp("till")
	purses := baton.NewAggregate[Purse](app, "purse", baton.Version(2))
	baton.DefineEvent(purses, "paid", func(p *Purse, e Paid) { p.Cents += e.Cents },
		baton.Formerly("payment-made"),
		baton.Revision(2),
		baton.Upcast(1, func(old PaidEuros) Paid { return Paid{Cents: 100 * old.Euros} }))
	fmt.Println(app.Check())
	// Output: <nil>
}
