package postgres_test

import (
	"context"
	"fmt"
	"log"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/examples/bank"
	"github.com/baton-go/baton/store/postgres"
)

// All the nodes that open one database and schema are a cluster. The password is in $PGPASSWORD.
func Example() {
	ctx := context.Background()
	node, err := baton.Open(ctx, bank.New().App, baton.Config{Store: "postgres://bank@db.example/services?schema=bank"})
	if err != nil {
		log.Fatal(err)
	}
	if err := node.Stop(ctx); err != nil {
		log.Fatal(err)
	}
}

// If the nodes' own role may not create tables, migrate under one that may.
func ExampleMigrate() {
	before, after, err := postgres.Migrate(context.Background(), "postgres://owner@db.example/services?schema=bank")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("the schema went from version %d to %d\n", before, after)
}
