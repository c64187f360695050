package commandbench

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/examples/bank"
)

// withExtended is [withBank] on a folder, for a bank to which a job has added.
func withExtended(ctx context.Context, b *bank.Bank, use func(*baton.Node) error) error {
	return onFolder(ctx, func(folder string) error {
		return withApp(ctx, b.App, baton.Config{Store: folder}, func(node *baton.Node) error {
			if err := errors.Join(openAccounts(ctx, b, node, accounts), node.CatchUp(ctx)); err != nil {
				return err
			}
			return use(node)
		})
	})
}

// payroll pays many accounts by one command, and then as many that do not exist.
func payroll(ctx context.Context, m *meter, payments int) error {
	return withBank(ctx, onFolder, payments+1, func(b *bank.Bank, node *baton.Node) error {
		pay := func(name, plan string, firstPayee int, want error) step {
			var c bank.Payroll
			for n := range payments {
				c.Payments = append(c.Payments, bank.Transfer{To: accountID(firstPayee + n), Amount: 1})
			}
			return counted(name, payments, "payments", func() error {
				_, err := node.Execute(ctx, b.Payroll.To(accountID(0), c), baton.Wait(plan), baton.Timeout(time.Minute))
				if !errors.Is(err, want) {
					return errors.Join(errors.New("the payroll did not end as it should"), err)
				}
				return node.CatchUp(ctx)
			})
		}
		err := m.time(
			pay("committed, then catch up", "committed", 1, nil),
			pay("the transfer's chain", bank.TransferChain, 1, nil),
			pay("settled", "settled", 1, nil),
			pay("settled, all refunded", "settled", payments+1, baton.ErrNotFound),
		)
		return errors.Join(err, audit(ctx, b, node, int64(payments+1)*openingBalance))
	})
}

// manySubscriptions adds views and projections in equal numbers, each of which takes every deposit.
func manySubscriptions(ctx context.Context, m *meter, subscriptions int) error {
	b := bank.New()
	var views []*baton.View[int64]
	projected := make([]atomic.Int64, subscriptions/2)
	for n := range projected {
		views = append(views, baton.NewView[int64](b.Accounts, "view-"+strconv.Itoa(n)))
		baton.On(views[n], func(d *baton.Doc[int64], e bank.Deposited) error {
			d.Value += e.Amount
			return nil
		})
		baton.On(baton.NewProjection(b.App, "projection-"+strconv.Itoa(n)), func(_ *baton.Meta, e bank.Deposited) error {
			projected[n].Add(e.Amount)
			return nil
		})
	}
	return withExtended(ctx, b, func(node *baton.Node) error {
		var deposited int64
		settled := workload{accounts: accounts, callers: callers, plan: "settled"}
		err := m.time(loaded(ctx, "committed", deposits, b, node, &deposited), loaded(ctx, "settled", settled, b, node, &deposited))
		for n, view := range views {
			held, failure := sum(ctx, node, view.List, func(amount int64) int64 { return amount })
			err = errors.Join(err, failure, expect("a view's sum", held, deposited), expect("a projection's sum", projected[n].Load(), deposited))
		}
		return err
	})
}

// slowProjection leaves a backlog to a projection whose database has 16 connections, and takes 1 ms.
func slowProjection(ctx context.Context, m *meter, backlog int) error {
	const probes = 100
	b := bank.New()
	var projected atomic.Int64
	connections := make(chan struct{}, 16)
	baton.On(baton.NewProjection(b.App, "slow"), func(_ *baton.Meta, e bank.Deposited) error {
		connections <- struct{}{}
		time.Sleep(time.Millisecond)
		<-connections
		projected.Add(e.Amount)
		return nil
	})
	return withExtended(ctx, b, func(node *baton.Node) error {
		err := m.time(
			counted("commit the backlog", backlog, "commands", func() error { return deposit(ctx, b, node, accounts, backlog) }),
			inTurn("wait for another view", probes, "commands", func() error {
				_, err := node.Execute(ctx, b.Deposit.To(accountID(rand.IntN(accounts)), bank.Deposit{Amount: 1}), baton.Wait("handled(statement)"))
				return err
			}),
			step{"catch up", "events", func() (int, error) {
				left := backlog + probes - int(projected.Load())
				return left, node.CatchUp(ctx)
			}},
		)
		return errors.Join(err, expect("the projection's sum", projected.Load(), int64(backlog+probes)))
	})
}

// timers schedules deposits over an hour of tomorrow, restarts, and moves the node's clock past them.
func timers(ctx context.Context, m *meter, count int) error {
	var ahead atomic.Int64
	b, tomorrow, total := bank.New(), time.Now().Add(24*time.Hour), int64(accounts*openingBalance)
	return onFolder(ctx, func(folder string) error {
		config := baton.Config{Store: folder, Now: func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }}
		var idle int64
		err := withApp(ctx, b.App, config, func(node *baton.Node) error {
			idle = liveHeap()
			if err := openAccounts(ctx, b, node, accounts); err != nil {
				return err
			}
			err := m.time(counted("schedule", count, "timers", func() error {
				return errors.Join(each(count, func(n int) error {
					c := bank.ScheduleDeposit{Amount: 1, At: tomorrow.Add(rand.N(time.Hour))}
					return commit(ctx, node, b.ScheduleDeposit.To(accountID(n%accounts), c), requestID())
				}), node.CatchUp(ctx))
			}))
			return errors.Join(err, m.memory("heap, once scheduled", count, "timers", liveHeap()-idle))
		})
		if err != nil {
			return err
		}
		return withApp(ctx, b.App, config, func(node *baton.Node) error {
			if err := errors.Join(node.CatchUp(ctx), m.memory("heap, after a restart", count, "timers", liveHeap()-idle)); err != nil {
				return err
			}
			err := m.time(
				loaded(ctx, "deposits meanwhile", deposits, b, node, &total),
				counted("fire, all due at once", count, "timers", func() error {
					ahead.Store(int64(48 * time.Hour))
					return node.CatchUp(ctx)
				}),
			)
			return errors.Join(err, audit(ctx, b, node, total+int64(count)))
		})
	})
}

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // the first leaves what pools hold
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
