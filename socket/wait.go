package socket

import (
	"context"
	"slices"
	"time"

	"github.com/baton-go/baton/socket/internal/zmp"
)

// A waitList has the callers and wait tokens that one target holds up.
type waitList struct {
	tokens  []waitToken
	callers *gate
}

type waitToken struct {
	id   ID
	kind zmp.Kind
	RequestOptions
}

// A gate opens once, for all the callers that wait at it.
type gate struct {
	opened  chan struct{}
	waiters int
	err     *Error // why they must give up, if so
}

// A waiter is one call's wait for admission, over any number of wake-ups.
type waiter struct{ deadline time.Duration }

func (w *waiter) begun() bool { return w.deadline != 0 }

func (s *Socket) waitList(target string) *waitList {
	list := s.waiting[target]
	if list == nil {
		list = &waitList{}
		s.waiting[target] = list
	}
	return list
}

func (s *Socket) dropIfEmpty(target string, list *waitList) {
	if list.callers == nil && len(list.tokens) == 0 {
		delete(s.waiting, target)
	}
}

// await releases the lock until target is worth another try. It returns timeout if the time is up.
func (s *Socket) await(ctx context.Context, w *waiter, target string, timeout *Error) error {
	now := s.now()
	if !w.begun() {
		w.deadline = forever
		if limit := s.options.SendTimeout; limit > 0 {
			w.deadline = now + min(limit, forever)
		}
	}
	if now >= w.deadline {
		return timeout
	}
	list := s.waitList(target)
	if list.callers == nil {
		list.callers = &gate{opened: make(chan struct{})}
	}
	g := list.callers
	g.waiters++

	s.mu.Unlock()
	timer := time.NewTimer(w.deadline - now)
	select {
	case <-g.opened:
	case <-timer.C:
	case <-ctx.Done():
	}
	timer.Stop()
	s.mu.Lock()

	if g.waiters--; g.waiters == 0 && list.callers == g {
		list.callers = nil
		s.dropIfEmpty(target, list)
	}
	switch {
	case g.err != nil:
		return g.err
	case ctx.Err() != nil:
		return interrupted(ctx, timeout)
	}
	return nil
}

func (s *Socket) newWaitToken(sub *submission) (ID, error) {
	if s.slots >= maxSlots {
		return 0, errNoSlotToWait
	}
	s.slots++
	id := ID(s.requests.nextID())
	list := s.waitList(sub.to)
	list.tokens = append(list.tokens, waitToken{id, sub.kind, sub.RequestOptions})
	return id, errBlocked
}

func (l *waitList) openGate(err *Error) {
	if l.callers != nil {
		l.callers.err = err
		close(l.callers.opened)
		l.callers = nil
	}
}

// wakeSenders follows any change that may let p take a record.
func (s *Socket) wakeSenders(p *pair) {
	s.notifyPollers()
	target := p.inbox.from
	list := s.waiting[target]
	if list == nil {
		return
	}
	list.openGate(nil)
	if len(list.tokens) > 0 && p.writable() {
		var due []callback
		list.tokens = slices.DeleteFunc(list.tokens, func(t waitToken) bool {
			// A Router's request to a Dealer is woken too, to learn that it can never go.
			if s.kind == zmp.Dealer && !p.serves(t.kind) {
				return false
			}
			due = s.complete(due, t.Done, Completion{ID: t.id, Tag: t.Tag, Peer: target, Writable: true})
			return true
		})
		runLater(due)
	}
	s.dropIfEmpty(target, list)
}

func (s *Socket) wakeAllSenders() {
	for _, p := range s.pairs {
		s.wakeSenders(p)
	}
}

// endWaits fails all that wait for target.
func (s *Socket) endWaits(target string, err *Error) {
	list := s.waiting[target]
	if list == nil {
		return
	}
	delete(s.waiting, target)
	list.openGate(err)
	var due []callback
	for _, t := range list.tokens {
		due = s.complete(due, t.Done, Completion{ID: t.id, Tag: t.Tag, Peer: target, Writable: true, Err: err})
	}
	runLater(due)
}
