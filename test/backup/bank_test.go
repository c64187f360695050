// Package backup_test backs up, restores and verifies whole services.
package backup_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/examples/bank"
	"github.com/baton-go/baton/internal/backup"
	"github.com/baton-go/baton/store"
)

const accounts, opening = 20, 1000

// A branch is the bank with a view that has an index, a reactor that parks frozen accounts until it
// is mended, and a clock that can jump.
type branch struct {
	*bank.Bank
	owners  *baton.View[bank.Opened]
	mended  atomic.Bool
	letters atomic.Int32
	ahead   atomic.Int64
}

func newBranch() *branch {
	b := &branch{Bank: bank.New()}
	b.owners = baton.NewView[bank.Opened](b.Accounts, "owners", baton.Index("owner", func(o bank.Opened) (string, string) { return o.Owner, "" }))
	baton.On(b.owners, func(d *baton.Doc[bank.Opened], e bank.Opened) error { d.Value = e; return nil })
	baton.On(baton.NewReactor(b.App, "letters"), func(*baton.Step, bank.Frozen) error {
		if !b.mended.Load() {
			return baton.Permanent(errors.New("no stamps"))
		}
		b.letters.Add(1)
		return nil
	})
	return b
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func quietly(_, _ uint64) {}

func account(i int) string { return fmt.Sprint("account-", i%accounts) }

func (b *branch) open(t testing.TB, location string) *baton.Node {
	t.Helper()
	node, err := baton.Open(t.Context(), b.App, baton.Config{
		Store: location, Partitions: 6, DefaultTimeout: time.Minute,
		Now:    func() time.Time { return time.Now().Add(time.Duration(b.ahead.Load())) },
		Logger: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	})
	check(t, err)
	t.Cleanup(func() { check(t, node.Stop(context.Background())) })
	return node
}

// found starts a service whose accounts are open and have each had a deposit of 1, with the request id "first".
func (b *branch) found(t testing.TB, location string) *baton.Node {
	t.Helper()
	node := b.open(t, location)
	for i := range accounts {
		send(t, node, b.Open.To(account(i), bank.Open{Owner: fmt.Sprint("owner-", i%2), Balance: opening - 1}))
		send(t, node, b.Deposit.To(account(i), bank.Deposit{Amount: 1}), baton.RequestID("first"))
	}
	catchUp(t, node)
	return node
}

func send(t testing.TB, node *baton.Node, c baton.Command, options ...baton.CallOption) baton.Result {
	t.Helper()
	result, err := node.Execute(t.Context(), c, append(options, baton.Wait("committed"))...)
	check(t, err)
	return result
}

func catchUp(t testing.TB, node *baton.Node) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	check(t, node.CatchUp(ctx))
}

// books returns all the money in the bank, and checks each statement against its account.
func (b *branch) books(t testing.TB, node *baton.Node) (total int64) {
	t.Helper()
	catchUp(t, node)
	for i := range accounts {
		state, err := b.Accounts.Get(t.Context(), node, account(i))
		check(t, err)
		statement, err := b.Statements.Get(t.Context(), node, account(i))
		if check(t, err); statement.Value.Balance != state.Value.Balance {
			t.Fatalf("%s has %d, but its statement says %d", state.ID, state.Value.Balance, statement.Value.Balance)
		}
		total += state.Value.Balance
	}
	return total
}

func backUp(t testing.TB, node *baton.Node) []byte {
	t.Helper()
	var file bytes.Buffer
	check(t, node.Backup(t.Context(), &file))
	return file.Bytes()
}

func restore(ctx context.Context, location string, data []byte, progress backup.Progress) error {
	file, err := backup.Check(ctx, bytes.NewReader(data), quietly)
	if err != nil {
		return err
	}
	s, err := store.Open(ctx, location, store.Options{Partitions: file.Partitions})
	if err != nil {
		return err
	}
	return errors.Join(file.Restore(ctx, s, bytes.NewReader(data), progress), s.Close())
}

func problems(t testing.TB, location string) []string {
	t.Helper()
	s, err := store.Open(t.Context(), location, store.Options{})
	check(t, err)
	defer s.Close()
	report, err := backup.Verify(t.Context(), s, quietly)
	check(t, err)
	return report.Problems
}
