package socket

import "github.com/baton-go/baton/socket/internal/zmp"

// read is the connection's reader: it decodes a batch, accepts it under the lock, and runs the callbacks
// and handlers that are due. It returns when the connection ends, or when another goroutine has relieved it.
func (c *conn) read() {
	s := c.socket
	for ahead := 0; ; {
		c.decode(ahead)
		s.mu.Lock()
		more := c.dispatch()
		ahead = c.roomAhead()
		s.mu.Unlock()
		if !more {
			return
		}
	}
}

const (
	// readBatch is the most records in a batch. Answering a long read in
	// pieces lets the peer work on the first while this side is at the next.
	readBatch = 64
	// A record of largeRecord bytes takes a read of its own. More reads are then
	// tried, for up to readAhead bytes, so that the answers can share a write.
	largeRecord = 16 << 10
	readAhead   = 900 << 10
)

// roomAhead is how far it is safe to read ahead: not at all while the application is behind.
func (c *conn) roomAhead() int {
	s := c.socket
	switch highWater := s.options.ReceiveHighWater; {
	case c.pair.inbox.records > 0 || s.memory.received.spent():
		return 0
	case highWater > 0:
		return min(readAhead, highWater)
	}
	return readAhead
}

// decode fills the backlog. It waits for one read at most, and only if nothing else is left to do.
func (c *conn) decode(ahead int) {
	mayWait, large := !c.relieving, false
	c.relieving = false
	for count := 0; count < readBatch && c.failure == nil; {
		record, err := c.decoder.Next()
		switch {
		case record != nil:
			c.backlog.Push(record)
			count++
			ahead -= len(record.Body())
			mayWait, large = false, len(record.Body()) >= largeRecord
		case err != nil:
			c.failure = err
		case mayWait:
			_, c.failure = c.decoder.Fill(c.stream.ReadWriter)
			c.heard.Store(true)
			mayWait = false
		case large && ahead > 0 && c.stream.Arrived != nil && c.decoder.Partial() == 0:
			if n, _ := c.decoder.Fill(c.stream.Arrived); n == 0 {
				return
			}
		default:
			return
		}
	}
}

// dispatch works off the backlog. It reports whether this goroutine is to read more.
func (c *conn) dispatch() bool {
	for {
		for !c.deaf && c.backlog.Head() != nil && c.accept(c.backlog.Head()) {
		}
		c.socket.offerToReceive(c.pair.inbox)
		switch {
		case len(c.due) > 0 || c.lane == applicationLane && c.pair.inbox.awaitsServer(c.socket):
			if relieved := c.runUserCode(); relieved {
				return false
			}
		case c.deaf || c.backlog.Head() == nil && c.failure != nil:
			c.readerDone()
			return false
		case c.backlog.Head() != nil || !c.chargeArriving():
			c.stall()
		default:
			if c.pair.draining && c.lane == applicationLane || c.socket.memory.overdrawn == c {
				c.limitSilence()
			}
			return !c.lend()
		}
	}
}

// accept deals with the record at the head of the backlog. It reports false if that must wait.
func (c *conn) accept(record *zmp.Record) bool {
	s, p := c.socket, c.pair
	var breach error
	switch kind := record.Kind; {
	case kind == zmp.Ignored || p.lingering != nil:
	case kind == zmp.Control:
		breach = c.acceptControl(record.Body())
	case kind == zmp.Reply || kind == zmp.ErrorReply:
		if p.kind == zmp.Router && c == p.replyLane() {
			return c.acceptReply(record)
		}
		breach = zmp.Errorf(zmp.Other, "a reply came on a connection that carries none")
	case c.lane == completionLane:
		breach = zmp.Errorf(zmp.Other, "data or a request came on the completion lane")
	case kind == zmp.Request && s.kind == zmp.Dealer:
		breach = zmp.Errorf(zmp.Other, "a request came to a DEALER")
	case kind == zmp.Request && p.isLive(record.Sequence):
		breach = zmp.Errorf(zmp.Other, "request sequence %d is already in use", record.Sequence)
	default:
		c.carriesMessages = true
		return c.acceptMessage(record)
	}
	c.backlog.Pop().Release()
	if breach != nil {
		c.abort(breach)
	}
	return true
}

// chargeArriving accounts for a large record that is partly read. It reports false if the rest must wait.
func (c *conn) chargeArriving() bool {
	m := &c.socket.memory
	held := c.decoder.Partial()
	if c.deaf {
		held = 0
	}
	if held < c.arriving && m.overdrawn == c {
		m.overdrawn = nil
		c.limitSilence()
		c.socket.wakeAllReaders()
	}
	m.arriving.release(c.arriving - held)
	c.arriving = held
	if held == 0 || !m.arriving.spent() {
		return true
	}
	if m.overdrawn == nil {
		m.overdrawn = c
	}
	return m.overdrawn == c
}

// stall stops reading until there may be room. The peer's writes then back up, which is all the credit there is.
func (c *conn) stall() {
	s, p := c.socket, c.pair
	if p.retired && c == p.replyLane() {
		p.failRequests(errPairLost)
	}
	held := connFootprint + c.backlog.Footprint()
	s.memory.stalled += held
	c.stalled = true
	c.resume.Wait()
	c.stalled = false
	c.heard.Store(true)
	s.memory.stalled -= held
	s.memory.accepting.Broadcast()
}

func (c *conn) readerDone() {
	p := c.pair
	switch {
	case c.deaf:
	case isBreach(c.failure):
		c.abort(c.failure)
	default:
		if c == p.replyLane() {
			p.failRequests(errPairLost)
		}
		p.drain(c, c.failure)
	}
	c.deaf = true
	c.leaveTokenLine()
	c.chargeArriving()
	if p.inbox.reader == c {
		p.inbox.reader = nil
	}
	c.closeIfDone()
}
