package bank

import (
	"fmt"
	"math"

	"github.com/baton-go/baton"
)

// The commands that move money between accounts.
type (
	// Transfer pays another account.
	Transfer struct {
		To     string `json:"to" validate:"required,max=255"`
		Amount int64  `json:"amount" validate:"gt=0"`
	}
	// Payroll pays many. Each payment is credited or refunded on its own.
	Payroll struct {
		Payments []Transfer `json:"payments" validate:"min=1,dive"`
	}
	// Credit is the payee's half of a transfer.
	Credit struct {
		From   string `json:"from"`
		Amount int64  `json:"amount"`
	}
	// Refund undoes the payer's half.
	Refund struct {
		To     string `json:"to"`
		Amount int64  `json:"amount"`
		Reason string `json:"reason"`
	}
)

// Their events.
type (
	// TransferStarted is money that has left the payer.
	TransferStarted struct {
		To     string `json:"to"`
		Amount int64  `json:"amount"`
	}
	// Credited is money that has reached the payee.
	Credited struct {
		From   string `json:"from"`
		Amount int64  `json:"amount"`
	}
	// Refunded is money that the payee could not take.
	Refunded struct {
		To     string `json:"to"`
		Amount int64  `json:"amount"`
		Reason string `json:"reason"`
	}
)

func (b *Bank) defineTransfers() {
	transfers := baton.NewSaga(b.App, "transfers", baton.OnRejected(b.refundPayer))
	baton.On(transfers, func(s *baton.Step, e TransferStarted) error {
		s.Send(b.credit.To(e.To, Credit{From: s.Ref.ID, Amount: e.Amount}))
		return nil
	})
}

func (b *Bank) refundPayer(s *baton.Step, r baton.Rejection) error {
	c, ok := b.credit.From(r.Command)
	if !ok {
		return fmt.Errorf("a rejected %s is not a credit", r.Command.Name)
	}
	s.Send(b.refund.To(s.Ref.ID, Refund{To: r.Command.ID, Amount: c.Amount, Reason: r.Error.Code}))
	return nil
}

func transfer(d *baton.Decision, a Account, c Transfer) error {
	return payroll(d, a, Payroll{Payments: []Transfer{c}})
}

func payroll(d *baton.Decision, a Account, c Payroll) error {
	for _, payment := range c.Payments {
		if err := a.canGive(payment.Amount); err != nil {
			return err
		}
		a.Balance -= payment.Amount
		d.Emit(TransferStarted(payment))
	}
	d.Result("balance", a.Balance)
	return nil
}

func credit(d *baton.Decision, a Account, c Credit) error {
	if err := a.canTake(c.Amount); err != nil {
		return err
	}
	d.Emit(Credited(c))
	return nil
}

// refund takes the money back even into a frozen account, since it has nowhere else to go.
func refund(d *baton.Decision, a Account, c Refund) error {
	if c.Amount > math.MaxInt64-a.Balance {
		return baton.NotYet("account.overflow")
	}
	d.Emit(Refunded(c))
	return nil
}
