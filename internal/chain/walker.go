package chain

import (
	"context"
	"slices"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/ledger"
	"github.com/baton-go/baton/internal/wait"
	"github.com/baton-go/baton/store"
)

// A walker follows a chain along a route, one look at a time.
type walker struct {
	*Reader
	root  core.ID
	own   bool
	tips  []*tip
	count int
}

// A tip is a command with something left to report.
type tip struct {
	Link
	route    core.Route
	entry    *store.Entry
	awaiting []string
}

// Walk returns a walker of a command's chain. With own, only that very command's entry counts,
// and not another attempt's under the same request id.
func (r *Reader) Walk(c *core.Command, route core.Route, own bool) wait.Walker {
	// The command may be on its way, so only what never changes is read.
	root := &core.Command{ID: c.ID, RequestID: c.RequestID, Ref: c.Ref, Stream: c.Stream}
	return &walker{Reader: r, root: c.ID, own: own, tips: []*tip{{Command: root, route: route}}}
}

func (w *walker) Poll(ctx context.Context, offer func(*core.Result)) (found bool, err error) {
	for i := 0; i < len(w.tips) && err == nil; i++ {
		t := w.tips[i]
		var finished bool
		finished, err = w.look(ctx, t, func(r *core.Result) {
			found, r.CommandID = true, t.ID
			offer(r)
		})
		if finished {
			w.tips[i] = nil
		}
	}
	w.tips = slices.DeleteFunc(w.tips, func(t *tip) bool { return t == nil })
	return found, err
}

func (w *walker) look(ctx context.Context, t *tip, offer func(*core.Result)) (finished bool, err error) {
	if t.entry == nil {
		result, e, err := w.Outcome(ctx, t.Link)
		if result == nil || w.own && t.ID == w.root && result.CommandID != w.root {
			return false, err
		}
		if offer(result); e == nil || len(e.Events) == 0 {
			return true, nil
		}
		t.entry, t.awaiting = e, w.awaited(t)
	}
	for i := 0; i < len(t.awaiting); {
		name := t.awaiting[i]
		h, err := w.Handling(ctx, name, t.entry)
		if err != nil {
			return false, err
		}
		if h.State == Pending {
			i++
			continue
		}
		t.awaiting = slices.Delete(t.awaiting, i, i+1)
		offer(new(w.report(t, name, h)))
		if count := h.Step.Awaited(t.route); h.State == Handled && w.count <= wait.MaxCommands {
			next, _ := t.route.Next()
			for _, link := range w.Links(name, t.entry, h, count) {
				w.tips = append(w.tips, &tip{Link: link, route: next})
			}
			w.count += count
		}
	}
	return len(t.awaiting) == 0, nil
}

func (w *walker) awaited(t *tip) (names []string) {
	for _, s := range w.Directory.Subscriptions {
		if t.route.Awaits(s.Name, slices.Contains(s.Aggregates, t.Ref.Aggregate)) {
			names = append(names, s.Name)
		}
	}
	return names
}

func (w *walker) report(t *tip, subscription string, h Handling) core.Result {
	var setback *core.Error
	switch h.State {
	case Parked:
		setback = ledger.ErrParked(subscription, t.Ref)
	case Skipped:
		setback, h.Step = core.ErrSkipped, nil
	}
	return ledger.Report(w.Directory.Context, subscription, t.entry, t.route, h.Step, setback)
}
