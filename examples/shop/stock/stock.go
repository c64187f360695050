// Package stock is the shop's stock service. It holds items for an order, until they are sold or
// released, or the hold expires.
package stock

import (
	"time"

	"github.com/baton-go/baton"
)

// An Item is one product's stock. Each unit is available, held or sold.
type Item struct {
	Price     int64            `json:"price"` // of one, in cents
	Available int64            `json:"available"`
	Holds     map[string]int64 `json:"holds"` // by order
	Sold      int64            `json:"sold"`
}

// The commands.
type (
	// Restock adds units, and sets their price.
	Restock struct {
		Quantity int64 `json:"quantity" validate:"gt=0,lte=1000000"`
		Price    int64 `json:"price" validate:"gt=0,lte=100000000"`
	}
	// Hold sets units aside for an order.
	Hold struct {
		Order    string `json:"order" validate:"required"`
		Quantity int64  `json:"quantity" validate:"gt=0"`
	}
	// Sell turns an order's hold into a sale.
	Sell struct {
		Order string `json:"order"`
	}
	// Release ends an order's hold, if it has one.
	Release struct {
		Order string `json:"order"`
	}
	// Expire is a hold's timer.
	Expire struct {
		Order string `json:"order"`
	}
)

// The events.
type (
	// Restocked is units added.
	Restocked Restock
	// Held is units set aside, and what they cost.
	Held struct {
		Order    string `json:"order"`
		Quantity int64  `json:"quantity"`
		Total    int64  `json:"total"`
	}
	// Sold is a hold that was paid for.
	Sold Sell
	// Released is a hold that its order gave up.
	Released Release
	// Expired is a hold that ran out.
	Expired Expire
)

// The rejections, for [errors.Is].
var (
	ErrOutOfStock = baton.Reject("item.out-of-stock", "too few are available")
	ErrNoHold     = baton.Reject("item.no-hold", "nothing is held for the order")
)

// A Service is the stock service's definitions.
type Service struct {
	App   *baton.App
	Items *baton.Aggregate[Item]

	Restock *baton.CommandType[Restock]
	Hold    *baton.CommandType[Hold]
	Sell    *baton.CommandType[Sell]
	Release *baton.CommandType[Release]
	expire  *baton.CommandType[Expire]

	// HoldFor is how long a hold lasts. Set it before the service runs.
	HoldFor time.Duration
}

// New defines the service. Being a demonstration, it lets anyone restock and read.
func New() *Service {
	public, toOrders := baton.Expose(baton.Anyone[Item]), baton.ExposeTo("orders")
	s := &Service{App: baton.NewApp("stock"), HoldFor: 15 * time.Minute}
	s.Items = baton.NewAggregate[Item](s.App, "item", public)

	baton.DefineEvent(s.Items, "restocked", func(i *Item, e Restocked) { i.Available, i.Price = i.Available+e.Quantity, e.Price })
	baton.DefineEvent(s.Items, "held", func(i *Item, e Held) { i.setAside(e.Order, e.Quantity) })
	baton.DefineEvent(s.Items, "sold", func(i *Item, e Sold) { i.Sold += i.endHold(e.Order) })
	baton.DefineEvent(s.Items, "released", func(i *Item, e Released) { i.Available += i.endHold(e.Order) })
	baton.DefineEvent(s.Items, "expired", func(i *Item, e Expired) { i.Available += i.endHold(e.Order) })

	s.Restock = baton.DefineCommand(s.Items, "restock", restock, public, baton.MayCreate())
	s.Hold = baton.DefineCommand(s.Items, "hold", s.hold, toOrders)
	s.Sell = baton.DefineCommand(s.Items, "sell", sell, toOrders)
	s.Release = baton.DefineCommand(s.Items, "release", release, toOrders)
	s.expire = baton.DefineCommand(s.Items, "expire", expire)

	s.definePublished()
	return s
}

func (i *Item) setAside(order string, quantity int64) {
	if i.Holds == nil {
		i.Holds = map[string]int64{}
	}
	i.Available -= quantity
	i.Holds[order] += quantity
}

func (i *Item) endHold(order string) (quantity int64) {
	defer delete(i.Holds, order)
	return i.Holds[order]
}

func restock(d *baton.Decision, _ Item, c Restock) error {
	d.Emit(Restocked(c))
	return nil
}

func (s *Service) hold(d *baton.Decision, i Item, c Hold) error {
	if c.Quantity > i.Available {
		return ErrOutOfStock
	}
	d.Emit(Held{Order: c.Order, Quantity: c.Quantity, Total: c.Quantity * i.Price})
	d.Schedule(c.Order, d.Now.Add(s.HoldFor), s.expire.To(d.Ref.ID, Expire{Order: c.Order}))
	return nil
}

func sell(d *baton.Decision, i Item, c Sell) error {
	if i.Holds[c.Order] == 0 {
		return ErrNoHold
	}
	d.Emit(Sold(c))
	d.Cancel(c.Order)
	return nil
}

func release(d *baton.Decision, i Item, c Release) error {
	if i.Holds[c.Order] > 0 {
		d.Emit(Released(c))
		d.Cancel(c.Order)
	}
	return nil
}

// expire need not check for the hold: a timer that was cancelled never fires.
func expire(d *baton.Decision, _ Item, c Expire) error {
	d.Emit(Expired(c))
	return nil
}
