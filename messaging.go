package baton

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	_ "github.com/baton-go/baton/broker/mem" // for tests; it has no client to link
	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/ledger"
	"github.com/baton-go/baton/internal/topic"
	"github.com/baton-go/baton/store"
)

// Intake stands for a subscription in [Parked], [Node.Retry] and [Node.Skip], where the work is a
// message from the broker.
const Intake = topic.Intake

const embeddedBroker = "embedded"

func (c Config) embedsBroker() bool {
	scheme, _, _ := strings.Cut(c.Broker, ":")
	return strings.EqualFold(scheme, embeddedBroker)
}

// checkBroker returns what is wrong with running an app on the configured broker, or on none.
func (c Config) checkBroker(app *App) (err error) {
	fail := func(format string, args ...any) { err = errors.Join(err, fmt.Errorf("baton: "+format, args...)) }
	for _, name := range c.TopicRoute {
		if app.aggregates.find(name) == nil {
			fail("the topic route names %q, which is not an aggregate of %s", name, app.context)
		}
	}
	const advice = `; give it a URL, "embedded", or in a test "mem://name"`
	switch {
	case c.Broker == "" && len(c.TopicRoute) > 0:
		fail("the topic route needs a broker" + advice)
	case c.Broker == "" && len(app.remotes) > 0:
		fail("%s needs a broker to reach %s"+advice, app.context, app.remotes[0])
	case c.Broker == "" && app.publishes():
		fail("%s needs a broker to publish its events"+advice, app.context)
	case c.BrokerCredentialsFile != "" && (c.Broker == "" || c.embedsBroker()):
		fail("a file of the broker's credentials needs the URL of a broker")
	case c.embedsBroker() && strings.Contains(c.Store, "://"):
		fail("the embedded broker needs a store that is a folder: it lives in one process, so a cluster's other nodes " +
			"could not reach it, and what it had accepted would be lost with that node; give the URL of a broker")
	}
	return err
}

func (app *App) publishes() bool {
	return slices.ContainsFunc(app.subscriptions.all, func(s *subscriptionType) bool { return s.kind == ledger.Publisher })
}

func (app *App) exposes(service, aggregate, command string) bool {
	t, _ := app.findCommand(aggregate, command)
	return t != nil && slices.ContainsFunc(t.services, func(name string) bool { return strings.EqualFold(name, service) })
}

// connect gives the node its bus, which takes nothing until it is started.
func (n *Node) connect(ctx context.Context, secret []byte) (err error) {
	config := topic.Config{
		URL: n.config.Broker, Context: n.app.context, Node: n.id, Store: n.store, Secret: secret, Logger: n.config.Logger, Now: n.config.Now,
		Remotes: n.app.remotes, Publishes: n.app.publishes(), Check: n.checkDelivered, Exposes: n.app.exposes, Signal: n.signal,
		Route: func(c *core.Command) *Error { return n.router.RouteOnce(c) },
		Held:  func() []int { return n.router.Held() },
	}
	config.Local, config.CredentialsFile = n.config.embedsBroker(), n.config.BrokerCredentialsFile
	if strings.EqualFold(config.URL, embeddedBroker) {
		config.URL = embeddedBroker + ":" + url.PathEscape(filepath.Join(strings.TrimSpace(n.config.Store), "broker"))
	}
	for _, a := range n.app.aggregates.all {
		for _, t := range a.commands.all {
			if a.origin != "" {
				config.Followed = append(config.Followed, topic.Followed{Service: a.origin, Inbox: a.name, Name: t.name})
			}
		}
	}
	n.routed = map[string]bool{}
	for _, name := range n.config.TopicRoute {
		n.routed[n.app.aggregates.find(name).name] = true
	}
	n.bus, err = topic.Open(ctx, config)
	return err
}

// brokerTrouble is why the broker cannot be used now, or empty.
func (n *Node) brokerTrouble() string {
	if n.bus != nil {
		if err := n.bus.Trouble(); err != nil {
			return err.Error()
		}
	}
	return ""
}

// deliver gives a signal to whoever awaits it on this node.
func (n *Node) deliver(wait uint64, r *Result) {
	if wait != topic.RelayWait {
		n.waits.Signal(wait, r)
	} else if n.bus != nil {
		n.bus.Receive(r)
	}
}

// checkDelivered refuses a command from the broker that could not be stored.
func (n *Node) checkDelivered(c *core.Command) *Error {
	if a := n.app.aggregates.find(c.Ref.Aggregate); a != nil {
		c.Ref.Aggregate = a.name
		if t := a.commands.find(c.Name); t != nil {
			c.Name = t.name
		}
	}
	if !isTraceParent(c.Trace) {
		c.Trace = ""
	}
	return cmp.Or(checkNames(c), core.CheckID("id", c.Ref.ID), core.CheckID("request id", c.RequestID), checkPrincipal(c.Principal))
}

// A gatedModel refuses the commands from the broker that are not to be decided. It does so in the
// lane, so that a repeat gets the same refusal, from any node and any build.
type gatedModel struct{ model }

func (m gatedModel) Bind(c *core.Command) (core.Decider, *Error) {
	if topic.IsSkipped(c) {
		return nil, ErrCommandSkipped
	}
	if refusal := topic.CheckForbidden(m.store, c); refusal != nil {
		return nil, refusal
	}
	if sender, relayed := topic.SenderOf(c); relayed {
		if t, _ := m.app.findCommand(c.Ref.Aggregate, c.Name); t != nil && !m.app.exposes(sender, c.Ref.Aggregate, c.Name) {
			return nil, ErrUnhandled.Withf("%s does not expose the command %q of %s to %s", m.app.context, c.Name, c.Ref.Aggregate, sender)
		}
	}
	return m.model.Bind(c)
}

// parkedMessages lists the intake's part of [Node.Parked].
func (n *Node) parkedMessages(ctx context.Context) (all []Parked, err error) {
	backlogs, err := topic.Backlogs(ctx, n.store, MaxPage)
	for _, l := range backlogs {
		if l.Stuck() {
			all = append(all, Parked{
				Subscription: Intake, Ref: core.RefOf(n.app.context, l.Stream), RequestID: l.RequestID,
				Error: l.Error, Since: l.Since, Retries: l.Retries, Next: l.Next,
			})
		}
	}
	return all, err
}

func (n *Node) orderIntake(ctx context.Context, stream store.Stream, skip *string) error {
	err := topic.Order(ctx, n.store, stream, skip, n.config.Now().UTC())
	if n.bus != nil {
		n.bus.Nudge()
	}
	return err
}
