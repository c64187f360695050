package socket

import (
	"context"
	"sync"
)

const (
	// partCharge is what a part counts for against a high-water mark, beside its length.
	partCharge = 64
	// allowance is what a queue may hold though the socket's budget is spent, so that some peers cannot stop all.
	allowance = 16 << 10
	// connFootprint is about what a connection costs: two goroutines, a read buffer, TLS.
	connFootprint = 96 << 10
)

// A budget is a share of Options.MemoryLimit. The record that crosses the limit is let in.
type budget struct {
	used, limit int
	reopened    func()
}

func (b *budget) spent() bool { return b.used >= b.limit }

func (b *budget) release(bytes int) {
	wasSpent := b.spent()
	if b.used -= bytes; wasSpent && !b.spent() {
		b.reopened()
	}
}

// memory has a budget for each use, since a shared one could be spent on requests and leave none for their replies.
type memory struct {
	sending, received, arriving, completed budget

	overdrawn *conn     // may finish its record though arriving is spent, or none could
	stalled   int       // held by readers that wait
	accepting sync.Cond // new connections wait here while crowded
}

func (m *memory) init(s *Socket) {
	share := s.options.MemoryLimit / 4
	m.sending = budget{limit: share, reopened: s.wakeAllSenders}
	m.received = budget{limit: share, reopened: s.wakeAllReaders}
	m.arriving, m.completed = m.received, m.received
	m.accepting.L = &s.mu
}

// crowded reports whether new connections must wait, because what old ones sent is still unread.
func (m *memory) crowded() bool { return m.received.used+m.stalled >= m.received.limit }

// awaitMemory holds a new connection back while memory is crowded. Whoever ends ctx must wake it.
func (s *Socket) awaitMemory(ctx context.Context) {
	for s.memory.crowded() && ctx.Err() == nil {
		s.memory.accepting.Wait()
	}
}

// replyHighWater bounds the replies that are queued for one peer where no high-water mark does.
func (m *memory) replyHighWater() int { return m.sending.limit / 4 }

func (s *Socket) wakeAllReaders() {
	for c := range s.conns {
		c.resume.Signal()
	}
}

// fits applies a high-water mark to a queue that holds queued bytes.
func fits(queued, charge, highWater int) bool {
	return queued == 0 || highWater < 0 || queued+charge <= highWater
}
