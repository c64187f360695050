package socket

import (
	"context"

	"github.com/baton-go/baton/socket/internal/zmp"
)

// An inbox holds one peer's data and requests until they are received. It outlives its pair.
type inbox struct {
	from    string // what this peer is called in messages and completions: empty on a Dealer
	queue   zmp.Queue
	reader  *conn
	inLine  bool // it is in Socket.readable
	serving bool // a goroutine is passing its messages to the handler

	records, charge int // these include what is with the handler
}

// A receipt is what some records count for, in an inbox and in memory.
type receipt struct{ records, charge, footprint int }

func (r *receipt) add(record *zmp.Record) {
	r.records++
	r.charge += len(record.Body()) + partCharge*record.PartCount()
	r.footprint += record.Footprint()
}

// acceptMessage moves data or a request from the backlog to the inbox. It reports false if that must wait.
func (c *conn) acceptMessage(record *zmp.Record) bool {
	s, in := c.socket, c.pair.inbox
	var cost receipt
	cost.add(record)
	if !fits(in.charge, cost.charge, s.options.ReceiveHighWater) || s.memory.received.spent() && in.charge+cost.charge > allowance {
		return false
	}
	if record.Kind == zmp.Request {
		token := c.takeToken(record.Sequence)
		if token == 0 {
			return false
		}
		record.Sequence = uint64(token)
	}
	in.queue.Push(c.backlog.Pop())
	in.records++
	in.charge += cost.charge
	s.memory.received.used += cost.footprint
	s.counters.ReceiveRecords++
	s.counters.ReceiveBytes += cost.charge
	return true
}

// offerToReceive puts an inbox in line for Receive, if it has messages and nothing else will take them.
func (s *Socket) offerToReceive(in *inbox) {
	if in.queue.Head() == nil || in.inLine || in.serving || s.server != nil || s.closed {
		return
	}
	in.inLine = true
	if s.readable.push(in); s.readable.len == 1 {
		s.arrived.raise()
		s.notifyPollers()
	}
}

// credit accounts for records that have left an inbox, and lets its reader go on at half the high-water mark.
func (s *Socket) credit(in *inbox, taken receipt) {
	in.records -= taken.records
	in.charge -= taken.charge
	s.counters.ReceiveRecords -= taken.records
	s.counters.ReceiveBytes -= taken.charge
	crowded := s.memory.crowded()
	if s.memory.received.release(taken.footprint); crowded {
		s.memory.accepting.Broadcast()
	}
	if in.reader != nil && in.reader.stalled && (in.charge <= s.options.ReceiveHighWater/2 || in.charge == 0) {
		in.reader.resume.Signal()
	}
}

func (in *inbox) message(record *zmp.Record) Message {
	return Message{From: in.from, Token: Token(record.Sequence), Parts: record.Parts(), lease: record.Lease()}
}

// Receive waits for the next message. Peers take turns, and each one's messages come in order.
func (s *Socket) Receive(ctx context.Context) (Message, error) {
	return receive(ctx, s, s.arrived, (*Socket).TryReceive)
}

// TryReceive is Receive without the wait: it returns ErrNoData.
func (s *Socket) TryReceive() (Message, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return Message{}, errClosed
	case s.server != nil:
		return Message{}, errServing
	case s.readable.len == 0:
		return Message{}, errNoData
	}
	in := s.readable.pop()
	record := in.queue.Pop()
	if in.inLine = in.queue.Head() != nil; in.inLine {
		s.readable.push(in)
	}
	if s.readable.len > 0 {
		s.arrived.raise()
	}
	var taken receipt
	taken.add(record)
	s.credit(in, taken)
	return in.message(record), nil
}
