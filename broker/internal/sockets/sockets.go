// Package sockets keeps hold of a client library's connections, so that a driver can cut them
// when the library is stuck on a broker that does not answer.
package sockets

import (
	"context"
	"net"
	"sync"
)

// A Set dials for a client library.
type Set struct {
	ctx  context.Context
	dial func(ctx context.Context, network, address string) (net.Conn, error)

	mu     sync.Mutex
	conns  []net.Conn
	closed bool
}

// New returns a set that can dial until ctx ends.
func New(ctx context.Context, dial func(ctx context.Context, network, address string) (net.Conn, error)) *Set {
	return &Set{ctx: ctx, dial: dial}
}

// Dial makes a connection that Close will cut.
func (s *Set) Dial(network, address string) (net.Conn, error) {
	conn, err := s.dial(s.ctx, network, address)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		_ = conn.Close()
		return nil, net.ErrClosed
	}
	s.conns = append(s.conns, conn)
	return conn, nil
}

// Close cuts every connection.
func (s *Set) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for _, conn := range s.conns {
		_ = conn.Close()
	}
}
