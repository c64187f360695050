// Package admincmd is the operator's commands, which call a running service's admin port.
package admincmd

import (
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/cmd/baton/internal/terminal"
)

// Commands returns status, tail, trace, parked, retry, skip and rebuild.
func Commands() []*cobra.Command {
	return []*cobra.Command{statusCommand(), tailCommand(), traceCommand(), parkedCommand(), retryCommand(), skipCommand(), rebuildCommand()}
}

// A session is one run of a command.
type session struct {
	Admin
	cmd    *cobra.Command
	json   bool
	tenant string
}

// define gives cmd the flags that all have, and has it take from least to most arguments.
func define(cmd *cobra.Command, least, most int, run func(*session, []string) error) *session {
	s := &session{cmd: cmd}
	s.AddFlags(cmd)
	cmd.Flags().BoolVar(&s.json, "json", false, "print JSON")
	cmd.Args = terminal.Args(least, most)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cmd.SilenceUsage = true
		return run(s, args)
	}
	return s
}

func (s *session) addTenantFlag() {
	s.cmd.Flags().StringVar(&s.tenant, "tenant", "", "the aggregate's tenant")
}

func (s *session) ref(aggregate, id string) baton.Ref {
	return baton.Ref{Aggregate: strings.TrimSpace(aggregate), Tenant: s.tenant, ID: id}
}

func queryOf(ref baton.Ref) url.Values {
	return url.Values{"aggregate": {ref.Aggregate}, "tenant": {ref.Tenant}, "id": {ref.ID}}
}

// hint returns a command line that can be pasted into a shell, and reaches the same service.
func (s *session) hint(command, tenant string, args ...string) string {
	words := []string{"baton", command}
	if s.address != "" {
		words = append(words, "--admin", terminal.ShellWord(s.address))
	}
	if tenant != "" {
		words = append(words, "--tenant", terminal.ShellWord(tenant))
	}
	flagsEnded := false
	for _, arg := range args {
		if strings.HasPrefix(arg, "-") && !flagsEnded {
			words, flagsEnded = append(words, "--"), true
		}
		words = append(words, terminal.ShellWord(arg))
	}
	return strings.Join(words, " ")
}
