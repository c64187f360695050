package socket

import (
	"context"

	"github.com/baton-go/baton/socket/internal/zmp"
)

// Among more requests than crowd, a Call minds its context only once the watchdog has found it slow.
// Waiting for two things at once would take a fifth of the time of the many that are quick.
const crowd = 8

// A pendingCall carries a completion to the goroutine that waits in Call.
type pendingCall struct {
	outcome Completion
	news    chan bool // true for the outcome; false, at most once and before that, from the watchdog
	done    func(Completion)
	watched bool
}

func (s *Socket) newCall() *pendingCall {
	if c, ok := s.calls.Get().(*pendingCall); ok {
		return c
	}
	c := &pendingCall{news: make(chan bool, 2)}
	c.done = func(outcome Completion) {
		c.outcome = outcome
		c.news <- true
	}
	return c
}

func (s *Socket) call(ctx context.Context, to string, parts [][]byte) (Message, error) {
	c := s.newCall()
	sub := submission{kind: zmp.Request, patience: block, to: to, call: c, Done: c.done}
	if _, ok := ctx.Deadline(); ok {
		sub.Timeout = forever
	}
	id, err := s.submit(ctx, sub, parts)
	if err != nil {
		s.calls.Put(c)
		return Message{}, err
	}
	if s.loan.borrower.Load() == uint64(id) {
		s.loan.conn.readReply(uint64(id))
	}
	if !c.await(ctx) {
		s.abandon(uint64(id))
		return Message{}, interrupted(ctx, errTimedOut).admitted() // c is not reused: its completion may be on the way
	}
	reply, err := c.outcome.Reply, c.outcome.Err
	c.outcome, c.watched = Completion{}, false
	s.calls.Put(c)
	return reply, err
}

// await reports whether the outcome came before ctx ended.
func (c *pendingCall) await(ctx context.Context) bool {
	if c.watched && <-c.news {
		return true
	}
	if ctx.Done() == nil {
		return <-c.news
	}
	select {
	case <-c.news:
		return true
	case <-ctx.Done():
		return false
	}
}

func (s *Socket) abandon(id uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.requests.get(id); r != nil {
		s.resolve(nil, id, r, Message{}, nil)
	}
}

type watchedCall struct {
	id   uint64
	news chan<- bool
}

func (s *Socket) watchCall(id uint64, c *pendingCall) {
	w := &s.watchdog
	c.watched, w.newCalls = true, append(w.newCalls, watchedCall{id, c.news})
	s.startWatchdog()
}

// rouseCalls tells the Calls that have waited a whole round to mind their contexts.
func (s *Socket) rouseCalls() {
	w := &s.watchdog
	for _, c := range w.oldCalls {
		if s.requests.get(c.id) != nil {
			c.news <- false
		}
	}
	w.oldCalls, w.newCalls = w.newCalls, w.oldCalls[:0]
}
