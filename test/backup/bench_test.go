package backup_test

import (
	"flag"
	"fmt"
	"sync"
	"testing"

	"github.com/baton-go/baton/examples/bank"
	"github.com/baton-go/baton/internal/pgtest"
)

var entries = flag.Int("entries", 100_000, "how many the benchmark's log has, a hundred for each account")

func BenchmarkBackup(b *testing.B) {
	const callers, perAccount = 250, 100
	branch := newBranch()
	node := branch.open(b, b.TempDir())
	var load sync.WaitGroup
	for caller := range callers {
		load.Go(func() {
			for i := caller * perAccount; i < *entries; i += callers * perAccount {
				id := fmt.Sprint(i)
				send(b, node, branch.Open.To(id, bank.Open{Owner: id}))
				for amount := range int64(perAccount - 1) {
					send(b, node, branch.Deposit.To(id, bank.Deposit{Amount: amount + 1}))
				}
			}
		})
	}
	load.Wait()
	catchUp(b, node)
	data := backUp(b, node)
	check(b, node.Stop(b.Context()))

	for _, kind := range []struct {
		name     string
		location func(testing.TB) string
	}{{"folder", testing.TB.TempDir}, {"postgres", pgtest.URL}} {
		b.Run(kind.name, func(parent *testing.B) {
			var location string
			parent.Run("restore", func(b *testing.B) {
				for b.Loop() {
					location = kind.location(parent)
					check(b, restore(b.Context(), location, data, quietly))
				}
			})
			parent.Run("verify", func(b *testing.B) {
				for b.Loop() {
					problems(b, location)
				}
			})
			parent.Run("backup", func(b *testing.B) {
				node := branch.open(b, location)
				for b.Loop() {
					backUp(b, node)
				}
				b.ReportMetric(float64(len(data))/float64(*entries), "B/entry")
			})
		})
	}
}
