// Package adminapi is what the admin port and the CLI say to each other.
package adminapi

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/metrics"
)

// A Status is the answer to GET /api/status.
type Status struct {
	baton.NodeStatus
	Health
	Parked   int           `json:"parked"` // over all subscriptions and the intake
	Metrics  baton.Metrics `json:"metrics"`
	ReadOnly bool          `json:"readOnly"`
	Time     time.Time     `json:"time"`
}

// Health is the answer to GET /api/health.
type Health struct {
	// Healthy is false if any problem is severe.
	Healthy  bool      `json:"healthy"`
	Problems []Problem `json:"problems"`
}

// A Problem is something that an operator should know of.
type Problem struct {
	// Kind is "not-ready", "store", "broker" or "stalled", which are severe; or "parked", "retrying" or "unrun".
	Kind         string `json:"kind"`
	Severe       bool   `json:"severe"`
	Subscription string `json:"subscription,omitempty"`
	Message      string `json:"message"`
}

// Progress returns how a subscription keeps up.
func (s *Status) Progress(subscription string) metrics.Progress {
	all := s.Metrics.Subscriptions
	if i := slices.IndexFunc(all, func(p metrics.Progress) bool { return p.Name == subscription }); i >= 0 {
		return all[i]
	}
	return metrics.Progress{}
}

// lookLimit keeps a store that hangs from taking the news of that with it.
const lookLimit = 5 * time.Second

// Look returns a node's status, with its problems.
func Look(ctx context.Context, node *baton.Node) *Status {
	ctx, cancel := context.WithTimeout(ctx, lookLimit)
	defer cancel()
	s := &Status{Time: time.Now().UTC()}
	var errs [2]error
	s.Metrics, errs[0] = node.Metrics(ctx)
	s.NodeStatus, errs[1] = node.Status(ctx)
	s.Healthy = true
	if s.NotReady != "" {
		s.report(Problem{"not-ready", true, "", "this node takes no commands: " + s.NotReady})
	}
	if err := cmp.Or(errs[:]...); err != nil {
		s.report(Problem{"store", true, "", "the store cannot be read: " + core.Describe(err)})
	}
	if s.Broker != "" {
		s.report(Problem{"broker", true, "", "the broker cannot be used: " + s.Broker})
	}
	for _, sub := range s.Subscriptions {
		s.examine(sub)
		s.reportParked(sub.Name, sub.Parked)
	}
	s.reportParked(baton.Intake, s.Metrics.ParkedMessages)
	return s
}

func (s *Status) examine(sub baton.SubscriptionStatus) {
	report := func(kind, format string, args ...any) {
		s.report(Problem{kind, kind == "stalled", sub.Name, sub.Name + " " + fmt.Sprintf(format, args...)})
	}
	switch progress := s.Progress(sub.Name); {
	case sub.Unrun:
		report("unrun", "is not in this build at version %d; its work waits for a build that has it", sub.Version)
	case progress.Stalled:
		age := time.Duration(progress.LagSeconds) * time.Second
		report("stalled", "has stalled on an entry from %v ago: %s", age, cmp.Or(sub.Trouble, "a handler has not returned, or is failing on another node"))
	case sub.Trouble != "":
		report("retrying", "is retrying: %s", sub.Trouble)
	}
}

func (s *Status) reportParked(subscription string, count int) {
	if s.Parked += count; count == 1 {
		s.report(Problem{"parked", false, subscription, subscription + " has parked 1 aggregate"})
	} else if count > 1 {
		s.report(Problem{"parked", false, subscription, fmt.Sprintf("%s has parked %d aggregates", subscription, count)})
	}
}

func (h *Health) report(p Problem) {
	p.Message = strings.ToValidUTF8(p.Message, "\uFFFD") // it may quote any error
	h.Healthy, h.Problems = h.Healthy && !p.Severe, append(h.Problems, p)
}
