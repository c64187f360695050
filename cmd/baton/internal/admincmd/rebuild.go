package admincmd

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/cmd/baton/internal/terminal"
	"github.com/baton-go/baton/internal/adminapi"
	"github.com/baton-go/baton/internal/core"
)

func rebuildCommand() *cobra.Command {
	var detach bool
	s := define(&cobra.Command{
		Use:   "rebuild SUBSCRIPTION",
		Short: "Build a view or a projection again from the whole log",
		Long: `Build a view or a projection again from the whole log. Readers see the old one until the new has caught up.

The rebuild goes on if this command ends, and running it again shows the one that is under way.
It exits with 4 if parked work or a stall keeps the rebuild from finishing.`,
	}, 1, 1, func(s *session, args []string) error { return s.rebuild(args[0], detach) })
	s.cmd.Flags().BoolVar(&detach, "detach", false, "start the rebuild and return")
	return s.cmd
}

// subscription reads the status, and finds a subscription in it.
func (s *session) subscription(name string) (*adminapi.Status, baton.SubscriptionStatus, error) {
	status, err := get[adminapi.Status](s, "status")
	if err != nil {
		return nil, baton.SubscriptionStatus{}, err
	}
	var names []string
	for _, sub := range status.Subscriptions {
		if strings.EqualFold(sub.Name, name) {
			return &status, sub, nil
		}
		names = append(names, sub.Name)
	}
	if len(names) == 0 { // there is always the snapshot
		return nil, baton.SubscriptionStatus{}, terminal.Exit(terminal.Refused, "the service cannot read its store; run: %s", s.hint("status", ""))
	}
	return nil, baton.SubscriptionStatus{}, terminal.Exit(terminal.Refused, "there is no subscription named %q; there is %s", name, strings.Join(names, ", "))
}

func (s *session) rebuild(name string, detach bool) error {
	began := time.Now()
	_, sub, err := s.subscription(name)
	if err == nil && !sub.Rebuilding {
		err = post(s, "rebuild", adminapi.Order{Subscription: sub.Name})
	}
	if err != nil {
		return err
	}
	status, sub, err := s.subscription(name)
	if err == nil && !detach {
		status, sub, err = s.watchRebuild(status, sub)
	}
	switch {
	case err != nil:
		return err
	case s.json:
		return terminal.JSON(s.cmd.OutOrStdout(), sub)
	case sub.Rebuilding:
		s.say("%s is being rebuilt; to watch, run: %s", sub.Name, s.hint("status", ""))
	default:
		s.say("%s is rebuilt: %s in %s", sub.Name, counted(status.Entries, "entry", "entries"), terminal.Rounded(time.Since(began)))
	}
	return nil
}

func (s *session) watchRebuild(status *adminapi.Status, sub baton.SubscriptionStatus) (_ *adminapi.Status, _ baton.SubscriptionStatus, err error) {
	bar := terminal.Progress(s.cmd.ErrOrStderr(), int64(status.Entries)+1, sub.Name)
	defer func() { _ = bar.Finish() }() // a bar that cannot be drawn stops no work
	for looks := 1; sub.Rebuilding; looks++ {
		switch {
		case sub.Parked > 0 && sub.Lag == 0:
			return nil, sub, terminal.Exit(terminal.Unfinished, "the rebuild has parked %s, and cannot finish until that is retried or skipped; run: %s",
				counted(sub.Parked, "aggregate", "aggregates"), s.hint("parked", "", sub.Name))
		case status.Progress(sub.Name).Stalled:
			return nil, sub, terminal.Exit(terminal.Unfinished, "the rebuild has stalled; run: %s", s.hint("status", ""))
		}
		// The last step is the swap, so the bar is not full before it.
		bar.ChangeMax64(int64(status.Entries) + 1)
		_ = bar.Set64(int64(status.Entries - min(sub.Lag, status.Entries)))
		if !core.Sleep(s.cmd.Context(), core.Backoff(looks, 20*time.Millisecond, 250*time.Millisecond)) {
			break
		}
		if status, sub, err = s.subscription(sub.Name); err != nil {
			return nil, sub, err
		}
	}
	return status, sub, nil
}
