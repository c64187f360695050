package wait

import (
	"slices"

	"github.com/baton-go/baton/internal/core"
)

const maxUnsettled = 100

// A tree counts what a settled hop still awaits. A saga names its commands in the same result
// that ends its own part, so the count cannot touch zero while anything is left.
type tree struct {
	directory *Directory
	members   map[core.ID]*member
	root      *member
	open      int          // known members with something left
	verdict   *core.Result // the root's commit, or else the first rejection
}

type member struct {
	known    bool // it is the root, or its saga has named it
	decided  bool
	ref      core.Ref
	awaiting []string
	early    []core.Result
}

func newTree(directory *Directory, root core.ID) *tree {
	t := &tree{directory: directory, root: &member{known: true}, open: 1}
	t.members = map[core.ID]*member{root: t.root}
	return t
}

// offer returns the wait's last result, once there is one.
func (t *tree) offer(r *core.Result) (*core.Result, *core.Error) {
	var queue []core.Result
	for {
		if failure := t.take(r, &queue); failure {
			return r, nil
		}
		if len(t.members) > MaxCommands {
			return nil, errTooManyCommands
		}
		if t.open == 0 {
			t.verdict.Hop, t.verdict.Time = core.Hop{Stage: core.Settled, Context: t.directory.Context}, r.Time
			return t.verdict, nil
		}
		if len(queue) == 0 {
			return nil, nil
		}
		r, queue = &queue[0], queue[1:]
	}
}

// take applies a result, and queues the early ones that it frees. It reports a failure that
// keeps the chain from settling.
func (t *tree) take(r *core.Result, queue *[]core.Result) (failure bool) {
	m := t.member(r.CommandID)
	awaited := slices.Index(m.awaiting, r.Hop.Subscription)
	switch {
	case !m.known, !m.decided && r.Hop.Stage == core.Handled:
		m.early = append(m.early, *r)
		return false
	case !m.decided && r.Hop.Stage == core.Committed:
		m.decided, m.ref = true, r.Ref
		if r.Status == core.Succeeded && !r.Unchanged {
			m.awaiting = t.directory.Covering(r.Ref)
		}
		if m == t.root || r.Error != nil && t.verdict.Error == nil {
			t.verdict = new(*r)
		}
		*queue, m.early = append(*queue, m.early...), nil
	case awaited < 0:
		return false
	case r.Status != core.Succeeded:
		return true
	default:
		m.awaiting = slices.Delete(m.awaiting, awaited, awaited+1)
		for _, id := range r.Derived {
			if child := t.member(id); !child.known {
				child.known, t.open = true, t.open+1
				*queue, child.early = append(*queue, child.early...), nil
			}
		}
	}
	if len(m.awaiting) == 0 {
		t.open--
	}
	return false
}

func (t *tree) member(id core.ID) *member {
	m := t.members[id]
	if m == nil {
		m = &member{}
		t.members[id] = m
	}
	return m
}

func (t *tree) unsettled() []core.Unsettled {
	var list []core.Unsettled
	for id, m := range t.members {
		if m.known && !m.decided {
			list = append(list, core.Unsettled{CommandID: id, Hop: core.Hop{Stage: core.Committed, Context: t.directory.Context}})
		}
		for _, name := range m.awaiting {
			list = append(list, core.Unsettled{CommandID: id, Ref: m.ref, Hop: core.Hop{Stage: core.Handled, Context: t.directory.Context, Subscription: name}})
		}
		if len(list) >= maxUnsettled {
			return list[:maxUnsettled]
		}
	}
	return list
}
