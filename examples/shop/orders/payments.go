package orders

import (
	"errors"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/examples/shop/provider"
)

// A reactor may be called again for the same event, so the provider gets the step's key. While the
// provider is down, orders wait for it and none is parked.
func (s *Service) definePayments(payments *provider.Client) {
	reactor := baton.NewReactor(s.App, "payments")
	baton.On(reactor, func(step *baton.Step, e Billed) error {
		charge, err := payments.Charge(step.Context(), step.Key(), provider.Charge{Method: e.Method, Amount: e.Total})
		switch {
		case errors.Is(err, provider.ErrDeclined):
			step.Send(s.Cancel.To(step.Ref.ID, Cancel{Reason: "payment.declined"}))
		case err != nil:
			return baton.Temporary(err)
		default:
			step.Send(s.Pay.To(step.Ref.ID, Pay{Charge: charge}))
		}
		return nil
	})
	baton.On(reactor, func(step *baton.Step, e RefundDue) error {
		return baton.Temporary(payments.Refund(step.Context(), e.Charge))
	})
}
