// Package apicmd is the commands that call a running service's HTTP API.
package apicmd

import (
	"cmp"
	"io"

	"github.com/spf13/cobra"

	"github.com/baton-go/baton/cmd/baton/internal/terminal"
)

const defaultURL = "http://127.0.0.1:8080"

// Commands returns send, wait, get, events and load.
func Commands() []*cobra.Command {
	return []*cobra.Command{sendCommand(), waitCommand(), getCommand(), eventsCommand(), loadCommand()}
}

// A session is one run of a command.
type session struct {
	api
	cmd            *cobra.Command
	out            io.Writer
	json           bool
	urlFlag, token string
}

// define gives cmd the flags that all have, and has it take from least to most arguments.
func define(cmd *cobra.Command, least, most int, run func(*session, []string) error) {
	s := &session{cmd: cmd}
	cmd.Flags().StringVar(&s.urlFlag, "url", "", "the service's API (default $BATON_URL, or "+defaultURL+")")
	cmd.Flags().StringVar(&s.token, "token", "", "a bearer token (default $BATON_TOKEN)")
	cmd.Flags().BoolVar(&s.json, "json", false, "print JSON, one value a line")
	cmd.ValidArgsFunction = s.complete
	cmd.Args = terminal.Args(least, most)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		s.out = cmd.OutOrStdout()
		return run(s, args)
	}
}

// connect comes after the arguments are checked, so that a mistake in them is named first.
func (s *session) connect() error {
	return s.api.connect(s.cmd.Context(), cmp.Or(terminal.Setting(s.urlFlag, "BATON_URL"), defaultURL), terminal.Setting(s.token, "BATON_TOKEN"))
}

func addWaitFlags(cmd *cobra.Command, c *call, defaultPlan, usage string) {
	cmd.Flags().StringVarP(&c.wait, "wait", "w", defaultPlan, "the `plan`: accepted, committed, snapshot, handled(NAME) or settled, joined by >"+usage)
	cmd.Flags().DurationVar(&c.timeout, "timeout", 0, "how long to wait (default the service's, 10s)")
	_ = cmd.RegisterFlagCompletionFunc("wait", cobra.FixedCompletions([]string{"accepted", "committed", "snapshot", "settled"}, cobra.ShellCompDirectiveNoFileComp))
}
