// Package commandbench measures commands to examples/bank, as shipped and with default settings.
package commandbench

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/bench/harness"
	"github.com/baton-go/baton/examples/bank"
)

const (
	accounts       = 10_000
	callers        = 256
	openingBalance = 1_000_000_000
)

// A workload is what the callers of one scenario do.
type workload struct {
	accounts, callers int
	plan              string
	transfers         float64 // the share of commands that are transfers; the rest are deposits
	skew              float64 // the exponent of a Zipf distribution of the accounts; zero for an even one
}

var deposits = workload{accounts: accounts, callers: callers, plan: "committed"}

func accountID(n int) string { return "account-" + strconv.Itoa(n) }

// A tally is what a load did.
type tally struct {
	Answered, Deposited int64
	Elapsed, P50, P99   time.Duration
}

func (t tally) sample() harness.Sample {
	return harness.Sample{Value: float64(t.Answered) / t.Elapsed.Seconds(), P50: t.P50, P99: t.P99}
}

// A call makes one request, and returns what it deposited. Each caller has its own.
type call func(ctx context.Context) (deposited int64, err error)

// drive runs blocking callers for a time. A refusal as busy is not an answer, and is tried again.
func drive(ctx context.Context, d time.Duration, callers int, newCall func() (call, error)) (tally, error) {
	calls := make([]call, callers)
	for i := range calls {
		var err error
		if calls[i], err = newCall(); err != nil {
			return tally{}, err
		}
	}
	var (
		total     tally
		latencies []time.Duration
		failure   error
		mu        sync.Mutex
		all       sync.WaitGroup
	)
	began := time.Now()
	for _, call := range calls {
		all.Go(func() {
			own, timed, err := repeat(ctx, call, began.Add(d))
			mu.Lock()
			defer mu.Unlock()
			total.Answered, total.Deposited = total.Answered+own.Answered, total.Deposited+own.Deposited
			if latencies = append(latencies, timed...); failure == nil {
				failure = err
			}
		})
	}
	all.Wait()
	total.Elapsed = time.Since(began)
	total.P50, total.P99 = harness.Percentiles(latencies)
	return total, failure
}

func repeat(ctx context.Context, call call, until time.Time) (t tally, latencies []time.Duration, err error) {
	for now := time.Now(); now.Before(until) && ctx.Err() == nil; {
		deposited, err := call(context.WithoutCancel(ctx))
		sent := now
		switch now = time.Now(); {
		case errors.Is(err, baton.ErrBusy):
			time.Sleep(10 * time.Millisecond)
			now = time.Now()
		case err != nil:
			return t, nil, err
		default:
			if t.Answered%4 == 0 {
				latencies = append(latencies, now.Sub(sent))
			}
			t.Answered, t.Deposited = t.Answered+1, t.Deposited+deposited
		}
	}
	return t, latencies, ctx.Err()
}

// requestID is fresh, and as random as a caller's would be.
func requestID() string {
	return strconv.FormatUint(rand.Uint64(), 32) + strconv.FormatUint(rand.Uint64(), 32)
}

// calls makes the workload's commands through a node or a client.
func (w workload) calls(b *bank.Bank, service baton.Service) func() (call, error) {
	return func() (call, error) {
		pick := w.picker()
		return func(ctx context.Context) (deposited int64, err error) {
			var command baton.Command
			if id := accountID(pick()); rand.Float64() < w.transfers {
				command = b.Transfer.To(id, bank.Transfer{To: accountID(pick()), Amount: 1})
			} else {
				command, deposited = b.Deposit.To(id, bank.Deposit{Amount: 1}), 1
			}
			_, err = service.Execute(ctx, command, baton.Wait(w.plan), baton.RequestID(requestID()))
			return deposited, err
		}, nil
	}
}

// picker returns one caller's choice of accounts.
func (w workload) picker() func() int {
	if w.skew == 0 {
		return func() int { return rand.IntN(w.accounts) }
	}
	zipf := rand.NewZipf(rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())), w.skew, 1, uint64(w.accounts-1))
	return func() int { return int(zipf.Uint64()) }
}

// each calls f with every number below count, from many goroutines.
func each(count int, f func(int) error) error {
	var (
		next atomic.Int64
		all  sync.WaitGroup
	)
	errs := make([]error, min(count, 4*callers))
	for worker := range errs {
		all.Go(func() {
			for n := int(next.Add(1)) - 1; n < count && errs[worker] == nil; n = int(next.Add(1)) - 1 {
				errs[worker] = f(n)
			}
		})
	}
	all.Wait()
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

func openAccounts(ctx context.Context, b *bank.Bank, service baton.Service, count int) error {
	return each(count, func(n int) error {
		// The request id is fixed, so that a fill that was interrupted can go on.
		return commit(ctx, service, b.Open.To(accountID(n), bank.Open{Owner: "owner", Balance: openingBalance}), "opening")
	})
}

// deposit pays 1 into accounts at random, count times.
func deposit(ctx context.Context, b *bank.Bank, service baton.Service, accounts, count int) error {
	return each(count, func(int) error {
		return commit(ctx, service, b.Deposit.To(accountID(rand.IntN(accounts)), bank.Deposit{Amount: 1}), requestID())
	})
}

// commit waits for a command's commit, for as long as a node allows.
func commit(ctx context.Context, service baton.Service, command baton.Command, requestID string) error {
	_, err := service.Execute(ctx, command, baton.Wait("committed"), baton.RequestID(requestID), baton.Timeout(time.Minute))
	return err
}

// audit fails unless the snapshots and the statements each add up to want.
func audit(ctx context.Context, b *bank.Bank, service baton.Service, want int64) error {
	states, err := sum(ctx, service, b.Accounts.List, func(a bank.Account) int64 { return a.Balance })
	if err != nil {
		return err
	}
	statements, err := sum(ctx, service, b.Statements.List, func(s bank.Statement) int64 { return s.Balance })
	if err == nil && (states != want || statements != want) {
		err = fmt.Errorf("the accounts hold %d and the statements %d, not %d", states, statements, want)
	}
	return err
}

type lister[V any] = func(context.Context, baton.Service, baton.Selection) ([]baton.Item[V], string, error)

func sum[V any](ctx context.Context, service baton.Service, list lister[V], balance func(V) int64) (total int64, err error) {
	for page := (baton.Selection{Limit: baton.MaxPage}); ; {
		var items []baton.Item[V]
		items, page.After, err = list(ctx, service, page)
		for _, item := range items {
			total += balance(item.Value)
		}
		if page.After == "" {
			return total, err
		}
	}
}
