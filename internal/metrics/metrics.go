// Package metrics counts what a node does. Counting is a few atomic adds; all naming and
// summing is left to whoever reads the counts.
package metrics

import (
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/baton-go/baton/internal/core"
)

// A Snapshot is a node's counts since its start, and how its service's subscriptions keep up.
type Snapshot struct {
	Commands  []CommandCount `json:"commands"`
	Latencies []Latency      `json:"latencies"`
	// Entries counts what this node has written to the log, sagas' and timers' commands included.
	Entries       uint64     `json:"entries"`
	Subscriptions []Progress `json:"subscriptions"`
	// ParkedMessages counts the aggregates whose commands from the broker are parked, up to 1,000.
	ParkedMessages int `json:"parkedMessages"`
}

// A CommandCount is how many calls of one command have ended in one way. Aggregate and Command are
// empty for the calls that named no known command.
type CommandCount struct {
	Aggregate string `json:"aggregate"`
	Command   string `json:"command"`
	Outcome   string `json:"outcome"`
	Count     uint64 `json:"count"`
}

type outcome int

const (
	succeeded outcome = iota
	duplicate
	rejected
	busy
	timeout
	canceled
	failed
)

var outcomeNames = [...]string{"succeeded", "duplicate", "rejected", "busy", "timeout", "canceled", "failed"}

func outcomeOf(r *core.Result) outcome {
	switch {
	case r.Error == nil && r.Duplicate:
		return duplicate
	case r.Error == nil:
		return succeeded
	case r.Status == core.Rejected:
		return rejected
	case r.Error.Is(core.ErrBusy):
		return busy
	case r.Error.Is(core.ErrTimeout):
		return timeout
	case r.Error.Is(core.ErrCanceled):
		return canceled
	}
	return failed
}

// A Name is a command's, as it is defined.
type Name struct{ Aggregate, Command string }

type outcomes [len(outcomeNames)]atomic.Uint64

var stages = [...]core.Stage{core.Accepted, core.Committed, core.Handled, core.Settled}

// Calls counts callers' commands. Its labels are fixed when it is made, so no input adds any.
type Calls struct {
	commands  map[Name]*outcomes
	latencies [len(stages)]histogram
}

// NewCalls returns counters for the named commands, and one for all others.
func NewCalls(names []Name) *Calls {
	c := &Calls{commands: map[Name]*outcomes{{}: {}}}
	for _, name := range names {
		c.commands[name] = &outcomes{}
	}
	return c
}

var epoch = time.Now()

// now reads only the monotonic clock, which takes half as long as [time.Now].
func now() time.Duration { return time.Since(epoch) }

// A Call is one command, from its arrival to its last result.
type Call struct {
	outcomes *outcomes
	latency  *histogram
	began    time.Duration
}

// Begin notes that a command has arrived.
func Begin() Call { return Call{began: now()} }

// Admit says which command it is, and where its plan ends. Without an end, it is not timed.
func (c *Calls) Admit(call *Call, name Name, end core.Stage) {
	if call.outcomes = c.commands[name]; call.outcomes == nil {
		call.outcomes = c.commands[Name{}]
	}
	if i := slices.Index(stages[:], end); i >= 0 {
		call.latency = &c.latencies[i]
	}
}

// End counts the call's last result. It does nothing for a call that Admit has not seen.
func (call *Call) End(last *core.Result) {
	if call.outcomes == nil {
		return
	}
	outcome := outcomeOf(last)
	// Quick refusals would make an overloaded node look fast.
	if call.outcomes[outcome].Add(1); call.latency != nil && outcome != busy {
		call.latency.observe(now() - call.began)
	}
}

// Counts returns every counter, in a fixed order.
func (c *Calls) Counts() (counts []CommandCount) {
	for _, name := range slices.SortedFunc(maps.Keys(c.commands), func(a, b Name) int {
		return strings.Compare(a.Aggregate+" "+a.Command, b.Aggregate+" "+b.Command)
	}) {
		for i, outcome := range outcomeNames {
			counts = append(counts, CommandCount{name.Aggregate, name.Command, outcome, c.commands[name][i].Load()})
		}
	}
	return counts
}

// Latencies returns a histogram for each stage that a plan can end at.
func (c *Calls) Latencies() (latencies []Latency) {
	for i, stage := range stages {
		latencies = append(latencies, c.latencies[i].read(stage))
	}
	return latencies
}
