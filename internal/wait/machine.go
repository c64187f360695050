package wait

import (
	"time"

	"github.com/baton-go/baton/internal/core"
)

// MaxCommands is the most commands that one wait follows.
const MaxCommands = 100_000

// A Machine takes a chain's results in any order, with repeats, and emits each hop of each
// command once, in the plan's order. It is not safe for concurrent use.
type Machine struct {
	plan *Plan
	emit func(core.Result) // gets every result but the last; may be nil

	root    command
	derived map[core.ID]*command
	tree    *tree // for a settled hop

	at      int       // the first hop of the current step
	size    int       // commands in the current generation
	missing int       // results that the current step still lacks
	next    []core.ID // what the current step's sagas derived
	early   []core.Result
	moved   bool

	last      core.Result // of the last step reached; once done, the wait's last result
	committed core.Commitment
	done      bool
}

type command struct {
	id         core.ID
	generation int
	reached    uint32 // a bit for each of the plan's hops
	decided    bool
	results    core.Results
	early      []core.Result // handled hops that overtook the commit
}

// Start readies a machine for a command. Start is what to report if no hop is ever reached.
func (m *Machine) Start(plan *Plan, start *core.Result, emit func(core.Result)) {
	m.plan, m.emit, m.root.id, m.size = plan, emit, start.CommandID, 1
	m.last, m.committed = *start, core.Unknown
	m.missing = m.stepEnd()
}

// Done reports whether the wait has ended.
func (m *Machine) Done() bool { return m.done }

// Last is the wait's last result, once it is done.
func (m *Machine) Last() core.Result { return m.last }

// Offer gives the machine a result.
func (m *Machine) Offer(r *core.Result) {
	m.offer(r)
	for m.moved && !m.done {
		early := m.early
		m.early, m.moved = nil, false
		for i := range early {
			if m.offer(&early[i]); m.moved {
				m.early = append(m.early, early[i+1:]...)
				break
			}
		}
	}
}

// Abort ends the wait at the last step that it reached.
func (m *Machine) Abort(err *core.Error, now time.Time) {
	if m.done {
		return
	}
	core.Fail(&m.last, err)
	m.last.Time = now
	if m.tree != nil {
		m.last.Unsettled = m.tree.unsettled()
	}
	m.end(&m.last)
}

// StopAt ends the wait at a duplicate's commit, with the later hops pending.
func (m *Machine) StopAt(r *core.Result) {
	if m.done {
		return
	}
	m.imply(&m.root, r, core.Hop{Stage: core.Accepted, Context: r.Hop.Context})
	if i := m.plan.index(0, &r.Hop); i >= 0 {
		m.root.reached |= 1 << i
	}
	m.committed = r.Committed
	m.end(r)
}

func (m *Machine) offer(r *core.Result) {
	if m.done {
		return
	}
	c := m.derived[r.CommandID]
	if r.CommandID == m.root.id {
		c = &m.root
	}
	switch stage := r.Hop.Stage; {
	case m.tree != nil:
		m.settle(r)
	case c == nil:
		m.hold(r) // its saga has not reported yet
	case c.generation < m.plan.hops[m.at].generation:
	case stage == core.Handled && !c.decided:
		c.early = append(c.early, *r)
	case stage == core.Committed && !c.decided:
		m.decide(c, r)
	case stage == core.Accepted && c.decided && r.Status != core.Succeeded:
		// The broker's answer was lost, but the outcome shows that it had the command.
	default:
		m.place(c, r)
	}
}

// decide takes a command's outcome, which also settles the hops that can get no signal.
func (m *Machine) decide(c *command, r *core.Result) {
	m.imply(c, r, core.Hop{Stage: core.Accepted, Context: r.Hop.Context})
	c.decided, c.results = true, r.Results
	if c == &m.root {
		m.committed = r.Committed
	}
	m.place(c, r)
	switch {
	case m.done:
		return
	case m.plan.End() == core.Settled:
		m.tree, m.moved = newTree(m.plan.directory, c.id), true
		m.settle(r)
	case r.Unchanged || r.Ref.Context != m.plan.directory.Context:
		for _, hop := range m.plan.hops {
			if hop.generation == c.generation && hop.Stage == core.Handled {
				m.imply(c, r, hop.Hop)
			}
		}
	}
	for i := range c.early {
		m.offer(&c.early[i])
	}
	c.early = nil
}

// imply places a hop that an outcome proves, if the plan still awaits it.
func (m *Machine) imply(c *command, outcome *core.Result, hop core.Hop) {
	if i := m.plan.index(c.generation, &hop); i < 0 || c.reached&(1<<i) != 0 {
		return
	}
	r := *outcome
	if r.Hop = hop; hop.Stage == core.Accepted {
		r.Status, r.Error, r.Version, r.Results, r.Unchanged = core.Succeeded, nil, 0, nil, false
	}
	m.place(c, &r)
}

// place takes a result of a command that the machine knows.
func (m *Machine) place(c *command, r *core.Result) {
	i := m.plan.index(c.generation, &r.Hop)
	switch {
	case m.done, i >= 0 && c.reached&(1<<i) != 0, i < 0 && r.Hop.Stage == core.Handled:
	case r.Status != core.Succeeded:
		m.end(r)
	case i < 0:
		if c == &m.root && r.Hop.Stage == core.Committed && m.last.Hop.Stage == core.Accepted {
			m.last = *r
		}
		m.last.Durable = m.last.Durable || r.Durable
	case i >= m.stepEnd():
		m.hold(r)
	default:
		c.reached |= 1 << i
		if r.Hop.Stage == core.Handled {
			r.Results = c.results
		}
		m.reach(r)
	}
}

// reach takes a result that the current step lacked.
func (m *Machine) reach(r *core.Result) {
	r.Committed = m.committed
	end := m.stepEnd()
	if end < len(m.plan.hops) {
		m.next = append(m.next, r.Derived...)
	}
	if m.missing--; m.missing == 0 {
		if end == len(m.plan.hops) {
			m.end(r)
			return
		}
		if generation := m.plan.hops[end].generation; generation != m.plan.hops[m.at].generation {
			if r.ChainEnded = len(m.next) == 0; r.ChainEnded {
				m.end(r)
				return
			}
			m.beginGeneration(generation)
		}
		m.last, m.at, m.moved = *r, end, true
		m.missing = m.size * (m.stepEnd() - end)
	}
	if m.emit != nil {
		m.emit(*r)
	}
	if len(m.derived) > MaxCommands {
		m.Abort(errTooManyCommands, r.Time)
	}
}

var errTooManyCommands = core.ErrChainTooLong.Withf("the chain has more than %d commands; it goes on without the wait", MaxCommands)

func (m *Machine) beginGeneration(generation int) {
	if m.derived == nil {
		m.derived = make(map[core.ID]*command, len(m.next))
	}
	commands := make([]command, len(m.next))
	for i, id := range m.next {
		commands[i] = command{id: id, generation: generation}
		m.derived[id] = &commands[i]
	}
	m.size, m.next = len(m.next), nil
}

// stepEnd is the index after the current step's last hop.
func (m *Machine) stepEnd() int {
	end := m.at + 1
	for end < len(m.plan.hops) && m.plan.hops[end].step == m.plan.hops[m.at].step {
		end++
	}
	return end
}

// hold keeps a result that came before its turn.
func (m *Machine) hold(r *core.Result) {
	if m.early = append(m.early, *r); len(m.early) > 4*MaxCommands {
		m.Abort(errTooManyCommands, r.Time)
	}
}

func (m *Machine) settle(r *core.Result) {
	verdict, err := m.tree.offer(r)
	if err != nil {
		m.Abort(err, r.Time)
	} else if verdict != nil {
		if verdict.Hop.Stage == core.Settled {
			m.root.reached = ^uint32(0)
		}
		m.end(verdict)
	}
}

func (m *Machine) end(r *core.Result) {
	if m.committed == core.Unknown && r.CommandID == m.root.id && r.Error != nil {
		m.committed = r.Committed // a refusal at Accepted knows that nothing ran
	}
	m.last, m.done = *r, true
	m.last.Committed, m.last.Pending = m.committed, m.pending()
	m.early, m.derived, m.tree = nil, nil, nil
}

// pending lists the hops that some command has not reached.
func (m *Machine) pending() []core.Hop {
	reached := m.root.reached
	if generation := m.plan.hops[m.at].generation; generation > 0 {
		reached = ^uint32(0)
		for _, c := range m.derived {
			if c.generation == generation {
				reached &= c.reached
			}
		}
	}
	var hops []core.Hop
	for i := m.at; i < len(m.plan.hops); i++ {
		if reached&(1<<i) == 0 {
			hops = append(hops, m.plan.hops[i].Hop)
		}
	}
	return hops
}
