package wait

import (
	"context"
	"time"

	"github.com/baton-go/baton/internal/core"
)

// A wait that has not ended looks in the store this often, in case a signal was lost.
const recoverAfter = time.Second

// Follow has no signals, so it looks often at first.
const firstPoll, slowestPoll = 2 * time.Millisecond, 200 * time.Millisecond

func (w *Wait) tick() {
	left := time.Until(w.deadline)
	if left <= 0 {
		w.abort(w.id, core.ErrTimeout)
		return
	}
	w.mu.Lock()
	ended := w.ended
	if w.shared = true; !ended {
		w.timer.Reset(min(left, recoverAfter))
	}
	w.mu.Unlock()
	if !ended && w.signalled {
		w.recover()
	}
}

// recover looks in the store, unless this wait or too many others are already doing so.
func (w *Wait) recover() {
	if !w.recovery.TryLock() {
		return
	}
	defer w.recovery.Unlock()
	select {
	case w.coordinator.recovering <- struct{}{}:
		defer func() { <-w.coordinator.recovering }()
	default:
		return
	}
	if w.walker == nil {
		w.walker = w.coordinator.Walk(w.command, w.machine.plan.route, true)
	}
	w.poll(w.walker, w.offer)
}

func (w *Wait) follow() {
	walker := w.coordinator.Walk(w.command, w.machine.plan.route, true)
	for idle := 1; ; idle++ {
		if w.poll(walker, w.offer) {
			idle = 1
		}
		w.mu.Lock()
		ended := w.ended
		w.mu.Unlock()
		if ended || !core.Sleep(w.coordinator.ctx, core.Backoff(idle, firstPoll, slowestPoll)) {
			return
		}
	}
}

// answerDuplicate ends the wait of a request that an earlier attempt committed. The entry's
// signals go to that attempt's wait, so this one looks once, and only for a last single hop.
func (w *Wait) answerDuplicate(committed core.Result) {
	var handled *core.Result
	if plan := w.machine.plan; plan.endsAtOneSubscription() {
		w.poll(w.coordinator.Walk(w.command, plan.route, false), func(r *core.Result) {
			if r.Hop.Stage == core.Handled && r.Status != core.Failed {
				handled, r.Duplicate = r, true
			}
		})
	}
	w.mu.Lock()
	defer w.unlock()
	if handled == nil {
		w.machine.StopAt(&committed)
		return
	}
	w.machine.Offer(&committed)
	w.machine.Offer(handled)
}

func (w *Wait) poll(walker Walker, offer func(*core.Result)) bool {
	ctx, cancel := context.WithDeadline(w.coordinator.ctx, w.deadline)
	defer cancel()
	found, err := walker.Poll(ctx, offer)
	if err != nil && ctx.Err() == nil {
		w.coordinator.Logger.Debug("could not look for a chain's progress", "ref", w.command.Ref, "error", err)
	}
	return found
}
