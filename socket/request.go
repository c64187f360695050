package socket

import (
	"cmp"
	"encoding/binary"
	"time"

	"github.com/baton-go/baton/socket/internal/zmp"
)

// A request is admitted and has no outcome yet. Its id in the table is its ID and its sequence on the wire.
type request struct {
	pair     *pair
	deadline time.Duration
	tag      uint64
	done     func(Completion)
	call     *pendingCall
}

func (s *Socket) addRequest(p *pair, sub *submission) uint64 {
	deadline := forever
	if timeout := cmp.Or(sub.Timeout, s.options.RequestTimeout); timeout < forever {
		now := s.now()
		deadline = now + timeout
		s.expiry.set(now, deadline)
	}
	s.slots++
	p.requests++
	return s.requests.add(request{p, deadline, sub.Tag, sub.Done, sub.call})
}

// resolve gives a request its one outcome.
func (s *Socket) resolve(due []callback, id uint64, r *request, reply Message, err error) []callback {
	r.pair.requests--
	if c := r.call; c != nil { // it does not wait its turn behind a slow Done
		s.slots--
		c.reply, c.err = reply, err
		c.news <- resolved
	} else {
		due = s.complete(due, r.done, Completion{ID: ID(id), Tag: r.tag, Peer: r.pair.inbox.from, Reply: reply, Err: err})
	}
	s.requests.remove(id)
	return due
}

func (s *Socket) failRequests(err *Error, match func(*request) bool) {
	var due []callback
	for id, r := range s.requests.all() {
		if match(r) {
			due = s.resolve(due, id, r, Message{}, err)
		}
	}
	runLater(due)
}

func (p *pair) failRequests(err *Error) {
	if p.requests > 0 {
		p.socket.failRequests(err, func(r *request) bool { return r.pair == p })
	}
}

// expire times requests out. A sweep now and then costs less than a timer or a heap entry for each.
func (s *Socket) expire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, next := s.now(), forever
	s.failRequests(errTimedOut, func(r *request) bool {
		if r.deadline > now {
			next = min(next, r.deadline)
		}
		return r.deadline <= now
	})
	s.expiry.due = 0
	if next < forever {
		rest := time.Duration(len(s.requests.slots)) * 100 * time.Nanosecond // keeps sweeping to a small share of the time
		s.expiry.set(now, max(next, now+rest))
	}
}

// acceptReply completes the request that a reply is for. It reports false if the reply must wait.
func (c *conn) acceptReply(record *zmp.Record) bool {
	s, p := c.socket, c.pair
	r := s.requests.get(record.Sequence)
	if r == nil || r.pair != p {
		c.backlog.Pop().Release()
		return true
	}
	behindData := c.lane == applicationLane && p.inbox.records > 0
	if behindData || r.done == nil && r.call == nil && s.memory.completed.spent() {
		return false
	}
	reply := Message{From: p.inbox.from, Parts: c.backlog.Pop().Parts(), lease: record.Lease()}
	var err error
	if record.Kind == zmp.ErrorReply {
		if errno := reply.Parts[0]; len(errno) == 4 && binary.BigEndian.Uint32(errno) != 0 {
			reply.Parts, err = reply.Parts[1:], remoteError(binary.BigEndian.Uint32(errno))
		} else {
			reply, err = Message{}, errBadErrorReply
		}
	}
	c.answeredCall = r.call != nil
	c.due = s.resolve(c.due, record.Sequence, r, reply, err)
	return true
}
