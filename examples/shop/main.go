// Command shop is two services that share a broker and nothing else: orders, and stock.
//
//	go run ./examples/shop
//
// starts a NATS server, a stand-in for a payment provider, and each service in a process of its
// own. It places a few orders, shows how each ends, and serves until it is interrupted.
// "shop orders" and "shop stock" run one service, with the flags of package server.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	_ "github.com/baton-go/baton/broker/kafka"
	_ "github.com/baton-go/baton/broker/nats"
	_ "github.com/baton-go/baton/broker/pulsar"
	_ "github.com/baton-go/baton/broker/rabbitmq"
	"github.com/baton-go/baton/examples/shop/orders"
	"github.com/baton-go/baton/examples/shop/provider"
	"github.com/baton-go/baton/examples/shop/stock"
	"github.com/baton-go/baton/server"
)

const salesVariable = "SHOP_SALES_FILE"

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "shop:", err)
		os.Exit(1)
	}
}

func run() error {
	sales, err := orders.OpenSales(cmp.Or(os.Getenv(salesVariable), "sales.db"))
	if err != nil {
		return err
	}
	defer sales.Close()

	payments, stocks := &provider.Client{}, stock.New()
	ordersCommand := server.Command(orders.New(payments, sales).App, server.OnReady(announce), server.Flags(func(flags *flag.FlagSet) {
		flags.StringVar(&payments.URL, "provider", "http://127.0.0.1:8070", "the payment provider's `URL`")
	}))
	stockCommand := server.Command(stocks.App, server.OnReady(announce), server.Flags(func(flags *flag.FlagSet) {
		flags.DurationVar(&stocks.HoldFor, "hold", stocks.HoldFor, "how long a hold lasts")
	}))
	ordersCommand.Use, stockCommand.Use = "orders", "stock"

	var brokerURL string
	shop := &cobra.Command{
		Use: "shop", Short: "Run the whole shop, and place a few orders", Args: cobra.NoArgs, SilenceUsage: true, SilenceErrors: true,
		RunE: func(cmd *cobra.Command, _ []string) error { return launch(cmd.Context(), brokerURL) },
	}
	shop.Flags().StringVar(&brokerURL, "broker", "", "a broker's `URL` (default a NATS server of the shop's own)")
	shop.CompletionOptions.DisableDefaultCmd = true
	shop.AddCommand(ordersCommand, stockCommand)
	return shop.ExecuteContext(lifetime())
}
