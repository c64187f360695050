package commandbench

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/bench/harness"
	"github.com/baton-go/baton/examples/bank"
)

// A storage calls use with the location of an empty store, and removes it afterwards.
type storage func(ctx context.Context, use func(location string) error) error

func onFolder(_ context.Context, use func(string) error) error {
	folder, err := os.MkdirTemp("", "baton-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	return use(folder)
}

var quiet = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))

func withApp(ctx context.Context, app *baton.App, config baton.Config, use func(*baton.Node) error) error {
	config.Logger = quiet
	node, err := baton.Open(ctx, app, config)
	if err != nil {
		return err
	}
	return errors.Join(use(node), node.Stop(context.WithoutCancel(ctx)))
}

func withNode(ctx context.Context, location string, use func(*bank.Bank, *baton.Node) error) error {
	b := bank.New()
	return withApp(ctx, b.App, baton.Config{Store: location}, func(node *baton.Node) error { return use(b, node) })
}

// withBank calls use with a node whose accounts are open, and whose subscriptions have caught up.
func withBank(ctx context.Context, on storage, accounts int, use func(*bank.Bank, *baton.Node) error) error {
	return on(ctx, func(location string) error {
		return withNode(ctx, location, func(b *bank.Bank, node *baton.Node) error {
			if err := errors.Join(openAccounts(ctx, b, node, accounts), node.CatchUp(ctx)); err != nil {
				return err
			}
			return use(b, node)
		})
	})
}

// A bookkeeper is a node, or the nodes of a service.
type bookkeeper interface {
	baton.Service
	CatchUp(context.Context) error
}

// settle adds to a tally the time that the subscriptions take to catch up, and audits the books.
func settle(ctx context.Context, b *bank.Bank, node bookkeeper, t *tally, before int64) error {
	began := time.Now()
	if err := node.CatchUp(ctx); err != nil {
		return err
	}
	t.Elapsed += time.Since(began)
	return audit(ctx, b, node, before+t.Deposited)
}

// inProcess runs a workload through the Go API.
func inProcess(on storage, w workload) harness.Side {
	return func(ctx context.Context, d time.Duration) (harness.Sample, error) {
		var t tally
		err := withBank(ctx, on, w.accounts, func(b *bank.Bank, node *baton.Node) (err error) {
			if t, err = drive(ctx, d, w.callers, w.calls(b, node)); err != nil {
				return err
			}
			return settle(ctx, b, node, &t, int64(w.accounts)*openingBalance)
		})
		return t.sample(), err
	}
}

// byMedian makes a side's figure its median latency.
func byMedian(side harness.Side) harness.Side {
	return func(ctx context.Context, d time.Duration) (harness.Sample, error) {
		sample, err := side(ctx, d)
		sample.Value = harness.Micros(sample.P50)
		return sample, err
	}
}

// rebuild fills a log for a time, and measures a rebuild of the statements from it.
func rebuild(ctx context.Context, d time.Duration) (sample harness.Sample, err error) {
	err = withBank(ctx, onFolder, accounts, func(b *bank.Bank, node *baton.Node) error {
		t, err := drive(ctx, d, callers, deposits.calls(b, node))
		if err := errors.Join(err, node.CatchUp(ctx)); err != nil {
			return err
		}
		began := time.Now()
		if err := node.Rebuild(ctx, b.Statements.Name()); err != nil {
			return err
		}
		t = tally{Answered: t.Answered + accounts, Deposited: t.Deposited, Elapsed: time.Since(began)}
		err = settle(ctx, b, node, &t, accounts*openingBalance)
		sample = t.sample()
		return err
	})
	return sample, err
}
