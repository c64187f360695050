package socketcmd

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/baton-go/baton/socket"
)

func echoCommand() *cobra.Command {
	var who identity
	var urls []string
	cmd := &cobra.Command{
		Use:   "echo --bind URL",
		Short: "Answer every request and message with its own parts",
		Long: `Run a ROUTER that answers every request, and every message, with its own parts.

It prints each URL once it listens there, and reports peers that fail on standard error.`,
		Example: "  baton socket echo --bind tcp://127.0.0.1:5555",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if len(urls) == 0 {
				return errors.New("say where to listen, as in --bind tcp://127.0.0.1:5555")
			}
			cmd.SilenceUsage = true
			return echo(cmd, who, urls)
		},
	}
	cmd.Flags().StringArrayVar(&urls, "bind", nil, "`URL` to listen on; port 0 picks a free one; can be repeated")
	who.addFlags(cmd, "PEM `file` of authorities; callers must then have a certificate from one")
	return cmd
}

func echo(cmd *cobra.Command, who identity, urls []string) (err error) {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	options, err := who.options()
	if err != nil {
		return err
	}
	router, err := socket.NewRouter(options)
	if err != nil {
		return err
	}

	var reporting sync.WaitGroup
	defer reporting.Wait()
	faults := router.Monitor(socket.HandshakeFailed, socket.Disconnected)
	reporting.Go(func() {
		for e := range faults.Events {
			if e.Kind == socket.HandshakeFailed || errors.Is(e.Err, socket.ErrProtocol) || errors.Is(e.Err, socket.ErrTimedOut) {
				cmd.PrintErrf("%s: %v\n", e.RemoteAddress, e.Err)
			}
		}
	})
	defer func() { err = errors.Join(err, router.Close()) }()

	for _, url := range urls {
		if secure(url) && who.cert == "" {
			return fmt.Errorf("%s needs --cert and --key", url)
		}
		if err := who.check(url); err != nil {
			return err
		}
		bound, err := router.Bind(url)
		if err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), bound)
	}
	return router.Serve(ctx, func(m socket.Message) {
		defer m.Release()
		if m.Token != 0 {
			_ = router.Respond(m.Token, m.Parts...) // the requester learns of a failure from its own completion
			return
		}
		// A peer that is slow to read its echoes is slowed down in turn, and loses none while it stays.
		for ctx.Err() == nil && errors.Is(router.Send(ctx, m.From, m.Parts...), socket.ErrBackpressured) {
		}
	})
}
