package bank

import (
	"math"
	"time"

	"github.com/baton-go/baton"
)

// An Account holds money, in the currency's smallest unit.
type Account struct {
	Owner   string `json:"owner"`
	Balance int64  `json:"balance"`
	Frozen  bool   `json:"frozen"`
}

// The commands that concern one account.
type (
	// Open creates an account.
	Open struct {
		Owner   string `json:"owner" validate:"required,max=200"`
		Balance int64  `json:"balance,omitzero" validate:"gte=0"`
	}
	// Deposit pays money in.
	Deposit struct {
		Amount int64 `json:"amount" validate:"gt=0"`
	}
	// Withdraw takes money out.
	Withdraw struct {
		Amount int64 `json:"amount" validate:"gt=0"`
	}
	// Freeze stops all movement but refunds.
	Freeze struct{}
	// ScheduleDeposit pays money in at a time.
	ScheduleDeposit struct {
		Amount int64     `json:"amount" validate:"gt=0"`
		At     time.Time `json:"at" validate:"required"`
	}
)

// Their events.
type (
	// Opened is an account's first event.
	Opened struct {
		Owner   string `json:"owner"`
		Balance int64  `json:"balance"`
	}
	// Deposited is money paid in.
	Deposited struct {
		Amount int64 `json:"amount"`
	}
	// Withdrawn is money taken out.
	Withdrawn struct {
		Amount int64 `json:"amount"`
	}
	// Frozen is the end of an account's movements.
	Frozen struct{}
	// DepositScheduled is a deposit to come.
	DepositScheduled struct {
		Amount int64     `json:"amount"`
		At     time.Time `json:"at"`
	}
)

// The rejections, for [errors.Is].
var (
	ErrFrozen            = baton.Reject("account.frozen", "the account is frozen")
	ErrInsufficientFunds = baton.Reject("account.insufficient-funds", "the balance is too low")
	ErrOverflow          = baton.Reject("account.overflow", "the balance would be too large")
)

func (b *Bank) defineEvents() {
	baton.DefineEvent(b.Accounts, "opened", func(a *Account, e Opened) { a.Owner, a.Balance = e.Owner, e.Balance })
	baton.DefineEvent(b.Accounts, "deposited", func(a *Account, e Deposited) { a.Balance += e.Amount })
	baton.DefineEvent(b.Accounts, "withdrawn", func(a *Account, e Withdrawn) { a.Balance -= e.Amount })
	baton.DefineEvent(b.Accounts, "frozen", func(a *Account, _ Frozen) { a.Frozen = true })
	baton.DefineEvent(b.Accounts, "deposit-scheduled", func(*Account, DepositScheduled) {})
	baton.DefineEvent(b.Accounts, "transfer-started", func(a *Account, e TransferStarted) { a.Balance -= e.Amount })
	baton.DefineEvent(b.Accounts, "credited", func(a *Account, e Credited) { a.Balance += e.Amount })
	baton.DefineEvent(b.Accounts, "refunded", func(a *Account, e Refunded) { a.Balance += e.Amount })
}

func open(d *baton.Decision, _ Account, c Open) error {
	d.Emit(Opened(c))
	return nil
}

func deposit(d *baton.Decision, a Account, c Deposit) error {
	if err := a.canTake(c.Amount); err != nil {
		return err
	}
	d.Emit(Deposited(c))
	d.Result("balance", a.Balance+c.Amount)
	return nil
}

func withdraw(d *baton.Decision, a Account, c Withdraw) error {
	if err := a.canGive(c.Amount); err != nil {
		return err
	}
	d.Emit(Withdrawn(c))
	d.Result("balance", a.Balance-c.Amount)
	return nil
}

func freeze(d *baton.Decision, a Account, _ Freeze) error {
	if !a.Frozen {
		d.Emit(Frozen{})
	}
	return nil
}

func (b *Bank) scheduleDeposit(d *baton.Decision, a Account, c ScheduleDeposit) error {
	if a.Frozen {
		return ErrFrozen
	}
	d.Emit(DepositScheduled(c))
	d.Schedule(d.RequestID, c.At, b.Deposit.To(d.Ref.ID, Deposit{Amount: c.Amount}))
	return nil
}

func (a Account) canTake(amount int64) error {
	switch {
	case a.Frozen:
		return ErrFrozen
	case amount > math.MaxInt64-a.Balance:
		return ErrOverflow
	}
	return nil
}

func (a Account) canGive(amount int64) error {
	switch {
	case a.Frozen:
		return ErrFrozen
	case amount > a.Balance:
		return ErrInsufficientFunds
	}
	return nil
}
