package admincmd

import (
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/cmd/baton/internal/terminal"
	"github.com/baton-go/baton/internal/adminapi"
	"github.com/baton-go/baton/internal/core"
)

func retryCommand() *cobra.Command {
	var (
		all     bool
		timeout time.Duration
	)
	s := define(&cobra.Command{
		Use:   "retry {SUBSCRIPTION AGGREGATE ID | --all [SUBSCRIPTION]}",
		Short: "Have parked work tried again, and wait to see whether it clears",
		Long: `Have parked work tried again, in order from the commit that failed, and wait to see whether it clears.

It exits with 4 if any is still parked.`,
		Example: "  baton retry transfers account alice\n  baton retry --all transfers",
	}, 0, 3, func(s *session, args []string) error {
		if all && len(args) > 1 || !all && len(args) != 3 {
			return terminal.Misuse(s.cmd)
		}
		before, err := s.parkedBy(args)
		if err != nil {
			return err
		}
		var orders []adminapi.Order
		if all {
			for _, p := range before {
				orders = append(orders, adminapi.Order{Subscription: p.Subscription, Ref: p.Ref})
			}
		} else {
			orders = append(orders, adminapi.Order{Subscription: args[0], Ref: s.ref(args[1], args[2])})
		}
		return s.carryOut("retry", orders, before, timeout)
	})
	s.cmd.Flags().BoolVar(&all, "all", false, "retry all that is listed as parked, in every tenant")
	s.addOrderFlags(&timeout)
	s.cmd.MarkFlagsMutuallyExclusive("all", "tenant")
	return s.cmd
}

func skipCommand() *cobra.Command {
	var timeout time.Duration
	s := define(&cobra.Command{
		Use:   "skip SUBSCRIPTION AGGREGATE ID REQUEST-ID",
		Short: "Have a subscription pass over the commit that it is parked on, for good",
		Long: `Have a subscription pass over the commit that it is parked on, for good, and go on with the later ones.

Whatever it would have done for that commit is left to you: a skipped transfer is neither credited
nor refunded. REQUEST-ID is the commit's, as "baton parked" shows it, so a repeat skips nothing more.

It exits with 4 if the aggregate is still parked.`,
		Example: "  baton skip transfers account alice pay-17",
	}, 4, 4, func(s *session, args []string) error {
		before, err := s.parkedBy(args)
		if err != nil {
			return err
		}
		return s.carryOut("skip", []adminapi.Order{{Subscription: args[0], Ref: s.ref(args[1], args[2]), RequestID: args[3]}}, before, timeout)
	})
	s.addOrderFlags(&timeout)
	return s.cmd
}

func (s *session) addOrderFlags(timeout *time.Duration) {
	s.addTenantFlag()
	s.cmd.Flags().DurationVar(timeout, "timeout", 30*time.Second, "how long to wait for the outcome; 0 only gives the order")
}

// A fate is what became of an order.
type fate struct {
	adminapi.Order
	// State is "cleared", "parked" if it has failed again, or "ordered" while that is unknown.
	State  string        `json:"state"`
	Parked *baton.Parked `json:"parked,omitzero"`
}

func (s *session) carryOut(route string, orders []adminapi.Order, before []baton.Parked, timeout time.Duration) error {
	fates := make([]fate, len(orders))
	for i, order := range orders {
		fates[i] = fate{Order: order, State: "ordered"}
		if j := slices.IndexFunc(before, order.Concerns); j >= 0 {
			fates[i].Parked = &before[j]
		}
		switch err := post(s, route, order); {
		case errors.Is(err, baton.ErrNotFound) && fates[i].Parked != nil: // it has just cleared by itself
		case errors.Is(err, baton.ErrNotFound), errors.Is(err, baton.ErrVersionMismatch):
			return terminal.Exit(terminal.Refused, "%v; to see what is parked, run: %s", err, s.hint("parked", ""))
		case err != nil:
			return err
		}
	}
	open := func(f fate) bool { return f.State == "ordered" }
	for began, looks := time.Now(), 1; slices.ContainsFunc(fates, open) && time.Since(began) < timeout; looks++ {
		if !core.Sleep(s.cmd.Context(), core.Backoff(looks, 20*time.Millisecond, 500*time.Millisecond)) {
			break
		}
		now, err := s.parkedBy(nil)
		if err != nil {
			return err
		}
		for i := range fates {
			fates[i].update(now)
		}
	}
	return s.printFates(fates, timeout > 0)
}

func (f *fate) update(now []baton.Parked) {
	switch i := slices.IndexFunc(now, f.Concerns); {
	case f.State != "ordered":
	case i < 0:
		// Absence proves nothing about one that lay beyond the end of a full list.
		if f.Parked != nil || len(now) < baton.MaxPage {
			f.State, f.Parked = "cleared", nil
		}
	case f.Parked == nil:
		f.Parked = &now[i]
	case now[i].Retries != f.Parked.Retries || now[i].RequestID != f.Parked.RequestID:
		f.State, f.Parked = "parked", &now[i]
	}
}

func (s *session) printFates(fates []fate, waited bool) error {
	left := 0
	for _, f := range fates {
		news := "cleared"
		switch {
		case f.State == "parked":
			left, news = left+1, "parked again"+place(f.Parked)+": "+f.Parked.Error
		case f.State == "ordered" && waited:
			left, news = left+1, "no outcome yet; the order stands"
		case f.State == "ordered":
			news = "ordered"
		}
		if !s.json {
			s.say("%s, %s: %s", f.Subscription, name(f.Ref), news)
		} else if err := terminal.JSON(s.cmd.OutOrStdout(), f); err != nil {
			return err
		}
	}
	if len(fates) == 0 && !s.json {
		s.say("Nothing is parked.")
	}
	if left > 0 {
		return terminal.Exit(terminal.Unfinished, "%s still parked; to see why, run: %s", counted(left, "aggregate is", "aggregates are"), s.hint("parked", ""))
	}
	return nil
}
