package admincmd

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/cmd/baton/internal/terminal"
)

func traceCommand() *cobra.Command {
	s := define(&cobra.Command{
		Use:   "trace AGGREGATE ID REQUEST-ID",
		Short: "Show all that a request has caused, as a tree",
		Long: `Show all that a request has caused, as a tree: its commands, and what each subscription made of them.

Times count from the first commit. The store has them for commits and sagas' steps only.
It exits with 4 if part of the chain is parked.`,
		Example: "  baton trace account alice pay-17",
	}, 3, 3, trace)
	s.addTenantFlag()
	return s.cmd
}

func trace(s *session, args []string) error {
	query := queryOf(s.ref(args[0], args[1]))
	query.Set("requestId", args[2])
	root, err := get[baton.Trace](s, "trace?"+query.Encode())
	if errors.Is(err, baton.ErrNoSuchRequest) {
		return terminal.Exit(terminal.Refused, "%v; to see the aggregate's requests, run: %s", err, s.hint("tail --from start", s.tenant, args[0], args[1]))
	}
	if err != nil {
		return err
	}
	t := tree{session: s, began: root.Time}
	if t.command(&root, "", ""); s.json {
		err = terminal.JSON(s.cmd.OutOrStdout(), root)
	} else {
		s.say("request %s, at %s", terminal.ShellWord(root.RequestID), root.Time.Format(time.RFC3339Nano))
		s.table(t.rows)
	}
	if err == nil && t.retry != "" {
		return terminal.Exit(terminal.Unfinished, "part of the chain is parked; once the cause is gone, run: %s", t.retry)
	}
	return err
}

type tree struct {
	*session
	began time.Time
	rows  [][]string
	retry string // the command that frees the first parked part
}

func (t *tree) add(label string, at time.Time, detail string) {
	var offset string
	if !at.IsZero() {
		offset = "+" + terminal.Rounded(at.Sub(t.began))
	}
	t.rows = append(t.rows, []string{label, offset, detail})
}

// branch returns what precedes the ith of count children, and what precedes all that is under it.
func branch(indent string, i, count int) (lead, under string) {
	if i == count-1 {
		return indent + "└─ ", indent + "   "
	}
	return indent + "├─ ", indent + "│  "
}

func (t *tree) command(c *baton.Trace, lead, indent string) {
	detail := outcome(c.Version, c.Events, c.Error)
	switch {
	case c.Status == "":
		detail = "pending"
	case c.Time.IsZero() && c.Error == nil:
		detail = "committed by " + c.Ref.Context
	}
	if c.Compensation {
		detail += " (compensation)"
	}
	t.add(lead+c.Command+" → "+name(c.Ref), c.Time, detail)
	for i, h := range c.Handlings {
		lead, under := branch(indent, i, len(c.Handlings))
		if detail = h.State; h.Error != "" {
			detail += ": " + h.Error
		}
		if h.Omitted > 0 {
			detail += fmt.Sprintf(" (%d more commands are not shown)", h.Omitted)
		}
		if h.State == "parked" && t.retry == "" {
			t.retry = t.hint("retry", c.Ref.Tenant, h.Subscription, c.Ref.Aggregate, c.Ref.ID)
		}
		t.add(lead+h.Subscription, h.Time, detail)
		for j := range h.Commands {
			lead, under := branch(under, j, len(h.Commands))
			t.command(&h.Commands[j], lead, under)
		}
	}
}
