package commandbench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/examples/bank"
	"github.com/baton-go/baton/internal/backup"
	"github.com/baton-go/baton/store"
)

// loaded is a step that runs a workload until the subscriptions have caught up. It adds to total.
func loaded(ctx context.Context, name string, w workload, b *bank.Bank, node *baton.Node, total *int64) step {
	return step{name, "commands", func() (int, error) {
		t, err := drive(ctx, loadTime, w.callers, w.calls(b, node))
		*total += t.Deposited
		return int(t.Answered), errors.Join(err, node.CatchUp(ctx))
	}}
}

// zipfKeys sends deposits to a filled store, most of them to a few accounts.
func zipfKeys(ctx context.Context, m *meter, accounts int) error {
	folder, err := filledStore(ctx, accounts)
	if err != nil {
		return err
	}
	return withNode(ctx, folder, func(b *bank.Bank, node *baton.Node) error {
		total, err := filledBooks(ctx, node, accounts)
		if err != nil {
			return err
		}
		w := workload{accounts: accounts, callers: callers, plan: "committed", skew: 1.1}
		if err := m.time(loaded(ctx, "cold", w, b, node, &total), loaded(ctx, "warm", w, b, node, &total)); err != nil {
			return err
		}
		return audit(ctx, b, node, total)
	})
}

// longHistory gives one account many events, and uses it before and after a restart.
func longHistory(ctx context.Context, m *meter, events int) error {
	id := accountID(0)
	use := func(b *bank.Bank, node *baton.Node, how string, times int) error {
		balanceAt := func(item baton.Item[bank.Account], err error) error {
			return errors.Join(err, expect("the balance", item.Value.Balance, openingBalance-1+int64(item.Version)))
		}
		return m.time(
			inTurn("read, "+how, times, "reads", func() error { return balanceAt(b.Accounts.Get(ctx, node, id)) }),
			inTurn("command, "+how, times, "commands", func() error {
				return commit(ctx, node, b.Deposit.To(id, bank.Deposit{Amount: 1}), requestID())
			}),
			inTurn("duplicate of the first, "+how, times, "commands", func() error { return openAccounts(ctx, b, node, 1) }),
			counted("read a past state, "+how, events, "events", func() error {
				return balanceAt(b.Accounts.GetVersion(ctx, node, id, uint64(events-1)))
			}),
			counted("read every event, "+how, events, "events", func() error {
				for from := uint64(1); from <= uint64(events); {
					page, err := b.Accounts.Events(ctx, node, id, from)
					if err != nil || len(page) == 0 {
						return errors.Join(err, fmt.Errorf("there is no event %d", from))
					}
					from = page[len(page)-1].Version + 1
				}
				return nil
			}),
		)
	}
	return onFolder(ctx, func(folder string) error {
		err := withNode(ctx, folder, func(b *bank.Bank, node *baton.Node) error {
			if err := openAccounts(ctx, b, node, 1); err != nil {
				return err
			}
			if err := m.time(counted("write", events, "events", func() error {
				return errors.Join(deposit(ctx, b, node, 1, events), node.CatchUp(ctx))
			})); err != nil {
				return err
			}
			return use(b, node, "warm", 200)
		})
		if err != nil {
			return err
		}
		return withNode(ctx, folder, func(b *bank.Bank, node *baton.Node) error { return use(b, node, "cold", 1) })
	})
}

// crash is the role that is killed in the midst of deposits to a filled store.
func crash(ctx context.Context, args []string) (err error) {
	w := deposits
	if w.accounts, err = strconv.Atoi(args[1]); err != nil {
		return err
	}
	return withNode(ctx, args[0], func(b *bank.Bank, node *baton.Node) error {
		time.AfterFunc(2*loadTime, func() {
			if report("crashing") == nil {
				_ = syscall.Kill(os.Getpid(), syscall.SIGKILL) // its own process is always there
			}
		})
		_, err := drive(ctx, time.Minute, w.callers, w.calls(b, node))
		return err
	})
}

// startAfterCrash times a start, up to its first commit, after a kill under load and after a stop.
func startAfterCrash(ctx context.Context, m *meter, entries int) error {
	accounts := entries / entriesPerAccount
	folder, err := filledStore(ctx, accounts)
	if err != nil {
		return err
	}
	victim, err := start(ctx, crashRole, folder, strconv.Itoa(accounts))
	if err != nil {
		return err
	}
	_, err = await[string](victim)
	if ending := victim.stop(); err != nil {
		return errors.Join(err, ending)
	}
	return errors.Join(timeStart(ctx, m, "after a crash", folder, accounts), timeStart(ctx, m, "after a stop", folder, accounts))
}

func timeStart(ctx context.Context, m *meter, when, folder string, accounts int) (err error) {
	b := bank.New()
	var node *baton.Node
	err = m.time(
		inTurn("start and commit, "+when, 1, "starts", func() (err error) {
			if node, err = baton.Open(ctx, b.App, baton.Config{Store: folder, Logger: quiet}); err != nil {
				return err
			}
			return deposit(ctx, b, node, accounts, 1)
		}),
		inTurn("catch up, "+when, 1, "starts", func() error { return node.CatchUp(ctx) }),
	)
	if node == nil {
		return err
	}
	return errors.Join(err, auditFilled(ctx, b, node, accounts), node.Stop(context.WithoutCancel(ctx)))
}

func auditFilled(ctx context.Context, b *bank.Bank, node *baton.Node, accounts int) error {
	total, err := filledBooks(ctx, node, accounts)
	if err != nil {
		return err
	}
	return audit(ctx, b, node, total)
}

// backUpAndRestore copies a filled store to a file, and that to a new store, as the CLI does.
func backUpAndRestore(ctx context.Context, m *meter, entries int) error {
	accounts := entries / entriesPerAccount
	source, err := filledStore(ctx, accounts)
	if err != nil {
		return err
	}
	return onFolder(ctx, func(folder string) error {
		file, err := os.Create(filepath.Join(folder, "backup"))
		if err != nil {
			return err
		}
		defer file.Close()
		var total int64
		err = withNode(ctx, source, func(_ *bank.Bank, node *baton.Node) error {
			if total, err = filledBooks(ctx, node, accounts); err != nil {
				return err
			}
			entries = int(total) - accounts*(openingBalance-1)
			return m.time(counted("back up", entries, "entries", func() error { return node.Backup(ctx, file) }))
		})
		if err != nil {
			return err
		}
		target := filepath.Join(folder, "restored")
		if err := m.time(counted("restore", entries, "entries", func() error { return restore(ctx, file, target) })); err != nil {
			return err
		}
		return withNode(ctx, target, func(b *bank.Bank, node *baton.Node) error {
			return errors.Join(node.CatchUp(ctx), audit(ctx, b, node, total))
		})
	})
}

func restore(ctx context.Context, file io.ReaderAt, location string) error {
	checked, err := backup.Check(ctx, io.NewSectionReader(file, 0, math.MaxInt64), func(_, _ uint64) {})
	if err != nil {
		return err
	}
	into, err := store.Open(ctx, location, store.Options{Partitions: checked.Partitions, Logger: quiet})
	if err != nil {
		return err
	}
	return errors.Join(checked.Restore(ctx, into, io.NewSectionReader(file, 0, math.MaxInt64), func(_, _ uint64) {}), into.Close())
}
