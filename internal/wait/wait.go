package wait

import (
	"context"
	"iter"
	"log/slog"
	"sync"
	"time"

	"github.com/baton-go/baton/internal/core"
)

// A Wait is one caller's. Signals and the deadline only queue results; the caller's own
// goroutine takes them, so a stuck caller holds up nothing.
type Wait struct {
	coordinator *Coordinator
	ready       chan struct{}
	timer       *time.Timer
	recovery    sync.Mutex // guards walker

	mu sync.Mutex
	use
}

// A use is what a Wait forgets when it is reused.
type use struct {
	command  *core.Command
	id       uint64
	deadline time.Time
	machine  Machine
	queue    []core.Result
	walker   Walker

	counted   bool // against the coordinator's limit
	signalled bool
	following bool
	replied   bool
	ended     bool
	shared    bool // a goroutine of its own, or its timer's, may have it
}

// newWait returns a wait that is locked.
func (c *Coordinator) newWait(command *core.Command, plan *Plan, start *core.Result, timeout time.Duration, stream bool) *Wait {
	w, _ := c.spare.Get().(*Wait)
	if w == nil {
		w = &Wait{coordinator: c, ready: make(chan struct{}, 1)}
	}
	w.mu.Lock()
	w.command, w.id, w.deadline = command, c.lastID.Add(1), time.Now().Add(timeout)
	var emit func(core.Result)
	if stream {
		emit = func(r core.Result) { w.queue = append(w.queue, r) }
	}
	w.machine.Start(plan, start, emit)
	return w
}

func (w *Wait) begin(timeout time.Duration) {
	if w.signalled {
		timeout = min(timeout, recoverAfter)
	}
	if w.signalled || w.following {
		w.coordinator.register(w)
	}
	if w.timer == nil {
		w.timer = time.AfterFunc(timeout, w.tick)
	} else {
		w.timer.Reset(timeout)
	}
}

// Result waits for the last result. If ctx ends first, so does the wait, but not the command.
// The wait must not be used afterwards.
func (w *Wait) Result(ctx context.Context) core.Result {
	w.await(ctx)
	w.mu.Lock()
	defer w.mu.Unlock()
	last := w.machine.Last()
	if w.replied && !w.shared && len(w.ready) == 0 {
		w.use = use{}
		w.coordinator.spare.Put(w)
	}
	return last
}

// Results yields each result as it is reached.
func (w *Wait) Results(ctx context.Context) iter.Seq[core.Result] {
	return func(yield func(core.Result) bool) {
		defer w.abort(w.id, core.ErrCanceled)
		for done := false; !done; {
			w.await(ctx)
			w.mu.Lock()
			results := w.queue
			if w.queue, done = nil, w.ended; done {
				results = append(results, w.machine.Last())
			}
			w.mu.Unlock()
			for _, r := range results {
				if !yield(r) {
					return
				}
			}
		}
	}
}

func (w *Wait) await(ctx context.Context) {
	if ctx.Done() == nil {
		<-w.ready
		return
	}
	select {
	case <-w.ready:
	case <-ctx.Done():
		w.abort(w.id, core.Because(core.ErrCanceled, ctx.Err()))
	}
}

// Reply takes the answer to the wait's own command.
func (w *Wait) Reply(r core.Result) {
	w.mu.Lock()
	late, units := w.ended, weight(w.command)
	w.replied = true
	w.take(&r)
	w.unlock()
	if late {
		w.coordinator.logOutcome("a command did not succeed, after its wait had ended", slog.LevelInfo, &r)
	}
	w.coordinator.executions.Leave(units)
}

// take gives the machine a reply or a signal.
func (w *Wait) take(r *core.Result) {
	own := r.CommandID == w.machine.root.id
	switch {
	case w.ended:
	case own && r.Error != nil && r.Error.Code == core.ErrTimeout.Code:
		// A withdrawn command ends its wait as the timer would have.
		w.machine.Abort(core.ErrTimeout, r.Time)
	case own && r.Duplicate && r.Error == nil && !r.Unchanged && w.machine.plan.route != "":
		w.shared = true
		go w.answerDuplicate(*r)
	default:
		w.machine.Offer(r)
	}
}

func (w *Wait) offer(r *core.Result) {
	w.mu.Lock()
	defer w.unlock()
	w.machine.Offer(r)
}

// abort ends the wait, if it is still the one with that id.
func (w *Wait) abort(id uint64, err *core.Error) {
	w.mu.Lock()
	defer w.unlock()
	if w.id == id && !w.ended {
		w.machine.Abort(err, time.Now().UTC())
	}
}

// unlock tells the caller of whatever the machine has done meanwhile.
func (w *Wait) unlock() {
	defer w.mu.Unlock()
	ending := w.machine.Done() && !w.ended
	if ending {
		w.ended = true
		if w.timer != nil && !w.timer.Stop() {
			w.shared = true
		}
		if w.signalled || w.following {
			w.coordinator.unregister(w)
		}
		if w.counted {
			w.coordinator.waits.Leave(1)
		}
	}
	if ending || len(w.queue) > 0 {
		select {
		case w.ready <- struct{}{}:
		default:
		}
	}
}
