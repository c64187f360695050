package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/cmd/baton/internal/apicmd"
	"github.com/baton-go/baton/cmd/baton/internal/terminal"
	"github.com/baton-go/baton/examples/bank"
	"github.com/baton-go/baton/server"
)

const tourAmount, tourBalance = 25, 1000

// A demo is the bank, and its tour.
type demo struct {
	*bank.Bank
	cmd          *cobra.Command
	noTour, json bool
}

func demoCommand() *cobra.Command {
	d := &demo{Bank: bank.New()}
	d.cmd = server.Command(d.App, server.OnReady(d.greet), server.Flags(func(flags *flag.FlagSet) {
		flags.BoolVar(&d.noTour, "no-tour", false, "only serve")
		flags.BoolVar(&d.json, "json", false, "print JSON: the tour's results, and then the addresses")
	}))
	d.cmd.Use, d.cmd.Short = "demo", "Serve a small bank, and watch a transfer reach each hop"
	return d.cmd
}

func (d *demo) greet(ctx context.Context, r server.Running) error {
	out, prose := d.cmd.OutOrStdout(), d.cmd.OutOrStdout()
	if d.json || d.noTour {
		prose = io.Discard
	}
	var requestID string
	if !d.noTour {
		var err error
		// A visitor may have frozen an account since the last tour; that is no reason not to serve.
		if requestID, err = d.tour(ctx, r.Node, prose); err != nil {
			terminal.Say(d.cmd.ErrOrStderr(), "The tour's transfer did not go through: %v", err)
		}
	}
	if d.json {
		return terminal.JSON(out, r)
	}
	if r.Admin != "" {
		fmt.Fprintf(prose, "\nThe console:    %s", r.Admin)
	}
	if r.Admin != "" && requestID != "" {
		query := url.Values{"aggregate": {"account"}, "id": {"alice"}, "requestId": {requestID}}
		fmt.Fprintf(prose, "\nThis transfer:  %s/#/chain?%s", r.Admin, query.Encode())
	}
	fmt.Fprintf(prose, `
The API:        %[1]s/_baton/docs

Send one yourself, from another terminal:

  curl %[1]s/bank/account/alice/transfer -H 'Baton-Wait: settled' -d '{"to": "bob", "amount": 5}'%[2]s

Ctrl-C stops the demo.
`, r.API, d.curlCredential())
	return nil
}

func (d *demo) curlCredential() string {
	for _, name := range []string{"token", "token-file", "jwt-issuer"} {
		if d.cmd.Flag(name).Changed {
			return ` -H "Authorization: Bearer $BATON_TOKEN"`
		}
	}
	return ""
}

func (d *demo) tour(ctx context.Context, node *baton.Node, prose io.Writer) (requestID string, err error) {
	if err := d.prepare(ctx, node); err != nil {
		return "", err
	}
	fmt.Fprintf(prose, "\nAlice sends Bob %d, and waits until his statement shows it:\n\n  %s\n\n", tourAmount, bank.TransferChain)
	began := time.Now()
	for r, err := range node.Stream(ctx, d.Transfer.To("alice", bank.Transfer{To: "bob", Amount: tourAmount}), baton.Wait(bank.TransferChain)) {
		requestID = cmp.Or(requestID, r.RequestID)
		if apicmd.PrintHop(prose, time.Since(began), &r); d.json {
			err = errors.Join(err, terminal.JSON(d.cmd.OutOrStdout(), r))
		}
		if err != nil {
			return requestID, err
		}
	}
	statement, err := d.Statements.Get(ctx, node, "bob")
	if err == nil {
		fmt.Fprintf(prose, "\nBob's statement now has a balance of %d.\n", statement.Value.Balance)
	}
	return requestID, err
}

// prepare sees that both accounts exist and that Alice can pay, whatever earlier runs have left.
func (d *demo) prepare(ctx context.Context, node *baton.Node) error {
	for _, open := range []baton.Command{d.Open.To("alice", bank.Open{Owner: "Alice", Balance: tourBalance}), d.Open.To("bob", bank.Open{Owner: "Bob"})} {
		if _, err := node.Execute(ctx, open); err != nil && !errors.Is(err, baton.ErrExists) {
			return err
		}
	}
	alice, err := d.Accounts.Get(ctx, node, "alice")
	if err == nil && alice.Value.Balance < tourAmount {
		_, err = node.Execute(ctx, d.Deposit.To("alice", bank.Deposit{Amount: tourBalance}))
	}
	return err
}
