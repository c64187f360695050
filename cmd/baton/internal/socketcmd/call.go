package socketcmd

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/baton-go/baton/socket"
)

func callCommand() *cobra.Command {
	var who identity
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "call URL PART...",
		Short: "Send one request to a ROUTER and print the reply",
		Long: `Send one request to a ROUTER, with a part for each argument, and print each part of the reply on a line.

Put -- before parts that start with a dash.`,
		Example: "  baton socket call tcp://127.0.0.1:5555 hello world",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) < 2 {
				return errors.New("give a URL and at least one part, as in: tcp://127.0.0.1:5555 hello")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if timeout <= 0 {
				return errors.New("--timeout must be more than zero")
			}
			cmd.SilenceUsage = true
			ctx, cancel := context.WithTimeout(cmd.Context(), timeout)
			defer cancel()
			reply, err := call(ctx, who, args[0], args[1:])
			for _, part := range reply.Parts {
				if _, err := fmt.Fprintf(cmd.OutOrStdout(), "%s\n", part); err != nil {
					return err
				}
			}
			return err
		},
	}
	cmd.Flags().DurationVar(&timeout, "timeout", 5*time.Second, "how long to wait for the connection and the reply")
	who.addFlags(cmd, "PEM `file` of the authorities to trust (default the system's)")
	return cmd
}

func call(ctx context.Context, who identity, url string, texts []string) (socket.Message, error) {
	options, err := who.options()
	if err = errors.Join(err, who.check(url)); err != nil {
		return socket.Message{}, err
	}
	options.SendTimeout, options.Linger = socket.Unlimited, 100*time.Millisecond
	dealer, err := socket.NewDealer(options)
	if err != nil {
		return socket.Message{}, err
	}
	defer dealer.Close()
	if err := connect(ctx, dealer, url); err != nil {
		return socket.Message{}, err
	}
	// A reply waits for any data ahead of it, such as a probe. Serve fails only if the call is already over.
	go func() { _ = dealer.Serve(ctx, socket.Message.Release) }()
	parts := make([][]byte, len(texts))
	for i, text := range texts {
		parts[i] = []byte(text)
	}
	return dealer.Call(ctx, parts...)
}

// connect waits for a server that is still starting, but not for one that has refused the handshake.
func connect(ctx context.Context, dealer *socket.Dealer, url string) error {
	monitor := dealer.Monitor(socket.Ready, socket.HandshakeFailed, socket.Retrying)
	defer monitor.Close()
	if err := dealer.Connect(url); err != nil {
		return err
	}
	for why := errors.New("no handshake in time: is a socket of that scheme there?"); ; {
		select {
		case e := <-monitor.Events:
			if e.Kind == socket.Ready {
				return nil
			}
			if why = e.Err; e.Kind == socket.Retrying {
				continue
			}
		case <-ctx.Done():
		}
		return fmt.Errorf("connecting to %s: %w", url, why)
	}
}
