package subscription

import (
	"fmt"
	"slices"
	"time"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/ledger"
	"github.com/baton-go/baton/store"
)

const (
	// A derived command that has not found its owner by then is answered, and sent again.
	sendTimeout = 10 * time.Second
	maxWave     = 1024 // commands of one step that are under way at once
)

// step takes an entry through a saga or a reactor: it derives commands, stores them, sends
// them, and applies the rejection policy. Run again, it goes on from what is stored.
func (r *runner) step(e *store.Entry, again bool) (*ledger.Step, error) {
	step, err := r.findOrDerive(e, again)
	if err != nil {
		return nil, err // what a failed handler had sent so far is dropped
	}
	if !step.Compensated {
		rejections, err := r.send(e, step, 0, len(step.Commands))
		if err != nil || len(rejections) == 0 {
			return step, err
		}
		step.Rejections = rejections
		if err := r.compensate(e, step); err != nil {
			return step, err
		}
	}
	rejections, err := r.send(e, step, len(step.Commands), len(step.Commands)+len(step.Compensations))
	if err != nil || len(rejections) == 0 {
		return step, err
	}
	return step, rejectedError(step, rejections[0])
}

func (r *runner) findOrDerive(e *store.Entry, again bool) (*ledger.Step, error) {
	if again || e.Position <= r.partition.Lease().Head {
		step, err := ledger.Get[ledger.Step](r.running, r.service.Store, r.stepKey(e))
		if err != nil {
			return nil, core.Because(core.ErrUnavailable, err)
		}
		if step != nil {
			return step, nil
		}
	}
	step := &ledger.Step{}
	if len(e.Events) == 0 {
		return step, nil
	}
	ctx, cancel := r.callContext()
	defer cancel()
	var err error
	// A wait may be told that nothing was derived, and then no later build may derive something.
	if step.Commands, err = r.Derive(ctx, e); err == nil && (len(step.Commands) > 0 || r.awaited(e)) {
		step.Time = r.service.Now().UTC().Truncate(time.Microsecond)
		err = r.store(e, step)
	}
	return step, err
}

func (r *runner) compensate(e *store.Entry, step *ledger.Step) error {
	if r.Compensate == nil {
		if err := r.store(e, step); err != nil {
			return err
		}
		return rejectedError(step, step.Rejections[0])
	}
	ctx, cancel := r.callContext()
	defer cancel()
	var compensations []ledger.Command
	for _, rejection := range step.Rejections {
		commands, err := r.Compensate(ctx, e, step.At(rejection.Index), step.RejectionOf(rejection.Index))
		if err != nil {
			return err
		}
		compensations = append(compensations, commands...)
	}
	step.Compensated, step.Compensations = true, compensations
	return r.store(e, step)
}

func rejectedError(step *ledger.Step, rejection ledger.Rejection) error {
	c := step.At(rejection.Index)
	return &Permanent{fmt.Errorf("%s to %s %q was rejected: %s: %s", c.Name, c.Aggregate, c.ID, rejection.Code, rejection.Message)}
}

func (r *runner) stepKey(e *store.Entry) string {
	return ledger.StepKey(r.Name, r.partition.Number(), e.Position)
}

func (r *runner) store(e *store.Entry, step *ledger.Step) error {
	record, err := ledger.Encode(r.stepKey(e), step)
	if err != nil {
		return err
	}
	return r.commit(record)
}

// A sending is one derived command, and in time its outcome.
type sending struct {
	index   int
	command *core.Command
	result  core.Result
	replied chan<- *sending
}

func (s *sending) Reply(r core.Result) {
	s.result = r
	s.replied <- s
}

// send gets an outcome for each of the step's commands in a range: in order for each target, and
// for different targets at once. It returns their rejections, or the first technical failure.
func (r *runner) send(e *store.Entry, step *ledger.Step, from, to int) (rejections []ledger.Rejection, err error) {
	var wait store.Wait
	if route := core.Route(e.Wait.Route); r.awaited(e) && from < step.Awaited(route) && core.Live(e.Wait) {
		next, _ := route.Next()
		wait = e.Wait
		wait.Route = string(next)
	}
	for _, wave := range r.waves(e, step, from, to) {
		replied, deadline := make(chan *sending, len(wave)), time.Now().Add(sendTimeout)
		for _, s := range wave {
			c := s.command
			s.replied, c.Reply, c.Wait, c.Deadline = replied, s, wait, deadline
			refusal := core.CheckID("id", c.Ref.ID)
			if refusal == nil {
				refusal = r.service.Send(c)
			}
			if refusal != nil {
				s.Reply(c.Refusal(core.Committed, refusal))
			}
		}
		for range wave {
			var s *sending
			select {
			case s = <-replied:
			case <-r.running.Done():
				return nil, r.running.Err()
			}
			if failure := sendFailure(&s.result); failure != nil {
				err = failure
				continue
			}
			if refusal := s.result.Error; refusal != nil {
				rejections = append(rejections, ledger.Rejection{Index: s.index, Code: refusal.Code, Message: refusal.Message})
			}
			if wait.ID != 0 {
				r.service.Signal(wait, &s.result)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(rejections, func(a, b ledger.Rejection) int { return a.Index - b.Index })
	return rejections, nil
}

// sendFailure is nil if a result is an outcome. A conflict is none: what the other command did
// is unknown, so it must not be compensated.
func sendFailure(r *core.Result) error {
	switch {
	case r.Status == core.Failed:
		return fmt.Errorf("%s to %s: %w", r.Command, r.Ref, r.Error)
	case r.Error != nil && r.Error.Code == core.ErrRequestIDReused.Code:
		return &Permanent{fmt.Errorf("%s to %s: %w", r.Command, r.Ref, r.Error)}
	}
	return nil
}

// waves splits commands so that each comes in a later wave than the last one to its target.
func (r *runner) waves(e *store.Entry, step *ledger.Step, from, to int) (waves [][]*sending) {
	next, open := map[core.Ref]int{}, 0
	for index := from; index < to; index++ {
		c := step.Derive(r.service.Context, r.Name, e, index)
		wave := max(next[c.Ref], open)
		for wave < len(waves) && len(waves[wave]) == maxWave {
			if wave++; wave == open+1 {
				open = wave
			}
		}
		if wave == len(waves) {
			waves = append(waves, nil)
		}
		waves[wave], next[c.Ref] = append(waves[wave], &sending{index: index, command: c}), wave+1
	}
	return waves
}
