package socket

import "time"

// reliefInterval is how long a reader may stay in a user's code before the watchdog takes notice.
const reliefInterval = 2 * time.Millisecond

// A reader runs callbacks and handlers itself, and then writes what they sent: that saves two wake-ups for each
// batch. If they are slow, the watchdog flushes and starts another reader, so the connection never depends on them.
type watchdog struct {
	alarm
	away  []absence
	round uint64
	began time.Duration // when it was last started
	// The Calls that do not mind their contexts yet: this round's, and the last one's.
	newCalls, oldCalls []uint64
}

// startWatchdog reports whether it had been at rest for a round or more.
func (s *Socket) startWatchdog() (rested bool) {
	w := &s.watchdog
	if w.due != 0 {
		return false
	}
	now := s.now()
	w.set(now, now+reliefInterval)
	rested, w.began = now-w.began > 2*reliefInterval, now
	return rested
}

func (s *Socket) needsWatchdog() bool {
	w := &s.watchdog
	return len(w.away) > 0 || s.loan.conn != nil || len(w.newCalls)+len(w.oldCalls) > 0
}

type absence struct {
	conn  *conn
	round uint64
}

// runUserCode releases the lock while it runs what is due. It reports whether the reader was relieved meanwhile.
func (c *conn) runUserCode() (relieved bool) {
	s, p, w := c.socket, c.pair, &c.socket.watchdog
	trip, shift := absence{c, w.round}, c.shift
	w.away = append(w.away, trip)
	rested := s.startWatchdog()
	p.corks++

	if due := c.due; len(due) > 0 {
		c.due = nil
		s.mu.Unlock()
		run(due)
		s.mu.Lock()
		if c.shift == shift {
			c.due = due[:0]
		}
	} else {
		s.serve(p.inbox, s.claim(p.inbox))
	}

	if c.shift != shift {
		return true
	}
	w.away = without(w.away, trip)
	if rested && !s.needsWatchdog() { // on a socket that is seldom used, it would ring for each message
		w.stop()
	}
	p.uncork(true)
	return false
}

func (p *pair) uncork(inline bool) {
	p.corks--
	for _, c := range p.lanes {
		c.flush(inline)
	}
}

func (s *Socket) relieveReaders() {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := &s.watchdog
	for len(w.away) > 0 && w.away[0].round < w.round {
		c := w.away[0].conn
		w.away = without(w.away, w.away[0])
		c.shift++
		c.relieving = true
		c.pair.uncork(false)
		go c.read()
	}
	if s.loan.conn != nil && s.loan.round < w.round {
		s.recall()
	}
	s.rouseCalls()
	w.round++
	if w.due = 0; s.needsWatchdog() {
		s.startWatchdog()
	}
}
