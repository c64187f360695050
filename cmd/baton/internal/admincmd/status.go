package admincmd

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/cmd/baton/internal/terminal"
	"github.com/baton-go/baton/internal/adminapi"
)

func statusCommand() *cobra.Command {
	return define(&cobra.Command{
		Use:   "status",
		Short: "Show a service's nodes, subscriptions and problems",
		Long: `Show a service's nodes, subscriptions and problems.

It exits with 4 if the service is unhealthy or has parked work, and with 3 if it cannot be reached.`,
	}, 0, 0, status).cmd
}

func status(s *session, _ []string) error {
	status, err := get[adminapi.Status](s, "status")
	if err != nil {
		return err
	}
	if s.json {
		err = terminal.JSON(s.cmd.OutOrStdout(), status)
	} else {
		s.printStatus(&status)
	}
	switch {
	case err != nil:
		return err
	case !status.Healthy:
		return terminal.Exit(terminal.Unfinished, "the service is unhealthy; its nodes' logs have the details")
	case status.Parked > 0:
		return terminal.Exit(terminal.Unfinished, "there is parked work; to see it, run: %s", s.hint("parked", ""))
	}
	return nil
}

func (s *session) printStatus(status *adminapi.Status) {
	health := "healthy"
	if !status.Healthy {
		health = "UNHEALTHY"
	}
	s.say("%s is %s: %s, %s in the log, %s on this node", status.Context, health,
		counted(len(status.Members), "node", "nodes"), counted(status.Entries, "entry", "entries"), counted(status.Waits, "wait", "waits"))
	for _, problem := range status.Problems {
		s.say("  ! %s", problem.Message)
	}

	rows := [][]string{nil, {"NODE", "PARTITIONS", "ADDRESS", ""}}
	for _, m := range status.Members {
		var notes []string
		if m.Node == status.Node {
			notes = append(notes, "this one")
		}
		if m.Draining {
			notes = append(notes, "stopping")
		}
		rows = append(rows, []string{m.Node, fmt.Sprintf("%d of %d", len(m.Partitions), status.Partitions), m.Address, strings.Join(notes, ", ")})
	}
	rows = append(rows, nil, []string{"SUBSCRIPTION", "KIND", "LAG", "OLDEST", "PARKED", "STATE"})
	for _, sub := range status.Subscriptions {
		progress, oldest := status.Progress(sub.Name), "-"
		if progress.LagSeconds > 0 {
			oldest = terminal.Rounded(time.Duration(progress.LagSeconds * float64(time.Second)))
		}
		rows = append(rows, []string{sub.Name, sub.Kind, strconv.FormatUint(sub.Lag, 10), oldest, strconv.Itoa(sub.Parked), stateOf(sub, progress.Stalled, status.Entries)})
	}
	s.table(rows)
}

func stateOf(sub baton.SubscriptionStatus, stalled bool, entries uint64) string {
	switch {
	case sub.Unrun:
		return "not in this build"
	case stalled:
		return "STALLED"
	case sub.Trouble != "":
		return "retrying"
	case sub.Rebuilding:
		return fmt.Sprintf("rebuilding, %d%%", 100*(entries-min(sub.Lag, entries))/max(entries, 1))
	}
	return "running"
}
