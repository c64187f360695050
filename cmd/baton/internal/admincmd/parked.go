package admincmd

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/cmd/baton/internal/terminal"
)

func parkedCommand() *cobra.Command {
	return define(&cobra.Command{
		Use:   "parked [SUBSCRIPTION]",
		Short: "List the work that subscriptions have set aside, and why",
	}, 0, 1, parked).cmd
}

type parkedList struct {
	Items []baton.Parked `json:"items"`
}

// parkedBy lists the parked work of the subscription that args name, or of all.
func (s *session) parkedBy(args []string) ([]baton.Parked, error) {
	list, err := get[parkedList](s, "parked")
	if err != nil || len(args) == 0 {
		return list.Items, err
	}
	items := slices.DeleteFunc(list.Items, func(p baton.Parked) bool { return !strings.EqualFold(p.Subscription, args[0]) })
	if len(items) == 0 && !strings.EqualFold(args[0], baton.Intake) {
		_, _, err = s.subscription(args[0]) // a misspelled name must not read as good news
	}
	return items, err
}

func parked(s *session, args []string) error {
	items, err := s.parkedBy(args)
	switch {
	case err != nil:
		return err
	case s.json:
		return terminal.JSON(s.cmd.OutOrStdout(), parkedList{items})
	case len(items) == 0:
		s.say("Nothing is parked.")
	}
	for i, p := range items {
		if i > 0 {
			s.say("")
		}
		s.say("%s parked %s%s, %s ago", p.Subscription, name(p.Ref), place(&p), time.Since(p.Since).Round(time.Second))
		next := "waits for an operator"
		if !p.Next.IsZero() {
			next = "retried by itself in " + max(time.Until(p.Next), 0).Round(time.Second).String()
		}
		rows := [][]string{
			{"  error", p.Error},
			{"  next", next + "; " + counted(p.Retries, "retry", "retries") + " so far"},
			{"  retry", s.hint("retry", p.Ref.Tenant, p.Subscription, p.Ref.Aggregate, p.Ref.ID)},
			{"  skip", s.hint("skip", p.Ref.Tenant, p.Subscription, p.Ref.Aggregate, p.Ref.ID, p.RequestID)},
		}
		if p.Version > 0 {
			rows = append(rows, []string{"  chain", s.hint("trace", p.Ref.Tenant, p.Ref.Aggregate, p.Ref.ID, p.RequestID)})
		}
		s.table(rows)
	}
	return nil
}

// place says which commit failed. A message from the broker has none.
func place(p *baton.Parked) string {
	if p.Version == 0 {
		return ""
	}
	return " at version " + strconv.FormatUint(p.Version, 10)
}
