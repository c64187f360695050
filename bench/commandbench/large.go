package commandbench

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/bench/harness"
	"github.com/baton-go/baton/examples/bank"
)

const (
	largeAccounts     = 1_000_000
	entriesPerAccount = 10
	memoryLimit       = 1 << 30

	// keepVariable names a folder in which filled stores are kept for later runs.
	keepVariable = "BATON_BENCH_KEEP"
)

// A filled store's process is held here, since the collector would otherwise close its input.
type filled struct {
	keeper *process
	folder string
}

var filledStores = map[int]filled{}

// filledStore returns the folder of a bank with that many accounts, and ten times as many entries.
// It is filled once for a run, and takes only deposits of 1, so its log says what its books hold.
func filledStore(ctx context.Context, accounts int) (folder string, err error) {
	if store, ok := filledStores[accounts]; ok {
		return store.folder, nil
	}
	keeper, err := start(ctx, fillRole, strconv.Itoa(accounts))
	if err != nil {
		return "", err
	}
	if folder, err = await[string](keeper); err != nil {
		return "", errors.Join(err, keeper.stop())
	}
	filledStores[accounts] = filled{keeper, folder}
	return folder, nil
}

// fill is the role that fills a store, and removes it when the benchmark ends, however that does.
func fill(ctx context.Context, args []string) error {
	ctx = attend(ctx, func() {})
	accounts, err := strconv.Atoi(args[0])
	if err != nil {
		return err
	}
	use := func(folder string) error {
		err := withNode(ctx, folder, func(b *bank.Bank, node *baton.Node) error { return fillBank(ctx, b, node, accounts) })
		if err != nil {
			return err
		}
		err = report(folder)
		<-ctx.Done()
		return err
	}
	if kept := os.Getenv(keepVariable); kept != "" {
		return use(filepath.Join(kept, "bank-"+args[0]))
	}
	return onFolder(ctx, use)
}

func fillBank(ctx context.Context, b *bank.Bank, node *baton.Node, accounts int) error {
	status, err := node.Status(ctx)
	entries := int(status.Entries)
	if err != nil || entries >= accounts*entriesPerAccount {
		return errors.Join(err, node.CatchUp(ctx))
	}
	fmt.Fprintf(os.Stderr, "filling a store, from %d entries to %d\n", entries, accounts*entriesPerAccount)
	if entries < accounts {
		if err := openAccounts(ctx, b, node, accounts); err != nil {
			return err
		}
		entries = accounts
	}
	err = each(accounts*entriesPerAccount-entries, func(n int) error {
		return commit(ctx, node, b.Deposit.To(accountID(fillPayee(entries+n, accounts)), bank.Deposit{Amount: 1}), requestID())
	})
	return errors.Join(err, node.CatchUp(ctx))
}

// fillPayee picks the account of a fill's nth entry. Most come from a window that moves over the
// accounts and fits the caches, which saves minutes. The last tenth come from anywhere, so that
// the store is left as a random load leaves it.
func fillPayee(n, accounts int) int {
	const window = 10_000
	if n >= accounts*(entriesPerAccount-1) {
		return rand.IntN(accounts)
	}
	return ((n-accounts)/(entriesPerAccount-2) + rand.IntN(window)) % accounts
}

// filledBooks returns what the accounts of a filled store hold.
func filledBooks(ctx context.Context, node *baton.Node, accounts int) (int64, error) {
	status, err := node.Status(ctx)
	return int64(accounts)*(openingBalance-1) + int64(status.Entries), err
}

type largeReport struct {
	Tally      tally
	PeakMemory int64
}

// large runs deposits on a filled store, in a new process: with empty caches, and its own memory.
func large(ctx context.Context, d time.Duration) (sample harness.Sample, err error) {
	folder, err := filledStore(ctx, largeAccounts)
	if err != nil {
		return sample, err
	}
	err = withProcess(ctx, largeRole, []string{folder, d.String()}, func(_ *process, r largeReport) error {
		sample = r.Tally.sample()
		summary := fmt.Sprintf("the node peaked at %d MiB of resident memory, at %.0f commands/s", r.PeakMemory>>20, sample.Value)
		if r.PeakMemory > memoryLimit {
			return fmt.Errorf("%s; the limit is %d MiB", summary, memoryLimit>>20)
		}
		fmt.Fprintln(os.Stderr, "embedded-large:", summary)
		return nil
	})
	return sample, err
}

func driveLarge(ctx context.Context, args []string) error {
	ctx = attend(ctx, func() {})
	d, err := time.ParseDuration(args[1])
	if err != nil {
		return err
	}
	w := deposits
	w.accounts = largeAccounts
	var r largeReport
	err = withNode(ctx, args[0], func(b *bank.Bank, node *baton.Node) error {
		before, err := filledBooks(ctx, node, w.accounts)
		if err != nil {
			return err
		}
		err = profiledRole(func() (err error) {
			r.Tally, err = drive(ctx, d, w.callers, w.calls(b, node))
			return err
		})
		if err != nil {
			return err
		}
		return settle(ctx, b, node, &r.Tally, before)
	})
	if err != nil {
		return err
	}
	if r.PeakMemory, err = memoryOf(os.Getpid(), peakResident); err != nil {
		return err
	}
	return report(r)
}
