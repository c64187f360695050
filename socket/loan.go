package socket

import (
	"errors"
	"os"
	"sync/atomic"
	"time"

	"github.com/baton-go/baton/socket/internal/zmp"
)

// quickCall is the longest time from one Call's reply to the next one's, for them to count as a series.
const quickCall = reliefInterval / 2

// A loan is a connection whose reader has left, so that a series of lone Calls can each read its own reply: waking
// the caller would add a third to the round trip. Anything else that comes, or a lull, brings a reader back.
type loan struct {
	conn     *conn         // nil if there is no loan; fixed while there is a borrower, who reads it without the lock
	borrower atomic.Uint64 // the request whose Call is reading, if any; it changes under the lock
	round    uint64        // the watchdog's, when a Call last took the connection
	recalled bool          // the borrower's read has been cut short

	// The last reply to a Call that left its connection quiet.
	lastConn uint64
	lastAt   time.Duration
}

// lend reports whether the reader, which has nothing left to do, is to leave.
func (c *conn) lend() bool {
	s, l := c.socket, &c.socket.loan
	if !c.answeredCall || !c.isQuiet() || l.conn != nil {
		return false
	}
	now := s.now()
	inSeries := l.lastConn == c.origin.Connection && now-l.lastAt < quickCall
	c.answeredCall, l.lastConn, l.lastAt = false, c.origin.Connection, now
	if inSeries {
		l.conn, l.round = c, s.watchdog.round
		s.watchdog.set(now, now+reliefInterval)
	}
	return inSeries
}

// isQuiet reports whether nothing is expected on the connection, nor left to do.
func (c *conn) isQuiet() bool {
	return c.pair.requests == 0 && !c.pair.retired && !c.carriesMessages && c.stream.TryWrite != nil &&
		c.backlog.Head() == nil && c.failure == nil && c.decoder.Partial() == 0
}

// borrow is told of each request, and has a Call read its own reply if it can.
func (s *Socket) borrow(p *pair, id uint64, isCall bool) {
	switch l := &s.loan; {
	case l.conn == nil || l.borrower.Load() != 0:
	case isCall && l.conn.pair == p:
		l.borrower.Store(id)
		l.round = s.watchdog.round
	default:
		s.recall()
	}
}

// readReply is the borrower's turn as the reader. It leaves all but its own reply to a new one,
// so that a Call never runs another's callback.
func (c *conn) readReply(id uint64) {
	c.decode(0)
	s := c.socket
	s.mu.Lock()
	defer s.mu.Unlock()
	s.loan.borrower.Store(0)
	if s.loan.recalled {
		if errors.Is(c.failure, os.ErrDeadlineExceeded) {
			c.failure = nil
		}
		c.limitSilence()
	} else if head := c.backlog.Head(); head != nil && head.Kind == zmp.Reply && head.Sequence == id && c.accept(head) && c.isQuiet() {
		return
	}
	s.recall()
}

// recall ends the loan, or has the Call that is reading do so.
func (s *Socket) recall() {
	c := s.loan.conn
	if s.loan.borrower.Load() != 0 {
		s.loan.recalled = true
		_ = c.raw.SetReadDeadline(time.Now()) // fails only once it is closed
		return
	}
	s.loan.conn, s.loan.recalled = nil, false
	c.answeredCall, c.relieving = false, true
	go c.read()
}
