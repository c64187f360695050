package nats

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/baton-go/baton/broker/driver"
	"github.com/baton-go/baton/broker/internal/gate"
	"github.com/baton-go/baton/broker/internal/within"
)

// A shard pulls from one durable consumer.
//
// A pin sends an ordered shard's messages to one member, but that alone does not keep order: what
// a dead member held comes back only after the ack wait, behind newer messages. So whenever a
// delivery does not follow the last one seen here, the shard catches up: it withholds what
// arrives until every message that the server counts as unacknowledged is in its hands, and then
// passes them on in the stream's order.
type shard struct {
	consumer *consumer
	number   int
	name     string
	stream   jetstream.Stream
	pulling  jetstream.ConsumeContext
	gate     *gate.Gate

	mu        sync.Mutex
	unsettled map[uint64]*message // by stream sequence
	withheld  []*message
	delivery  uint64 // the consumer sequence of the last arrival
	pin       string
	lastAck   string // the reply subject of the last message acknowledged
	// acked is a ring of the stream sequences last acknowledged, as long as the server's window.
	// A redelivery that crossed its acknowledgement arrives before that many more are settled.
	acked  []uint64
	acks   int
	closed bool
}

type message struct {
	shard    *shard
	native   jetstream.Msg
	sequence uint64
	aged     bool // it was unsettled at the last extension too
}

func (s *shard) receive(native jetstream.Msg) {
	position, err := native.Metadata()
	if err != nil {
		s.consumer.sink.Fail(err)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	follows := s.delivery != 0 && position.Sequence.Consumer == s.delivery+1
	s.delivery, s.pin = position.Sequence.Consumer, native.Headers().Get(pinHeader)

	m := &message{shard: s, native: native, sequence: position.Sequence.Stream}
	done := position.NumDelivered > 1 && slices.Contains(s.acked, m.sequence)
	if done || s.unsettled[m.sequence] != nil { // an acknowledgement or an extension came too late
		if done {
			_ = native.Ack()
		}
		if !follows {
			s.delivery = 0
		}
		return
	}
	s.unsettled[m.sequence] = m
	if !s.consumer.spec.Topic.Ordered || follows && s.withheld == nil {
		s.gate.Push(m.delivery())
		return
	}
	if s.withheld == nil {
		go s.catchUp()
	}
	s.withheld = append(s.withheld, m)
}

func (m *message) delivery() driver.Delivery {
	decoded := decode(m.native)
	if decoded.ID == "" {
		decoded.ID = fmt.Sprintf("%s:%d:%d", m.shard.consumer.spec.Topic.Name, m.shard.number, m.sequence)
	}
	return driver.Delivery{Message: decoded, Shard: m.shard.number, Settlement: m}
}

func (s *shard) catchUp() {
	life := s.consumer.life
	for delay := time.Millisecond; ; delay = min(2*delay, 250*time.Millisecond) {
		info, err := s.info(life)
		if err != nil {
			s.consumer.sink.Fail(err)
			return
		}
		if s.releaseIfCaughtUp(info) || !within.Sleep(life, delay) {
			return
		}
	}
}

func (s *shard) releaseIfCaughtUp(info *jetstream.ConsumerInfo) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.delivery != 0 && s.delivery != info.Delivered.Consumer || len(s.unsettled) < info.NumAckPending {
		return false
	}
	for _, m := range inStreamOrder(s.withheld) {
		s.gate.Push(m.delivery())
	}
	s.withheld = nil
	return true
}

func inStreamOrder(messages []*message) []*message {
	slices.SortFunc(messages, func(a, b *message) int { return cmp.Compare(a.sequence, b.sequence) })
	return messages
}

func (s *shard) info(ctx context.Context) (*jetstream.ConsumerInfo, error) {
	fresh, err := s.stream.Consumer(ctx, s.name)
	if err != nil {
		return nil, err
	}
	return fresh.CachedInfo(), nil
}

// A settlement that cannot be sent means a lost connection, which the next flush reports.

func (m *message) Acknowledge() { m.settle(m.native.Ack, true) }
func (m *message) Discard()     { m.settle(m.native.Term, true) }

func (m *message) Requeue(delay time.Duration) {
	m.settle(func() error { return m.native.NakWithDelay(delay) }, false)
}

func (m *message) settle(send func() error, final bool) {
	s := m.shard
	s.mu.Lock()
	closed := s.closed
	delete(s.unsettled, m.sequence)
	if final {
		s.lastAck, s.acked[s.acks%len(s.acked)] = m.native.Reply(), m.sequence
		s.acks++
	}
	s.mu.Unlock()
	if !closed {
		s.gate.Settled()
		_ = send()
	}
}

func (s *shard) extend() {
	var aged []*message
	s.mu.Lock()
	for _, m := range s.unsettled {
		if m.aged {
			aged = append(aged, m)
		}
		m.aged = true
	}
	s.mu.Unlock()
	for _, m := range aged {
		_ = m.native.InProgress()
	}
}

// flush repeats the last acknowledgement and asks for an answer. The server takes a consumer's
// acknowledgements in order, so the answer covers all before it.
func (s *shard) flush(ctx context.Context) error {
	s.mu.Lock()
	last := s.lastAck
	s.mu.Unlock()
	if last == "" {
		return nil
	}
	_, err := s.consumer.conn.nc.RequestWithContext(ctx, last, []byte("+ACK"))
	return err
}

// close gives back what is unsettled, and then the pin, so that the next member need not wait.
func (s *shard) close(ctx context.Context) error {
	drained := s.pulling.Closed()
	s.pulling.Drain()
	defer s.pulling.Stop()
	select {
	case <-drained:
	case <-ctx.Done():
	}
	s.mu.Lock()
	s.closed = true
	unsettled, pin := slices.Collect(maps.Values(s.unsettled)), s.pin
	s.mu.Unlock()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	for _, m := range inStreamOrder(unsettled) {
		if err := m.native.Nak(); err != nil {
			return err
		}
	}
	if pin == "" {
		return s.consumer.conn.nc.FlushWithContext(ctx)
	}
	info, err := s.info(ctx)
	if err != nil || len(info.PriorityGroups) == 0 || info.PriorityGroups[0].PinnedClientID != pin {
		return err
	}
	return s.stream.UnpinConsumer(ctx, s.name, pinGroup)
}
