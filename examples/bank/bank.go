// Package bank is a small bank: accounts, a saga that moves money between them, and a view.
// It is what `baton demo` serves and what the benchmarks measure.
package bank

import "github.com/baton-go/baton"

// TransferChain is the plan that follows a transfer until the payee's statement shows it.
const TransferChain = "committed > handled(transfers) > committed > handled(statement)"

// A Bank is the service's definitions.
type Bank struct {
	App        *baton.App
	Accounts   *baton.Aggregate[Account]
	Statements *baton.View[Statement]

	Open            *baton.CommandType[Open]
	Deposit         *baton.CommandType[Deposit]
	Withdraw        *baton.CommandType[Withdraw]
	Freeze          *baton.CommandType[Freeze]
	Transfer        *baton.CommandType[Transfer]
	Payroll         *baton.CommandType[Payroll]
	ScheduleDeposit *baton.CommandType[ScheduleDeposit]

	// Only the saga sends these.
	credit *baton.CommandType[Credit]
	refund *baton.CommandType[Refund]
}

// New defines the bank. Being a demonstration, it is open to anyone who can reach it.
func New() *Bank {
	public := baton.Expose(baton.Anyone[Account])
	b := &Bank{App: baton.NewApp("bank")}
	b.Accounts = baton.NewAggregate[Account](b.App, "account", public)
	b.defineEvents()

	b.Open = baton.DefineCommand(b.Accounts, "open", open, public, baton.Creates())
	b.Deposit = baton.DefineCommand(b.Accounts, "deposit", deposit, public)
	b.Withdraw = baton.DefineCommand(b.Accounts, "withdraw", withdraw, public)
	b.Freeze = baton.DefineCommand(b.Accounts, "freeze", freeze, public)
	b.Transfer = baton.DefineCommand(b.Accounts, "transfer", transfer, public)
	b.Payroll = baton.DefineCommand(b.Accounts, "payroll", payroll, public)
	b.ScheduleDeposit = baton.DefineCommand(b.Accounts, "schedule-deposit", b.scheduleDeposit, public)
	b.credit = baton.DefineCommand(b.Accounts, "credit", credit)
	b.refund = baton.DefineCommand(b.Accounts, "refund", refund)

	b.defineTransfers()
	b.defineStatements()
	return b
}
