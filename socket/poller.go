package socket

import (
	"context"
	"slices"
	"sync"
	"syscall"
)

// Readiness is a set of conditions. Each holds for as long as it is true, and polling consumes nothing.
type Readiness uint8

// The conditions.
const (
	// PollIn means that a whole message can be received.
	PollIn Readiness = 1
	// PollOut means that a send to some peer is worth trying, or that a Writable completion is unread.
	PollOut Readiness = 2
	// PollClosed is reported once, asked for or not, and the socket then leaves the poller.
	PollClosed Readiness = 4
	// PollCompletion means that a completion is unread. Only one Poller may ask a socket for it.
	PollCompletion Readiness = 32
)

// Readiness returns the conditions that hold now.
func (s *Socket) Readiness() Readiness {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return PollClosed
	}
	var ready Readiness
	if s.readable.len > 0 {
		ready |= PollIn
	}
	if s.unreadWritable > 0 || slices.ContainsFunc(s.pairs, (*pair).writable) {
		ready |= PollOut
	}
	if s.completions.len > 0 {
		ready |= PollCompletion
	}
	return ready
}

// A Poller lets one goroutine wait on several sockets. Any goroutine may add and remove them.
type Poller struct {
	changed signal
	mu      sync.Mutex // taken before a socket's
	watches []*watch
}

type watch struct {
	socket   *Socket
	interest Readiness
	changed  signal
}

// Polled is a socket and the conditions that it meets, of those asked for.
type Polled struct {
	Socket *Socket
	Ready  Readiness
}

// NewPoller returns a Poller with no sockets.
func NewPoller() *Poller { return &Poller{changed: newSignal()} }

// Add watches a socket for the given conditions, in place of any given before.
func (p *Poller) Add(s *Socket, interest Readiness) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range s.pollers {
		if w.changed != p.changed && w.interest&interest&PollCompletion != 0 {
			return failure(ErrInvalidState, syscall.EBUSY, "another poller watches this socket's completions")
		}
	}
	p.remove(s)
	w := &watch{s, interest, p.changed}
	p.watches, s.pollers = append(p.watches, w), append(s.pollers, w)
	p.changed.raise()
	return nil
}

// Remove stops watching a socket.
func (p *Poller) Remove(s *Socket) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	p.remove(s)
}

func (p *Poller) remove(s *Socket) {
	if i := slices.IndexFunc(p.watches, func(w *watch) bool { return w.socket == s }); i >= 0 {
		s.pollers = without(s.pollers, p.watches[i])
		p.watches = slices.Delete(p.watches, i, i+1)
	}
}

// Wait blocks until some socket is ready, and appends all that are to ready, which may be nil.
func (p *Poller) Wait(ctx context.Context, ready []Polled) ([]Polled, error) {
	for before := len(ready); ; {
		if ready = p.poll(ready); len(ready) > before {
			return ready, nil
		}
		select {
		case <-p.changed:
		case <-ctx.Done():
			return ready, interrupted(ctx, errNoData)
		}
	}
}

func (p *Poller) poll(ready []Polled) []Polled {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watches = slices.DeleteFunc(p.watches, func(w *watch) bool {
		met := w.socket.Readiness() & (w.interest | PollClosed)
		if met != 0 {
			ready = append(ready, Polled{w.socket, met})
		}
		return met == PollClosed
	})
	return ready
}

func (s *Socket) notifyPollers() {
	for _, w := range s.pollers {
		w.changed.raise()
	}
}
