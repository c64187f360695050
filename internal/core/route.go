package core

import (
	"strings"
	"time"

	"github.com/baton-go/baton/store"
)

// A Route is the part of a plan that travels with a command: the subscriptions awaited for it,
// joined by commas, then ">" and the route of the commands that they derive, if any are awaited.
// It is part of the stored format.
type Route string

// Everything is the route of a settled wait.
const Everything Route = "*"

// Names reports whether the route names a subscription for this command.
func (r Route) Names(subscription string) bool {
	names, _, _ := strings.Cut(string(r), ">")
	for name := range strings.SplitSeq(names, ",") {
		if name == subscription {
			return true
		}
	}
	return false
}

// Awaits reports whether a subscription is to signal. Covers says whether it follows the
// command's aggregate type.
func (r Route) Awaits(subscription string, covers bool) bool {
	if r == Everything {
		return covers
	}
	return r != "" && r.Names(subscription)
}

// Next returns the route of the derived commands, and whether they are awaited at all.
func (r Route) Next() (Route, bool) {
	if r == Everything {
		return r, true
	}
	_, next, ok := strings.Cut(string(r), ">")
	return Route(next), ok
}

// Live reports whether somebody may still be waiting.
func Live(w store.Wait) bool { return w.ID != 0 && time.Now().UnixMilli() <= w.Deadline }

// HandledResult is a subscription's success with an entry.
func HandledResult(context, subscription string, e *store.Entry) Result {
	r := ResultOf(RefOf(context, e.Stream), e)
	r.Hop.Stage, r.Hop.Subscription, r.Time = Handled, subscription, time.Now().UTC()
	return r
}
