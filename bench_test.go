package baton_test

import (
	"context"
	"math/rand/v2"
	"runtime"
	"strconv"
	"testing"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/examples/bank"
)

// BenchmarkDeposit is for profiles. The figures that count come from scripts/bench.
func BenchmarkDeposit(b *testing.B) {
	bk, ctx := bank.New(), context.Background()
	node, err := baton.Open(ctx, bk.App, baton.Config{Store: b.TempDir()})
	if err != nil {
		b.Fatal(err)
	}
	defer node.Stop(ctx) //nolint:errcheck // nothing is read afterwards
	ids := make([]string, 10_000)
	for i := range ids {
		ids[i] = "account-" + strconv.Itoa(i)
		if _, err := node.Accept(ctx, bk.Open.To(ids[i], bank.Open{Owner: "owner"})); err != nil {
			b.Fatal(err)
		}
	}
	if err := node.CatchUp(ctx); err != nil {
		b.Fatal(err)
	}
	before, _ := node.Status(ctx)
	b.SetParallelism(256 / runtime.GOMAXPROCS(0))
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if _, err := node.Execute(ctx, bk.Deposit.To(ids[rand.IntN(len(ids))], bank.Deposit{Amount: 1}), baton.Wait("committed")); err != nil {
				b.Error(err)
			}
		}
	})
	after, _ := node.Status(ctx)
	b.ReportMetric(float64(b.N)/float64(after.Commits-before.Commits), "commands/commit")
}
