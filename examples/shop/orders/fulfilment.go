package orders

import "github.com/baton-go/baton"

// What this service knows of the stock service. The two share no code: these types are the JSON
// that they have agreed on.
type (
	units struct {
		Order    string `json:"order"`
		Quantity int64  `json:"quantity,omitzero"`
	}
	stockHeld struct {
		Order string `json:"order"`
		Total int64  `json:"total"`
	}
	stockSold struct {
		Order string `json:"order"`
	}
	holdExpired stockSold
)

func (s *Service) defineFulfilment() {
	stock := baton.NewRemote(s.App, "stock")
	hold := baton.RemoteCommand[units](stock, "item", "hold")
	sell := baton.RemoteCommand[units](stock, "item", "sell")
	release := baton.RemoteCommand[units](stock, "item", "release")

	fulfilment := baton.NewSaga(s.App, "fulfilment", baton.OnRejected(func(step *baton.Step, r baton.Rejection) error {
		step.Send(s.Cancel.To(step.Ref.ID, Cancel{Reason: r.Error.Code}))
		return nil
	}))
	baton.On(fulfilment, func(step *baton.Step, e Placed) error {
		step.Send(hold.To(e.Item, units{Order: step.Ref.ID, Quantity: e.Quantity}))
		return nil
	})
	baton.On(fulfilment, func(step *baton.Step, e Paid) error {
		step.Send(sell.To(e.Item, units{Order: step.Ref.ID}))
		return nil
	})
	baton.On(fulfilment, func(step *baton.Step, e Cancelled) error {
		if e.Held {
			step.Send(release.To(e.Item, units{Order: step.Ref.ID}))
		}
		return nil
	})

	baton.RemoteEvent[stockHeld](stock, "item", "held")
	baton.RemoteEvent[stockSold](stock, "item", "sold")
	baton.RemoteEvent[holdExpired](stock, "item", "hold-expired")

	news := baton.NewSaga(s.App, "stock-news", baton.ParkOnRejection())
	baton.On(news, func(step *baton.Step, e stockHeld) error {
		step.Send(s.Bill.To(e.Order, Bill{Total: e.Total}))
		return nil
	})
	baton.On(news, func(step *baton.Step, e stockSold) error {
		step.Send(s.Complete.To(e.Order, Complete{}))
		return nil
	})
	baton.On(news, func(step *baton.Step, e holdExpired) error {
		step.Send(s.Cancel.To(e.Order, Cancel{Reason: "hold.expired"}))
		return nil
	})
}
