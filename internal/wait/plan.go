// Package wait follows a command to the end of its plan.
//
// A Directory compiles a plan's text. A Machine, which does no I/O, takes results in any order
// and emits them in the plan's. The Coordinator gives each Machine its command, its signals
// and its deadline.
package wait

import (
	"slices"
	"strings"

	"github.com/baton-go/baton/internal/core"
)

// Snapshot is the name of the built-in subscription that stores each aggregate's state.
const Snapshot = "snapshot"

// MaxHops is the most hops in a plan.
const MaxHops = 32

// A Subscription is what plans need to know of one.
type Subscription struct {
	Name       string
	Derives    bool     // it sends commands, so hops may follow it
	Aggregates []string // the types that it follows
}

// A Directory says what a service's plans may name.
type Directory struct {
	Context       string
	Remotes       []string // the other contexts that it sends commands to
	Subscriptions []Subscription
}

// Covering returns the names of the subscriptions that follow an aggregate.
func (d *Directory) Covering(ref core.Ref) []string {
	if ref.Context != d.Context {
		return nil
	}
	names := make([]string, 0, len(d.Subscriptions))
	for _, s := range d.Subscriptions {
		if slices.Contains(s.Aggregates, ref.Aggregate) {
			names = append(names, s.Name)
		}
	}
	return names
}

// A Plan is a checked list of hops. It is immutable, so waits share it.
type Plan struct {
	directory *Directory
	hops      []plannedHop
	route     core.Route
}

type plannedHop struct {
	core.Hop
	step       int // the hops of one step may be reached in either order
	generation int // 0 for the caller's command, 1 for those derived from it, and so on
}

// Route is what the plan's command carries to the log.
func (p *Plan) Route() core.Route { return p.route }

// End is the stage of the plan's last hop.
func (p *Plan) End() core.Stage { return p.hops[len(p.hops)-1].Stage }

// Hops lists the plan's hops.
func (p *Plan) Hops() []core.Hop {
	hops := make([]core.Hop, len(p.hops))
	for i := range p.hops {
		hops[i] = p.hops[i].Hop
	}
	return hops
}

// index returns where a generation's hop is in the plan, or -1.
func (p *Plan) index(generation int, hop *core.Hop) int {
	for i := range p.hops {
		if h := &p.hops[i]; h.generation == generation && h.Stage == hop.Stage && h.Subscription == hop.Subscription {
			return i
		}
	}
	return -1
}

// endsAtOneSubscription reports whether a single handled hop is all that follows the commit.
func (p *Plan) endsAtOneSubscription() bool {
	return p.End() == core.Handled && !strings.ContainsAny(string(p.route), ",>")
}

var rank = map[core.Stage]int{core.Accepted: 1, core.Committed: 2, core.Handled: 3, core.Settled: 3}

// Compile checks a plan for commands to an aggregate type. The empty text is the default plan:
// the snapshot, or the commit where there is none.
func (d *Directory) Compile(text, context, aggregate string) (*Plan, *core.Error) {
	root := core.Ref{Context: context, Aggregate: aggregate}
	if strings.TrimSpace(text) == "" {
		if text = string(core.Committed); slices.Contains(d.Covering(root), Snapshot) {
			text = Snapshot
		}
	}
	terms, err := parse(text)
	if err != nil {
		return nil, err
	}
	p := &Plan{directory: d}
	generation, previous := 0, core.Stage("")
	for step, t := range terms {
		if previous == core.Handled {
			if name := d.firstPassive(terms[step-1].hops); name != "" {
				return nil, core.ErrInvalidWait.Withf("no hop can follow handled(%s), which sends no commands; to wait for two subscriptions, write handled(a, b)", name)
			}
			generation, previous, p.route = generation+1, "", p.route+">"
		}
		if rank[t.stage] <= rank[previous] {
			return nil, core.ErrInvalidWait.Withf("%s cannot follow %s", t.stage, previous)
		}
		for i := range t.hops {
			if err := d.resolve(&t.hops[i], root, generation); err != nil {
				return nil, err
			}
			if err := p.add(plannedHop{t.hops[i], step, generation}); err != nil {
				return nil, err
			}
		}
		previous = t.stage
	}
	return p, nil
}

func (p *Plan) add(hop plannedHop) *core.Error {
	switch {
	case len(p.hops) == MaxHops:
		return core.ErrInvalidWait.Withf("the plan has more than %d hops", MaxHops)
	case p.index(hop.generation, &hop.Hop) >= 0:
		return core.ErrInvalidWait.Withf("the plan names %s twice", hop.Hop)
	case hop.Stage == core.Settled:
		p.route = core.Everything
	case len(p.hops) > 0 && p.hops[len(p.hops)-1].step == hop.step:
		p.route += ","
	}
	p.route += core.Route(hop.Subscription)
	p.hops = append(p.hops, hop)
	return nil
}

// resolve gives a hop its context, and its names as they are spelled in the directory.
func (d *Directory) resolve(hop *core.Hop, root core.Ref, generation int) *core.Error {
	contexts := []string{root.Context}
	if generation > 0 {
		contexts = append(contexts, d.Remotes...)
	}
	i := slices.IndexFunc(contexts, func(name string) bool { return hop.Context == "" || strings.EqualFold(name, hop.Context) })
	if i < 0 {
		return core.ErrInvalidWait.Withf("%s names the context %q, which the chain cannot be in there", hop.Stage, hop.Context)
	}
	hop.Context = contexts[i]
	switch {
	case hop.Stage == core.Accepted || hop.Stage == core.Committed:
		return nil
	case hop.Context != d.Context:
		return core.ErrInvalidWait.Withf("%s belongs to another service, so a plan can only wait for accepted and committed there", hop.Context)
	case hop.Stage == core.Settled && generation > 0:
		return core.ErrInvalidWait.Withf("settled already covers every subscription, so only accepted and committed can come before it")
	case hop.Stage == core.Settled:
		return nil
	case strings.EqualFold(hop.Subscription, Snapshot) && generation == 0 && !slices.Contains(d.Covering(root), Snapshot):
		return core.ErrInvalidWait.Withf("%s has no snapshots", root.Aggregate)
	}
	s := d.find(hop.Subscription)
	if s == nil {
		return core.ErrInvalidWait.Withf("%s has no subscription named %q", d.Context, hop.Subscription)
	}
	if generation == 0 && !slices.Contains(s.Aggregates, root.Aggregate) {
		return core.ErrInvalidWait.Withf("%s does not follow %s; if a saga's commands lead to it, put it after that saga's hop, or use settled", s.Name, root.Aggregate)
	}
	hop.Subscription = s.Name
	return nil
}

func (d *Directory) find(name string) *Subscription {
	for i := range d.Subscriptions {
		if strings.EqualFold(d.Subscriptions[i].Name, name) {
			return &d.Subscriptions[i]
		}
	}
	return nil
}

// firstPassive returns the first of the hops' subscriptions that sends no commands, or "".
func (d *Directory) firstPassive(hops []core.Hop) string {
	for _, hop := range hops {
		if !d.find(hop.Subscription).Derives {
			return hop.Subscription
		}
	}
	return ""
}
