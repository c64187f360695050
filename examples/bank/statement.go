package bank

import "github.com/baton-go/baton"

// A Statement sums up an account. Entries counts the events that moved money, the opening included.
type Statement struct {
	Balance int64 `json:"balance"`
	Entries int   `json:"entries"`
}

func (b *Bank) defineStatements() {
	b.Statements = baton.NewView[Statement](b.Accounts, "statement", baton.Expose(baton.Anyone[Statement]))
	baton.On(b.Statements, func(d *baton.Doc[Statement], e Opened) error { return move(d, e.Balance) })
	baton.On(b.Statements, func(d *baton.Doc[Statement], e Deposited) error { return move(d, e.Amount) })
	baton.On(b.Statements, func(d *baton.Doc[Statement], e Withdrawn) error { return move(d, -e.Amount) })
	baton.On(b.Statements, func(d *baton.Doc[Statement], e TransferStarted) error { return move(d, -e.Amount) })
	baton.On(b.Statements, func(d *baton.Doc[Statement], e Credited) error { return move(d, e.Amount) })
	baton.On(b.Statements, func(d *baton.Doc[Statement], e Refunded) error { return move(d, e.Amount) })
}

func move(d *baton.Doc[Statement], amount int64) error {
	d.Value.Balance += amount
	d.Value.Entries++
	return nil
}
