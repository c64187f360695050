package socket

import (
	"context"
	"sync"

	"github.com/baton-go/baton/socket/internal/zmp"
)

// serveBatch is the most messages that go to the handler between two takings of the lock.
const serveBatch = 256

// A server is one call of Serve.
type server struct {
	handler func(Message)
	running sync.WaitGroup
}

// Serve passes every message to handler, until ctx ends or the socket closes. Then it waits for
// the handlers that are running, and returns nil. It is faster than Receive, and rules it out meanwhile.
//
// Each peer's messages are handled one at a time, in order; different peers' at the same time. So a slow
// handler holds up only its peer, and it can hand the message to another goroutine to avoid even that.
// On a Dealer, replies wait for the handling of the data ahead of them, so a handler must not wait for one.
func (s *Socket) Serve(ctx context.Context, handler func(Message)) error {
	server := &server{handler: handler}
	if err := s.beginServing(server); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
	case <-s.ctx.Done():
	}
	s.mu.Lock()
	s.server = nil
	s.mu.Unlock()
	server.running.Wait()
	return nil
}

func (s *Socket) beginServing(server *server) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case server.handler == nil:
		return invalid("the handler is nil")
	case s.closed:
		return errClosed
	case s.server != nil:
		return errServing
	}
	s.server = server
	for s.readable.len > 0 {
		s.serveLater(s.readable.pop())
	}
	return nil
}

func (in *inbox) awaitsServer(s *Socket) bool {
	return s.server != nil && !s.closed && !in.serving && in.queue.Head() != nil
}

// claim reserves an inbox for a call of serve.
func (s *Socket) claim(in *inbox) *server {
	in.inLine, in.serving = false, true
	s.server.running.Add(1)
	return s.server
}

func (s *Socket) serveLater(in *inbox) {
	server := s.claim(in)
	go func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.serve(in, server)
	}()
}

// serve empties a claimed inbox into the handler, and releases the lock while that runs.
func (s *Socket) serve(in *inbox, server *server) {
	for s.server == server && !s.closed && in.queue.Head() != nil {
		var batch zmp.Queue
		var taken receipt
		for taken.records < serveBatch && in.queue.Head() != nil {
			taken.add(in.queue.Head())
			batch.Push(in.queue.Pop())
		}
		s.mu.Unlock()
		for batch.Head() != nil {
			server.handler(in.message(batch.Pop()))
		}
		s.mu.Lock()
		s.credit(in, taken)
	}
	in.serving = false
	server.running.Done()
	if in.awaitsServer(s) {
		s.serveLater(in)
	}
	s.offerToReceive(in)
}
