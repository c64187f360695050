package socket

import (
	"context"
	"math"
	"syscall"
	"time"

	"github.com/baton-go/baton/socket/internal/zmp"
)

// patience is what a submission does when its target cannot take it.
type patience uint8

const (
	refuse patience = iota
	notify          // refuse, and hand out a wait token
	block
)

// A submission is data or a request on its way in. Its parts travel
// apart from it, or they would escape to the heap along with Done.
type submission struct {
	kind     zmp.Kind
	patience patience
	to       string
	call     *pendingCall // if its sender goes on to wait for the reply
	RequestOptions
}

// forever is a timeout that cannot overflow the socket's clock.
const forever = time.Duration(math.MaxInt64 / 2)

func (s *Socket) submit(ctx context.Context, sub submission, parts [][]byte) (ID, error) {
	out, err := prepare(sub.kind, parts)
	switch {
	case err != nil:
		return 0, err
	case sub.Timeout < 0:
		return 0, invalid("a request's timeout cannot be negative")
	case s.kind == zmp.Router && checkID(sub.to) != nil:
		return 0, checkID(sub.to)
	case ctx.Err() != nil:
		return 0, interrupted(ctx, errBlocked)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	var wait waiter
	for {
		if s.closed {
			return 0, errClosed
		}
		p, known, err := s.target(&sub, out.charge)
		switch {
		case err != nil:
			return 0, err
		case !known && !wait.begun():
			return 0, s.unroutable(&sub)
		case sub.kind == zmp.Request && s.slots >= maxSlots:
			return 0, errNoSlot
		case p != nil:
			return s.admit(p, &sub, parts, out)
		case sub.patience == refuse:
			return 0, errBlocked
		case sub.patience == notify:
			return s.newWaitToken(&sub)
		}
		if err := s.await(ctx, &wait, sub.to, s.whyBlocked(&sub)); err != nil {
			return 0, err
		}
	}
}

// target returns the pair that takes a submission now, if any, and whether one is to be expected.
func (s *Socket) target(sub *submission, charge int) (p *pair, known bool, err error) {
	if s.kind == zmp.Dealer {
		return s.deal(sub.kind, charge), true, nil
	}
	r := s.routes[sub.to]
	switch {
	case r == nil || r.active == nil:
		return nil, r != nil, nil
	case !r.active.serves(sub.kind):
		return nil, true, failure(ErrNotAdmitted, syscall.EPROTOTYPE, "peer %q is a DEALER, which takes no requests", sub.to)
	case r.active.takes(charge):
		return r.active, true, nil
	}
	return nil, true, nil
}

func (s *Socket) unroutable(sub *submission) error {
	const format = "no peer has the routing id %q"
	switch {
	case sub.kind == zmp.Data && s.options.DropUnroutable:
		return nil
	case sub.kind == zmp.Request && sub.patience == block:
		return failure(ErrNotFound, syscall.ENOENT, format, sub.to)
	}
	return failure(ErrNotConnected, syscall.EHOSTUNREACH, format, sub.to)
}

// whyBlocked is the error for a submission whose time runs out with things as they are.
func (s *Socket) whyBlocked(sub *submission) *Error {
	if s.kind == zmp.Router {
		if p := s.active(sub.to); p != nil && p.weight == 0 {
			return errWeightZero
		}
		return errBlocked
	}
	why := errBlocked
	if sub.kind == zmp.Request {
		why = errNoPeer
	}
	for _, p := range s.pairs {
		if p.serves(sub.kind) {
			if p.weight > 0 {
				return errBlocked
			}
			why = errWeightZero
		}
	}
	return why
}

func (s *Socket) admit(p *pair, sub *submission, parts [][]byte, out outgoing) (ID, error) {
	if err := p.checkSize(out.size); err != nil {
		return 0, err
	}
	var id uint64
	if sub.kind == zmp.Request {
		id = s.addRequest(p, sub)
		s.borrow(p, id, sub.call != nil)
		if sub.call != nil && p.requests > crowd {
			s.watchCall(id, sub.call)
		}
	}
	c := p.lanes[applicationLane]
	c.enqueue(out, id, parts)
	// A lone request gains nothing by waiting for company; anything else does.
	alone := sub.kind == zmp.Request && p.requests == 1
	if sub.call != nil {
		c.flush(alone)
	} else {
		c.flushUnlessCorked(alone)
	}
	return ID(id), nil
}
