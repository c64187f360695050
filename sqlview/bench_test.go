package sqlview_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/sqlview"
)

// BenchmarkRebuild projects 20,000 events of 2,000 aggregates, with one statement for each.
func BenchmarkRebuild(b *testing.B) {
	const tills, sales = 2000, 10
	for name, source := range map[string]func(testing.TB) string{"sqlite": newSQLite, "postgres": newPostgres} {
		b.Run(name, func(b *testing.B) {
			s := defineTills()
			baton.On(sqlview.New(s.app, "sales", connect(b, source(b)), schema), func(tx *sqlview.Tx, e sold) error {
				return tx.Exec(`insert into {tills} values ($1, $2)`, fmt.Sprint(tx.Ref.ID, "/", e.Number), e.Number)
			})
			node := s.open(b, "memory://")
			var load sync.WaitGroup
			for _, id := range manyTills(tills) {
				load.Go(func() {
					for range sales {
						s.sellAt(b, node, id)
					}
				})
			}
			load.Wait()
			catchUp(b, node)
			for b.Loop() {
				check(b, node.Rebuild(b.Context(), "sales"))
				catchUp(b, node)
			}
			b.ReportMetric(float64(b.N*tills*sales)/b.Elapsed().Seconds(), "events/s")
		})
	}
}
