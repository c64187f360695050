package socket

import (
	"context"
	"encoding/binary"

	"github.com/baton-go/baton/socket/internal/zmp"
)

// maxTokens bounds the requests that a Router has taken in and not answered.
const maxTokens = 65536

// A replyRight is what a Token stands for.
type replyRight struct {
	pair     *pair // that the request came on
	sequence uint64
	busy     bool // a reply is waiting for admission
}

// Respond answers a request, from any goroutine and at any later time. It is the way for a server to reply,
// because it uses the token up whatever happens, so that callers who vanish cost nothing.
//
// If the requester's connection has ended, so has its request: Respond returns ErrNotConnected at once.
// It ignores the high-water mark. It waits, for up to Options.SendTimeout, only if the socket is out of memory,
// or the peer has paused or has left a sixteenth of Options.MemoryLimit unread, for which it is then disconnected.
func (r *Router) Respond(token Token, parts ...[]byte) error {
	out, err := prepare(zmp.Reply, parts)
	s := r.Socket
	s.mu.Lock()
	defer s.mu.Unlock()
	right, unusable := s.replyRight(token)
	if unusable != nil {
		return unusable
	}
	p, sequence := right.pair, right.sequence
	if err == nil {
		err = p.checkSize(out.size)
	}
	if err != nil {
		s.releaseToken(token)
		if !p.retired {
			p.refuse(sequence, wireInvalid)
		}
		return err
	}

	highWater := s.memory.replyHighWater()
	var wait waiter
	for err == nil {
		if p.retired {
			err = errRequesterGone
		} else if p.takesReply(out.charge, highWater) {
			s.sendReply(p, token, sequence, parts, out)
			return nil
		} else {
			err = s.awaitReply(context.Background(), &wait, token)
		}
	}
	if s.tokens.get(uint64(token)) != nil {
		s.releaseToken(token)
	}
	switch {
	case p.retired:
	case !fits(p.replyLane().out.charge, out.charge, highWater):
		p.abort(errNotReading)
	case !p.paused:
		p.refuse(sequence, wireAgain)
	}
	return err
}

// refuse ends a request that cannot have its reply, so that the requester need not wait for its timeout.
// One that has left too much unread does wait, or refusals would pile up without bound.
func (p *pair) refuse(sequence uint64, errno uint32) {
	if c := p.replyLane(); c.out.charge < p.socket.memory.replyHighWater() {
		c.sendOwn(zmp.ErrorReply, sequence, binary.BigEndian.AppendUint32(nil, errno))
	}
}

// Reply answers a request, and uses the token up only if it succeeds. It waits, as Send does, for room, or
// for a peer of that id to connect if the requester has gone. After a failure, reply again or call
// DisconnectPeer: nothing else frees the token. Most servers want Respond.
func (r *Router) Reply(ctx context.Context, to string, token Token, parts ...[]byte) error {
	out, err := prepare(zmp.Reply, parts)
	if err != nil {
		return err
	}
	s := r.Socket
	s.mu.Lock()
	defer s.mu.Unlock()
	var wait waiter
	for {
		right, err := s.replyRight(token)
		if err != nil {
			return err
		}
		p := right.pair
		if p.name != to {
			return errUnknownToken
		}
		if p.retired {
			p = s.active(to)
		}
		if p != nil {
			if err := p.checkSize(out.size); err != nil {
				return err
			}
			if p.takesReply(out.charge, s.options.SendHighWater) {
				s.sendReply(p, token, right.sequence, parts, out)
				return nil
			}
		}
		if err := s.awaitReply(ctx, &wait, token); err != nil {
			return err
		}
	}
}

func (s *Socket) replyRight(token Token) (*replyRight, error) {
	right := s.tokens.get(uint64(token))
	switch {
	case s.closed:
		return nil, errClosed
	case right == nil:
		return nil, errUnknownToken
	case right.busy:
		return nil, errTokenBusy
	}
	return right, nil
}

// awaitReply is await with the token checked out. After a nil result the token is still live.
func (s *Socket) awaitReply(ctx context.Context, wait *waiter, token Token) error {
	right := s.tokens.get(uint64(token))
	right.busy = true
	err := s.await(ctx, wait, right.pair.name, errBlocked)
	if right = s.tokens.get(uint64(token)); right == nil {
		return errRemoved
	}
	right.busy = false
	return err
}

func (s *Socket) sendReply(p *pair, token Token, sequence uint64, parts [][]byte, out outgoing) {
	s.releaseToken(token)
	c := p.replyLane()
	c.enqueue(out, sequence, parts)
	c.flushUnlessCorked(p.tokens == 0)
}

// takeToken returns a token for the request at the head of c's backlog, or puts c in line for one and returns zero.
func (c *conn) takeToken(sequence uint64) Token {
	s, p := c.socket, c.pair
	switch {
	case c.granted:
		c.granted = false
		s.granted--
	case s.tokens.len+s.granted >= maxTokens:
		if !c.starved {
			c.starved = true
			s.starved = append(s.starved, c)
		}
		return 0
	}
	p.tokens++
	p.highestSequence = max(p.highestSequence, sequence)
	if p.liveSequences != nil {
		p.liveSequences[sequence] = struct{}{}
	}
	return Token(s.tokens.add(replyRight{pair: p, sequence: sequence}))
}

func (s *Socket) releaseToken(token Token) {
	right := s.tokens.get(uint64(token))
	right.pair.tokens--
	delete(right.pair.liveSequences, right.sequence)
	s.tokens.remove(uint64(token))
	s.grantToken()
}

// grantToken promises a token that has come free to the reader that has waited longest.
func (s *Socket) grantToken() {
	if len(s.starved) > 0 {
		c := s.starved[0]
		s.starved = without(s.starved, c)
		c.starved, c.granted = false, true
		s.granted++
		c.resume.Signal()
	}
}

// leaveTokenLine gives up c's place, or its promised token.
func (c *conn) leaveTokenLine() {
	s := c.socket
	if c.starved {
		s.starved = without(s.starved, c)
	} else if c.granted {
		s.granted--
		s.grantToken()
	}
	c.starved, c.granted = false, false
}

// isLive reports whether an unanswered request on p has this sequence.
// Most peers count upward, so the set is built only for one that does not.
func (p *pair) isLive(sequence uint64) bool {
	if sequence > p.highestSequence {
		return false
	}
	if p.liveSequences == nil {
		p.liveSequences = map[uint64]struct{}{}
		for _, right := range p.socket.tokens.all() {
			if right.pair == p {
				p.liveSequences[right.sequence] = struct{}{}
			}
		}
	}
	_, live := p.liveSequences[sequence]
	return live
}
