package batontest_test

import (
	"testing"
	"time"

	"github.com/baton-go/baton/batontest"
	"github.com/baton-go/baton/examples/bank"
)

// Each example is the body of a test, and t is that test's.
var t *testing.T

func TestExamples(test *testing.T) {
	t = test
	ExampleAggregate()
	ExampleStart()
}

func ExampleAggregate() {
	b := bank.New()
	batontest.Aggregate(t, b.App, b.Accounts).
		Given(bank.Opened{Owner: "Alice", Balance: 100}).
		When(b.Withdraw.To("alice", bank.Withdraw{Amount: 30})).
		Then(bank.Withdrawn{Amount: 30}).
		When(b.Withdraw.To("alice", bank.Withdraw{Amount: 71})).
		ThenRejected(bank.ErrInsufficientFunds)
}

func ExampleStart() {
	b := bank.New()
	service := batontest.Start(t, b.App)
	service.Send(b.Open.To("alice", bank.Open{Owner: "Alice"}))
	service.Send(b.ScheduleDeposit.To("alice", bank.ScheduleDeposit{Amount: 7, At: service.Now().Add(time.Hour)}))

	service.Advance(time.Hour)
	batontest.Equal(t, batontest.State(service, b.Accounts, "alice").Balance, 7)
}
