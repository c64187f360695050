package bank_test

import (
	"errors"
	"testing"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/examples/bank"
)

func TestTransfersAreCreditedOrRefunded(t *testing.T) {
	b, ctx := bank.New(), t.Context()
	node, err := baton.Open(ctx, b.App, baton.Config{Store: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	send := func(c baton.Command, plan string, want error) {
		t.Helper()
		r, err := node.Execute(ctx, c, baton.Wait(plan), baton.Timeout(900*time.Millisecond))
		if !errors.Is(err, want) {
			t.Fatalf("%s: got %v, want %v: %+v", c.Name, err, want, r)
		}
		if _, err := node.Follow(ctx, b.Accounts.Ref(c.ID), r.RequestID, baton.Wait(plan)); r.Ref.ID == c.ID && !errors.Is(err, want) {
			t.Fatalf("following %s: got %v, want %v", c.Name, err, want)
		}
	}
	send(b.Open.To("alice", bank.Open{Owner: "Alice", Balance: 100}), "", nil)
	send(b.Open.To("bob", bank.Open{Owner: "Bob"}), "committed", nil)
	send(b.Transfer.To("alice", bank.Transfer{To: "bob", Amount: 10}), "settled", nil)
	send(b.Transfer.To("alice", bank.Transfer{To: "nobody", Amount: 5}), "handled(transfers)", baton.ErrNotFound)
	send(b.ScheduleDeposit.To("bob", bank.ScheduleDeposit{Amount: 7, At: time.Now()}), "handled(statement, snapshot)", nil)
	if _, err := node.Execute(ctx, b.Transfer.To("alice", bank.Transfer{To: "bob", Amount: 1}), baton.Wait(bank.TransferChain)); err != nil {
		t.Fatal(err)
	}
	if err := node.CatchUp(ctx); err != nil {
		t.Fatal(err)
	}
	statements, _, err := b.Statements.List(ctx, node, baton.Selection{})
	if err != nil || len(statements) != 2 || statements[0].Value != (bank.Statement{Balance: 89, Entries: 5}) || statements[1].Value != (bank.Statement{Balance: 18, Entries: 4}) {
		t.Fatalf("statements: %+v, %v", statements, err)
	}
	if err := node.Stop(ctx); err != nil {
		t.Fatal(err)
	}
}
