package sqlview_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	_ "modernc.org/sqlite"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/examples/bank"
	"github.com/baton-go/baton/sqlview"
)

func Example() {
	ctx, b := context.Background(), bank.New()
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	db.SetMaxOpenConns(1) // each connection would have a database of its own

	takings := sqlview.New(b.App, "takings", db, `create table {daily} (day text primary key, amount bigint not null)`)
	baton.On(takings, func(tx *sqlview.Tx, e bank.Deposited) error {
		return tx.Exec(`insert into {daily} values ($1, $2) on conflict (day) do update set amount = {daily}.amount + $2`,
			tx.Time.Format("2006-01-02"), e.Amount)
	})

	node, err := baton.Open(ctx, b.App, baton.Config{Store: "memory://"})
	if err != nil {
		log.Fatal(err)
	}
	for _, id := range []string{"alice", "bob"} {
		for _, command := range []baton.Command{b.Open.To(id, bank.Open{Owner: id}), b.Deposit.To(id, bank.Deposit{Amount: 20})} {
			if _, err := node.Execute(ctx, command, baton.Wait("handled(takings)")); err != nil {
				log.Fatal(err)
			}
		}
	}
	var total int64
	err = db.QueryRow(`select sum(amount) from daily`).Scan(&total)
	fmt.Println(total, err, node.Stop(ctx))
	// Output: 40 <nil> <nil>
}
