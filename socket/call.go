package socket

import (
	"context"

	"github.com/baton-go/baton/socket/internal/zmp"
)

// Among more requests than crowd, a Call minds its context only once the watchdog has found it slow.
// Waiting for two things at once would take a fifth of the time of the many that are quick.
const crowd = 8

// A pendingCall carries an outcome to the goroutine that waits in Call.
type pendingCall struct {
	reply   Message
	err     error
	news    chan news
	watched bool
}

// A Call gets each piece of news at most once, in this order, so sending one never blocks.
type news uint8

const (
	foundSlow news = iota
	resolved
)

func (s *Socket) newCall() *pendingCall {
	if c, ok := s.calls.Get().(*pendingCall); ok {
		return c
	}
	return &pendingCall{news: make(chan news, 2)}
}

func (s *Socket) call(ctx context.Context, to string, parts [][]byte) (Message, error) {
	c := s.newCall()
	sub := submission{kind: zmp.Request, patience: block, to: to, call: c}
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
		return Message{}, interrupted(ctx, errTimedOut).admitted() // c is not reused: it holds news
	}
	reply, err := c.reply, c.err
	*c = pendingCall{news: c.news}
	s.calls.Put(c)
	return reply, err
}

// await reports whether the outcome came before ctx ended.
func (c *pendingCall) await(ctx context.Context) bool {
	if c.watched && <-c.news == resolved {
		return true
	}
	if ctx.Done() == nil {
		return <-c.news == resolved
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

func (s *Socket) watchCall(id uint64, c *pendingCall) {
	w := &s.watchdog
	c.watched, w.newCalls = true, append(w.newCalls, id)
	s.startWatchdog()
}

// rouseCalls tells the Calls that have waited a whole round to mind their contexts.
func (s *Socket) rouseCalls() {
	w := &s.watchdog
	for _, id := range w.oldCalls {
		if r := s.requests.get(id); r != nil {
			r.call.news <- foundSlow
		}
	}
	w.oldCalls, w.newCalls = w.newCalls, w.oldCalls[:0]
}
