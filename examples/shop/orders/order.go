package orders

import "github.com/baton-go/baton"

// A Status is how far an order has come.
type Status string

// The statuses. Any but the last two may become Cancelled.
const (
	StatusPlaced    Status = "placed"
	StatusHeld      Status = "held"
	StatusPaid      Status = "paid"
	StatusCompleted Status = "completed"
	StatusCancelled Status = "cancelled"
)

// An Order is some units of one item.
type Order struct {
	Customer string `json:"customer"`
	Item     string `json:"item"`
	Quantity int64  `json:"quantity"`
	Method   string `json:"method"`

	Status Status `json:"status"`
	Total  int64  `json:"total"`            // in cents; known once the units are held
	Charge string `json:"charge,omitempty"` // the provider's id, while the money is ours
	Reason string `json:"reason,omitempty"` // why it was cancelled
}

// The commands. Customers send Place; the saga and the reactor send the rest.
type (
	// Place creates an order.
	Place struct {
		Customer string `json:"customer" validate:"required,max=200"`
		Item     string `json:"item" validate:"required,max=200"`
		Quantity int64  `json:"quantity" validate:"gt=0,lte=1000"`
		// Method is the provider's token for the customer's card.
		Method string `json:"method" validate:"required,max=200"`
	}
	// Bill says that the units are held, and what they cost.
	Bill struct {
		Total int64 `json:"total"`
	}
	// Pay records the provider's charge.
	Pay struct {
		Charge string `json:"charge"`
	}
	// Complete says that the units are sold.
	Complete struct{}
	// Cancel gives an order up.
	Cancel struct {
		Reason string `json:"reason"`
	}
)

// The events.
type (
	// Placed is an order's first event.
	Placed Place
	// Billed is a payment that is due.
	Billed struct {
		Total  int64  `json:"total"`
		Method string `json:"method"`
	}
	// Paid is a payment that was made in time.
	Paid struct {
		Item   string `json:"item"`
		Charge string `json:"charge"`
	}
	// Completed is a sale.
	Completed struct {
		Item     string `json:"item"`
		Quantity int64  `json:"quantity"`
		Total    int64  `json:"total"`
	}
	// Cancelled is an order that will not be sold. Held says that its units may still be set aside.
	Cancelled struct {
		Item   string `json:"item"`
		Reason string `json:"reason"`
		Held   bool   `json:"held"`
	}
	// RefundDue is a charge for a cancelled order.
	RefundDue struct {
		Charge string `json:"charge"`
	}
)

func (s *Service) defineEvents() {
	baton.DefineEvent(s.Orders, "placed", func(o *Order, e Placed) {
		*o = Order{Customer: e.Customer, Item: e.Item, Quantity: e.Quantity, Method: e.Method, Status: StatusPlaced}
	})
	baton.DefineEvent(s.Orders, "billed", func(o *Order, e Billed) { o.Status, o.Total = StatusHeld, e.Total })
	baton.DefineEvent(s.Orders, "paid", func(o *Order, e Paid) { o.Status, o.Charge = StatusPaid, e.Charge })
	baton.DefineEvent(s.Orders, "completed", func(o *Order, _ Completed) { o.Status = StatusCompleted })
	baton.DefineEvent(s.Orders, "cancelled", func(o *Order, e Cancelled) { o.Status, o.Reason = StatusCancelled, e.Reason })
	baton.DefineEvent(s.Orders, "refund-due", func(o *Order, _ RefundDue) { o.Charge = "" })
}

func place(d *baton.Decision, _ Order, c Place) error {
	d.Emit(Placed(c))
	return nil
}

func bill(d *baton.Decision, o Order, c Bill) error {
	if o.Status == StatusPlaced {
		d.Emit(Billed{Total: c.Total, Method: o.Method})
	}
	return nil
}

// pay never rejects, since the money has moved. If the hold expired meanwhile, it goes back.
func pay(d *baton.Decision, o Order, c Pay) error {
	if o.Status == StatusCancelled {
		d.Emit(RefundDue(c))
		return nil
	}
	d.Emit(Paid{Item: o.Item, Charge: c.Charge})
	return nil
}

func complete(d *baton.Decision, o Order, _ Complete) error {
	d.Emit(Completed{Item: o.Item, Quantity: o.Quantity, Total: o.Total})
	return nil
}

func cancel(d *baton.Decision, o Order, c Cancel) error {
	if o.Status == StatusCancelled || o.Status == StatusCompleted {
		return nil
	}
	d.Emit(Cancelled{Item: o.Item, Reason: c.Reason, Held: o.Status != StatusPlaced})
	if o.Charge != "" {
		d.Emit(RefundDue{Charge: o.Charge})
	}
	return nil
}
