package bank

import (
	"math"
	"testing"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/batontest"
)

func TestWithdraw(t *testing.T) {
	b := New()
	batontest.Aggregate(t, b.App, b.Accounts).
		Given(Opened{Owner: "Alice", Balance: 100}).
		When(b.Withdraw.To("alice", Withdraw{Amount: 30})).
		Then(Withdrawn{Amount: 30}).
		ThenResult("balance", 70).
		ThenState(Account{Owner: "Alice", Balance: 70}).
		When(b.Withdraw.To("alice", Withdraw{Amount: 71})).
		ThenRejected(ErrInsufficientFunds)
}

func TestAnAccountOpensOnce(t *testing.T) {
	b := New()
	batontest.Aggregate(t, b.App, b.Accounts).
		When(b.Deposit.To("alice", Deposit{Amount: 1})).ThenRejected(baton.ErrNotFound).
		When(b.Open.To("alice", Open{Owner: "Alice", Balance: -1})).ThenRejected(baton.ErrInvalidCommand).
		When(b.Open.To("alice", Open{Owner: "Alice", Balance: 5})).Then(Opened{Owner: "Alice", Balance: 5}).
		When(b.Open.To("alice", Open{Owner: "Alice"})).ThenRejected(baton.ErrExists)
}

func TestABalanceNeverOverflows(t *testing.T) {
	b := New()
	batontest.Aggregate(t, b.App, b.Accounts).
		Given(Opened{Owner: "Alice", Balance: math.MaxInt64 - 1}).
		When(b.Deposit.To("alice", Deposit{Amount: 2})).ThenRejected(ErrOverflow).
		When(b.credit.To("alice", Credit{From: "bob", Amount: 2})).ThenRejected(ErrOverflow).
		When(b.refund.To("alice", Refund{To: "bob", Amount: 2})).ThenRejected(baton.NotYet("account.overflow")).
		When(b.Deposit.To("alice", Deposit{Amount: 1})).ThenResult("balance", int64(math.MaxInt64))
}

func TestAFrozenAccountTakesOnlyRefunds(t *testing.T) {
	b := New()
	account := batontest.Aggregate(t, b.App, b.Accounts).
		Given(Opened{Owner: "Alice", Balance: 100}).
		When(b.Freeze.To("alice", Freeze{})).Then(Frozen{}).
		When(b.Freeze.To("alice", Freeze{})).Then()
	for _, command := range []baton.Command{
		b.Deposit.To("alice", Deposit{Amount: 1}),
		b.Withdraw.To("alice", Withdraw{Amount: 1}),
		b.Transfer.To("alice", Transfer{To: "bob", Amount: 1}),
		b.ScheduleDeposit.To("alice", ScheduleDeposit{Amount: 1, At: batontest.Epoch}),
		b.credit.To("alice", Credit{From: "bob", Amount: 1}),
	} {
		account.When(command).ThenRejected(ErrFrozen)
	}
	account.When(b.refund.To("alice", Refund{To: "bob", Amount: 1})).ThenState(Account{Owner: "Alice", Balance: 101, Frozen: true})
}

func TestAPayrollIsAllOrNothing(t *testing.T) {
	b := New()
	batontest.Aggregate(t, b.App, b.Accounts).
		Given(Opened{Owner: "Alice", Balance: 100}).
		When(b.Payroll.To("alice", Payroll{Payments: []Transfer{{"bob", 60}, {"carol", 41}}})).
		ThenRejected(ErrInsufficientFunds).
		When(b.Payroll.To("alice", Payroll{Payments: []Transfer{{"bob", 60}, {"carol", 40}}})).
		Then(TransferStarted{"bob", 60}, TransferStarted{"carol", 40})
}

func TestNobodyOutsideCanCreditAnAccount(t *testing.T) {
	b := New()
	batontest.Aggregate(t, b.App, b.Accounts).
		Given(Opened{Owner: "Alice"}).
		As(baton.Principal{Subject: "alice"}).
		When(b.credit.To("alice", Credit{Amount: 1})).ThenRejected(baton.ErrUnhandled).
		When(b.refund.To("alice", Refund{Amount: 1})).ThenRejected(baton.ErrUnhandled)
}

func TestARejectedCreditIsRefunded(t *testing.T) {
	b := New()
	credit := b.credit.To("bob", Credit{From: "alice", Amount: 10})
	batontest.Saga(t, b.App, "transfers").
		When(b.Accounts.Ref("alice"), TransferStarted{To: "bob", Amount: 10}).
		Then(credit).
		WhenRejected(credit, ErrFrozen).
		Then(b.refund.To("alice", Refund{To: "bob", Amount: 10, Reason: "account.frozen"}))
}

func TestTransfersAreCreditedOrRefunded(t *testing.T) {
	b := New()
	bank := batontest.Start(t, b.App)
	bank.Send(b.Open.To("alice", Open{Owner: "Alice", Balance: 100}))
	bank.Send(b.Open.To("bob", Open{Owner: "Bob"}))
	bank.Send(b.Transfer.To("alice", Transfer{To: "bob", Amount: 10}), baton.Wait(TransferChain))
	bank.Send(b.Payroll.To("alice", Payroll{Payments: []Transfer{{"nobody", 5}, {"bob", 1}}}))

	batontest.Equal(t, batontest.Document(bank, b.Statements, "alice"), Statement{Balance: 89, Entries: 5})
	batontest.Equal(t, batontest.Document(bank, b.Statements, "bob"), Statement{Balance: 11, Entries: 3})
}

func TestAScheduledDepositArrivesOnTime(t *testing.T) {
	b := New()
	bank := batontest.Start(t, b.App)
	bank.Send(b.Open.To("alice", Open{Owner: "Alice"}))
	bank.Send(b.ScheduleDeposit.To("alice", ScheduleDeposit{Amount: 7, At: bank.Now().Add(24 * time.Hour)}))

	bank.Advance(23 * time.Hour)
	batontest.Equal(t, batontest.State(bank, b.Accounts, "alice").Balance, 0)
	bank.Advance(time.Hour)
	batontest.Equal(t, batontest.Document(bank, b.Statements, "alice"), Statement{Balance: 7, Entries: 2})
}

func TestStoredEventsCanStillBeRead(t *testing.T) {
	batontest.CheckSchema(t, New().App, "testdata/schema.json")
}
