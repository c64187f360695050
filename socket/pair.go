package socket

import (
	"errors"
	"syscall"
	"time"

	"github.com/baton-go/baton/socket/internal/transport"
	"github.com/baton-go/baton/socket/internal/zmp"
)

const (
	// lastWordTimeout bounds the writing of an ERROR frame, and the wait for the last replies of a peer that is leaving.
	lastWordTimeout = 250 * time.Millisecond
	// silenceTimeout is the longest wait for more of a leaving peer's last data, or of a record that has overdrawn memory.
	silenceTimeout = 5 * time.Second
)

var errNotReading = errors.New("the peer does not read its replies")

// A pair is the one or two connections to a peer. It ends in one of three ways: linger, when this
// side leaves; drain, when the peer has; abort, after a fault. Each begins by retiring it.
type pair struct {
	socket    *Socket
	name      string // the peer's routing id, or its alias
	kind      zmp.SocketType
	maxRecord uint64
	lanes     []*conn // nil once all have closed, since reply tokens can keep a pair for long
	openLanes int
	dialer    *dialer // nil if accepted
	inbox     *inbox

	weight, score int
	standby       bool
	paused        bool
	pausedAt      time.Duration
	flowEpoch     uint64

	requests        int // ours, without an outcome
	tokens          int // the peer's requests, unanswered
	highestSequence uint64
	liveSequences   map[uint64]struct{}
	corks           int // readers that will flush when their batch is handled

	heartbeat *time.Timer
	lingering *time.Timer
	retired   bool // it takes no more records
	draining  bool
	gone      chan struct{} // closed when it retires
}

func (p *pair) replyLane() *conn { return p.lanes[len(p.lanes)-1] }

func (p *pair) serves(kind zmp.Kind) bool { return kind == zmp.Data || p.kind == zmp.Router }

// takes reports whether data or a request of this charge can be admitted now.
func (p *pair) takes(charge int) bool {
	return p.weight > 0 && !p.paused && p.lanes[applicationLane].hasRoom(charge, p.socket.options.SendHighWater)
}

// takesReply is takes for a reply, which has highWater only if it shares a lane with data.
func (p *pair) takesReply(charge, highWater int) bool {
	if p.kind == zmp.Router {
		return p.replyLane().hasRoom(charge, p.socket.memory.replyHighWater())
	}
	return !p.paused && p.replyLane().hasRoom(charge, highWater)
}

// writable reports whether a refused record is worth another try.
func (p *pair) writable() bool {
	return !p.retired && !p.standby && !p.lanes[applicationLane].out.refused && p.takes(partCharge)
}

func (p *pair) checkSize(size int) error {
	if uint64(size) > p.maxRecord {
		return failure(ErrInvalidArgument, syscall.EMSGSIZE, "a record of %d bytes is over the peer's limit of %d", size, p.maxRecord)
	}
	return nil
}

// retire takes the pair out of service. Via is the connection that the cause was met on.
func (p *pair) retire(via *conn, cause error) {
	if p.retired {
		return
	}
	p.retired = true
	s := p.socket
	s.pairs = without(s.pairs, p)
	if lent := s.loan.conn; lent != nil && lent.pair == p {
		s.recall()
	}
	if p.paused && !p.standby {
		s.counters.LastPause = s.now() - p.pausedAt
	}
	via.emit(Disconnected, uint64(len(s.pairs)), cause)
	if s.kind == zmp.Router {
		s.unroute(p)
	}
	s.wakeSenders(p) // Respond must learn that its requester has gone
	close(p.gone)
}

// linger sends what is queued, for a limited time, and ignores what comes meanwhile.
func (p *pair) linger(cause *Error) {
	if p.lingering != nil || p.lanes == nil {
		return
	}
	s := p.socket
	limit := s.options.Linger
	if p.retired {
		limit = 0
	}
	p.failRequests(cause.admitted())
	p.retire(p.lanes[applicationLane], cause)
	p.lingering = time.AfterFunc(limit, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, c := range p.lanes {
			s.unsent.Buffered += transport.Undelivered(c.raw)
		}
		p.abort(cause)
	})
	for _, c := range p.lanes {
		c.flush(false)
		c.resume.Signal()
	}
	p.sealIfFlushed()
}

// sealIfFlushed ends the lanes together, since a peer takes the end of one for the end of both.
func (p *pair) sealIfFlushed() {
	for _, c := range p.lanes {
		if !c.out.empty() {
			return
		}
	}
	for _, c := range p.lanes {
		c.sealed = true
		c.work.Signal()
	}
}

// drain stops sending, but reads each lane to its end: what the peer sent before it left still counts.
func (p *pair) drain(via *conn, cause error) {
	if p.draining {
		return
	}
	p.draining = true
	p.retire(via, cause)
	for _, c := range p.lanes {
		c.seal(0)
		c.limitSilence()
	}
	if p.replyLane().stalled {
		p.failRequests(errPairLost)
	}
}

// limitSilence gives the next read a deadline if others depend on this connection's finishing.
func (c *conn) limitSilence() {
	var deadline time.Time
	switch {
	case c.pair.lingering != nil: // has its own limit
	case c.pair.draining && c.lane == completionLane:
		deadline = time.Now().Add(lastWordTimeout)
	case c.pair.draining || c.socket.memory.overdrawn == c:
		deadline = time.Now().Add(silenceTimeout)
	}
	_ = c.raw.SetReadDeadline(deadline) // fails only once it is closed
}

// abort ends the pair at once.
func (p *pair) abort(cause error) {
	if p.lanes != nil {
		p.lanes[applicationLane].abort(cause)
	}
}

// abort ends c's pair at once. If the peer broke the protocol, it is told how.
func (c *conn) abort(cause error) {
	p := c.pair
	p.failRequests(errPairLost)
	p.retire(c, describe(cause))
	p.draining = true
	for _, lane := range p.lanes {
		if breach := ownFinding(cause); breach != nil && lane == c && !c.sealed {
			lane.seal(lastWordTimeout)
			lane.enqueueFrame(breach.Frame())
		} else {
			lane.seal(0)
			_ = lane.raw.SetReadDeadline(time.Now()) // a WebSocket's CloseWrite may be waiting for the peer
		}
		lane.deaf = true
		lane.resume.Signal()
		lane.closeIfDone()
	}
}

// seal drops what is queued, and gives a write that is under way so long to finish.
func (c *conn) seal(grace time.Duration) {
	c.discardQueue()
	c.sealed = true
	_ = c.raw.SetWriteDeadline(time.Now().Add(grace)) // fails only once it is closed
	c.work.Signal()
}

// forget follows the closing of the last lane.
func (p *pair) forget() {
	p.lanes = nil
	for _, timer := range []*time.Timer{p.heartbeat, p.lingering} {
		if timer != nil {
			timer.Stop()
		}
	}
}

// ownFinding returns the breach of protocol that this side found, if err is one.
func ownFinding(err error) *zmp.Error {
	if breach, ok := errors.AsType[*zmp.Error](err); ok && !breach.Remote {
		return breach
	}
	return nil
}

func isBreach(err error) bool {
	_, ok := errors.AsType[*zmp.Error](err)
	return ok
}

// describe gives a breach of protocol its result and errno.
func describe(err error) error {
	if isBreach(err) {
		return failure(ErrProtocol, syscall.EPROTO, "%w", err)
	}
	return err
}
