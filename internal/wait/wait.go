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
	command     *core.Command
	id          uint64
	deadline    time.Time
	ready       chan struct{}

	counted   bool // against the coordinator's limit
	signalled bool
	following bool

	mu      sync.Mutex
	machine Machine
	queue   []core.Result
	timer   *time.Timer
	ended   bool

	recovery sync.Mutex
	walker   Walker
}

func (c *Coordinator) newWait(command *core.Command, plan *Plan, start *core.Result, timeout time.Duration, stream bool) *Wait {
	w := &Wait{coordinator: c, command: command, id: c.lastID.Add(1), deadline: time.Now().Add(timeout), ready: make(chan struct{}, 1)}
	var emit func(core.Result)
	if stream {
		emit = func(r core.Result) { w.queue = append(w.queue, r) }
	}
	w.machine.Start(plan, *start, emit)
	return w
}

func (w *Wait) begin(timeout time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.signalled {
		timeout = min(timeout, recoverAfter)
	}
	if w.signalled || w.following {
		w.coordinator.register(w)
	}
	w.timer = time.AfterFunc(timeout, w.tick)
}

// Result waits for the last result. If ctx ends first, so does the wait, but not the command.
func (w *Wait) Result(ctx context.Context) core.Result {
	w.await(ctx)
	return w.machine.Last()
}

// Results yields each result as it is reached.
func (w *Wait) Results(ctx context.Context) iter.Seq[core.Result] {
	return func(yield func(core.Result) bool) {
		defer w.abort(core.ErrCanceled)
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
		w.abort(core.Because(core.ErrCanceled, ctx.Err()))
	}
}

// Reply takes the answer to the wait's own command.
func (w *Wait) Reply(r core.Result) {
	if late := w.take(&r); late {
		w.coordinator.logOutcome("a command did not succeed, after its wait had ended", slog.LevelInfo, &r)
	}
	w.coordinator.executions.Leave(weight(w.command))
}

// take gives the machine a reply or a signal, and reports whether the wait had already ended.
func (w *Wait) take(r *core.Result) (late bool) {
	w.mu.Lock()
	defer w.unlock()
	own := r.CommandID == w.machine.root.id
	switch {
	case w.ended:
		return true
	case own && r.Error != nil && r.Error.Code == core.ErrTimeout.Code:
		// A withdrawn command ends its wait as the timer would have.
		w.machine.Abort(core.ErrTimeout, r.Time)
	case own && r.Duplicate && r.Error == nil && !r.Unchanged && w.machine.plan.route != "":
		go w.answerDuplicate(*r)
	default:
		w.machine.Offer(r)
	}
	return false
}

func (w *Wait) offer(r *core.Result) {
	w.mu.Lock()
	defer w.unlock()
	w.machine.Offer(r)
}

func (w *Wait) abort(err *core.Error) {
	w.mu.Lock()
	defer w.unlock()
	if !w.ended {
		w.machine.Abort(err, time.Now().UTC())
	}
}

// unlock tells the caller of whatever the machine has done meanwhile.
func (w *Wait) unlock() {
	ending := w.machine.Done() && !w.ended
	if ending {
		w.ended = true
		if w.timer != nil {
			w.timer.Stop()
		}
		if w.signalled || w.following {
			w.coordinator.unregister(w)
		}
		if w.counted {
			w.coordinator.waits.Leave(1)
		}
	}
	news := ending || len(w.queue) > 0
	w.mu.Unlock()
	if news {
		select {
		case w.ready <- struct{}{}:
		default:
		}
	}
}
