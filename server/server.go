// Package server runs an app as a service: flags, BATON_* variables, the API and admin ports,
// authentication, and a clean stop on a signal. docs/running.md is the manual.
//
//	func main() { server.Main(app) }
//
// Only the embedded store is linked. For another, or for a broker, add its blank import.
package server

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/auth"
)

// Main runs the service until SIGINT or SIGTERM. If it cannot start, or its stop leaves work
// unfinished, it says why and exits with 1; for a bad flag, with 2.
func Main(app *baton.App, options ...Option) {
	cmd := Command(app, options...)
	if err := cmd.Execute(); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", cmd.Name(), err)
		if usage, ok := err.(usageError); ok { //nolint:errorlint // nothing wraps it
			os.Exit(usage.ExitCode())
		}
		os.Exit(1)
	}
}

// Command is [Main] as a command, for a program that has others, and for tests.
// It also stops when its context ends.
func Command(app *baton.App, options ...Option) *cobra.Command {
	s := &service{app: app}
	cmd := &cobra.Command{
		Use:          filepath.Base(os.Args[0]),
		Short:        "Serve " + app.Context(),
		Long:         "Serve " + app.Context() + ".\n\nEach flag can also be set by a variable: --admin-token by BATON_ADMIN_TOKEN, and so on.",
		SilenceUsage: true, SilenceErrors: true,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return usageError{fmt.Errorf("%q is not a flag, and there are no other arguments; see --help", args[0])}
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := readVariables(cmd.Flags()); err != nil {
				return usageError{err}
			}
			ctx, release := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer release()
			context.AfterFunc(ctx, release) // so that a second signal ends the process at once
			return s.run(ctx, cmd.ErrOrStderr())
		},
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return usageError{fmt.Errorf("%w; see --help", err)} })
	s.flags.define(cmd.Flags())
	s.ownFlags = flag.NewFlagSet("", flag.ContinueOnError)
	for _, option := range options {
		option.apply(s)
	}
	s.ownFlags.VisitAll(func(f *flag.Flag) {
		if cmd.Flags().Lookup(f.Name) != nil {
			s.mistake = fmt.Errorf("the flag --%s is package server's own; give yours another name", f.Name)
		}
		cmd.Flags().AddGoFlag(f)
	})
	return cmd
}

type usageError struct{ error }

func (usageError) ExitCode() int { return 2 }

// An Option adds to a service. Each may be given more than once.
type Option struct{ apply func(*service) }

// Flags defines flags of your own. Each gets a BATON_* variable too.
func Flags(define func(*flag.FlagSet)) Option {
	return Option{func(s *service) { define(s.ownFlags) }}
}

// Configure changes the node's configuration, once the flags have been read into it.
// An error fails the start.
func Configure(change func(*baton.Config) error) Option {
	return Option{func(s *service) { s.configure = append(s.configure, change) }}
}

// Authenticate adds an authenticator, which is tried after those that the flags set up.
func Authenticate(authenticate auth.Authenticator) Option {
	return Option{func(s *service) {
		if authenticate != nil {
			s.authenticators = append(s.authenticators, authenticate)
		}
	}}
}

// Routes adds routes to the API port, behind its authentication. For a caller's own rights,
// use node.Outside(auth.PrincipalOf(r)).
func Routes(add func(*http.ServeMux, *baton.Node)) Option {
	return Option{func(s *service) { s.routes = append(s.routes, add) }}
}

// PublicRoutes is [Routes] without authentication, for a webhook that checks its own signature.
func PublicRoutes(add func(*http.ServeMux, *baton.Node)) Option {
	return Option{func(s *service) { s.publicRoutes = append(s.publicRoutes, add) }}
}

// Middleware wraps all that the API port serves, and so runs before authentication. The first
// given is the outermost. If it wraps the ResponseWriter, that needs an Unwrap method.
func Middleware(wrap func(http.Handler) http.Handler) Option {
	return Option{func(s *service) { s.middleware = append(s.middleware, wrap) }}
}

// OnReady runs beside the service once its ports are open. Ctx ends when the stop begins, and the
// stop waits for run to return. An error before then stops the service.
func OnReady(run func(ctx context.Context, r Running) error) Option {
	return Option{func(s *service) { s.onReady = append(s.onReady, run) }}
}

// Running is a service that has started. A port that is off has an empty address.
type Running struct {
	Node *baton.Node `json:"-"`
	// API and Admin are URLs; Socket is a host and a port.
	API    string `json:"api"`
	Admin  string `json:"admin,omitempty"`
	Socket string `json:"socket,omitempty"`
}
