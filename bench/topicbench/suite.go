// Package topicbench measures commands on the topic route, beside plain publishes to the same broker.
package topicbench

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/bench/harness"
	"github.com/baton-go/baton/broker"
	"github.com/baton-go/baton/broker/nats/embedded"
	"github.com/baton-go/baton/examples/bank"
)

const (
	accounts    = 10_000
	callers     = 256
	messageSize = 330 // about that of a deposit on the topic
)

// Suite has the scenario "topic".
func Suite() harness.Suite {
	return harness.Suite{Scenarios: []harness.Scenario{
		{Name: "topic", Unit: "commands/s", Target: 0.4, Duration: 10 * time.Second, Ours: inFolder(commands), Baseline: inFolder(publishes)},
	}}
}

func inFolder(side func(ctx context.Context, d time.Duration, folder string) (harness.Sample, error)) harness.Side {
	return func(ctx context.Context, d time.Duration) (harness.Sample, error) {
		folder, err := os.MkdirTemp("", "baton-bench-")
		if err != nil {
			return harness.Sample{}, err
		}
		defer os.RemoveAll(folder)
		return side(ctx, d, folder)
	}
}

func anyAccount() string { return strconv.Itoa(rand.IntN(accounts)) }

func commands(ctx context.Context, d time.Duration, folder string) (_ harness.Sample, err error) {
	b := bank.New()
	node, err := baton.Open(ctx, b.App, baton.Config{Store: folder, Broker: "embedded", TopicRoute: []string{b.Accounts.Name()}})
	if err != nil {
		return harness.Sample{}, err
	}
	defer func() { err = errors.Join(err, node.Stop(context.WithoutCancel(ctx))) }()
	execute := func(c baton.Command) error {
		_, err := node.Execute(ctx, c, baton.Wait("committed"), baton.RequestID(strconv.FormatUint(rand.Uint64(), 32)))
		return err
	}
	err = inParallel(func(caller int) (err error) {
		for n := caller; n < accounts && err == nil; n += callers {
			err = execute(b.Open.To(strconv.Itoa(n), bank.Open{Owner: "owner"}))
		}
		return err
	})
	if err != nil {
		return harness.Sample{}, err
	}

	began := time.Now()
	latencies, err := drive(d, func() error { return execute(b.Deposit.To(anyAccount(), bank.Deposit{Amount: 1})) })
	if err = errors.Join(err, node.CatchUp(ctx)); err != nil {
		return harness.Sample{}, err
	}
	return sample(latencies, time.Since(began)), checkTotal(ctx, b, node, int64(len(latencies)))
}

func checkTotal(ctx context.Context, b *bank.Bank, node *baton.Node, deposited int64) error {
	var total int64
	for page := (baton.Selection{Limit: baton.MaxPage}); ; {
		statements, next, err := b.Statements.List(ctx, node, page)
		if err != nil {
			return err
		}
		for _, s := range statements {
			total += s.Value.Balance
		}
		if page.After = next; next == "" {
			break
		}
	}
	if total != deposited {
		return fmt.Errorf("the balances add up to %d, but %d were deposited", total, deposited)
	}
	return nil
}

func publishes(ctx context.Context, d time.Duration, folder string) (_ harness.Sample, err error) {
	b, err := broker.Open(ctx, embedded.URL(folder), broker.Config{})
	if err != nil {
		return harness.Sample{}, err
	}
	defer func() { err = errors.Join(err, b.Shutdown(context.WithoutCancel(ctx))) }()
	topic, err := broker.Declare[[]byte](ctx, b, broker.Profile{Name: "plain", Shards: 8})
	if err != nil {
		return harness.Sample{}, err
	}
	body, began := make([]byte, messageSize), time.Now()
	latencies, err := drive(d, func() error { return topic.Publish(ctx, broker.Message[[]byte]{Key: anyAccount(), Value: body}) })
	return sample(latencies, time.Since(began)), err
}

// drive has the callers make blocking calls for a time, and returns how long each took.
func drive(d time.Duration, call func() error) (all []time.Duration, err error) {
	var latencies [callers][]time.Duration
	until := time.Now().Add(d)
	err = inParallel(func(caller int) (err error) {
		for sent := time.Now(); sent.Before(until) && err == nil; sent = time.Now() {
			err = call()
			latencies[caller] = append(latencies[caller], time.Since(sent))
		}
		return err
	})
	for _, own := range latencies {
		all = append(all, own...)
	}
	return all, err
}

func inParallel(f func(caller int) error) error {
	var (
		all     sync.WaitGroup
		first   sync.Once
		failure error
	)
	for caller := range callers {
		all.Go(func() {
			if err := f(caller); err != nil {
				first.Do(func() { failure = err })
			}
		})
	}
	all.Wait()
	return failure
}

func sample(latencies []time.Duration, elapsed time.Duration) harness.Sample {
	p50, p99 := harness.Percentiles(latencies)
	return harness.Sample{Value: float64(len(latencies)) / elapsed.Seconds(), P50: p50, P99: p99}
}
