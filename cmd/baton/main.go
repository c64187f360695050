// Baton runs the demo, makes new services, and calls and operates running ones.
// docs/cli.md is the manual.
package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/baton-go/baton/cmd/baton/internal/admincmd"
	"github.com/baton-go/baton/cmd/baton/internal/apicmd"
	"github.com/baton-go/baton/cmd/baton/internal/scaffold"
	"github.com/baton-go/baton/cmd/baton/internal/socketcmd"
	"github.com/baton-go/baton/cmd/baton/internal/storecmd"
	"github.com/baton-go/baton/cmd/baton/internal/terminal"

	_ "github.com/baton-go/baton/broker/kafka"
	_ "github.com/baton-go/baton/broker/nats"
	_ "github.com/baton-go/baton/broker/nats/embedded"
	_ "github.com/baton-go/baton/broker/pulsar"
	_ "github.com/baton-go/baton/broker/rabbitmq"
	_ "github.com/baton-go/baton/store/postgres"
)

func main() { os.Exit(run(rootCommand())) }

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "baton",
		Short: "Send a command, and know when it is really done",
		Long: `Send a command, and know when it is really done. Begin with: baton demo

Exit codes: 0 done, 1 refused, 2 a mistake in the arguments, 3 the service cannot be reached,
4 it was reached, but the work is not known to be done.`,
		Version:      version().Version,
		SilenceUsage: true, SilenceErrors: true,
	}
	cobra.EnableCommandSorting = false
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Begin:", demoCommand(), scaffold.Command())
	group("Call a service:", apicmd.Commands()...)
	group("Operate a service:", admincmd.Commands()...)
	group("Look after a store:", storecmd.Commands()...)
	root.AddCommand(socketcmd.Command(), versionCommand())
	return root
}

// run returns the exit code. An error from before a command's work begins is a mistake of usage.
func run(root *cobra.Command) int {
	code := terminal.Usage
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		if err == nil {
			code = terminal.Refused
		}
		return err
	}
	cmd, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	fmt.Fprintln(root.ErrOrStderr(), "baton:", strings.TrimPrefix(err.Error(), "baton: "))
	if coded, ok := errors.AsType[interface {
		error
		ExitCode() int
	}](err); ok {
		return coded.ExitCode()
	}
	if code == terminal.Usage {
		fmt.Fprintf(root.ErrOrStderr(), "See `%s --help`.\n", cmd.CommandPath())
	}
	return code
}
