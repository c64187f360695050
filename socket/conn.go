package socket

import (
	"net"
	"sync"
	"sync/atomic"

	"github.com/baton-go/baton/socket/internal/transport"
	"github.com/baton-go/baton/socket/internal/zmp"
)

// Between two Routers, replies and flow state have a connection of their own, so that nothing holds them up.
const (
	applicationLane = 0
	completionLane  = 1
)

// A conn is one connection. Once its pair is attached it has a reader and a writer, and closes when both are done.
type conn struct {
	socket *Socket
	pair   *pair
	raw    net.Conn
	stream transport.Stream
	origin Event // what every event about this connection says
	lane   int
	peer   zmp.Ready

	announcedWeight int // in our READY

	// These belong to the goroutine that is the reader at the time.
	decoder   *zmp.Reader
	backlog   zmp.Queue  // decoded and not yet accepted
	failure   error      // comes after the backlog
	due       []callback // from the replies accepted so far
	arriving  int        // charged to memory.arriving
	relieving bool       // the reader is new, and must dispatch before it reads

	answeredCall    bool // the last reply was to a Call
	carriesMessages bool // data or a request has come, so more may at any time

	heard   atomic.Bool // bytes have come since the last heartbeat
	silence int         // heartbeats in a row without

	resume           sync.Cond // wakes a stalled reader
	stalled          bool
	shift            uint64 // counts the readers that have been relieved
	starved, granted bool   // in line for a reply token; promised one
	deaf             bool   // nothing more is to be read

	out        outbox
	work       sync.Cond // wakes the writer
	sealed     bool      // nothing more will be queued
	writerGone bool
	released   bool
}

func (c *conn) start(p *pair) {
	s := c.socket
	c.pair = p
	c.resume.L, c.work.L = &s.mu, &s.mu
	s.conns[c] = struct{}{}
	s.open.Add(1)
	go c.read()
	go c.write()
}

func (c *conn) emit(kind EventKind, value uint64, err error) {
	event := c.origin
	event.Kind, event.Lane, event.Value, event.Err = kind, c.lane, value, err
	c.socket.emit(event)
}

// writerDone tells the peer that no more will come. It releases the lock meanwhile.
// A peer that is leaving takes the end of the application lane to mean that all its data was read, so that waits for the reader.
func (c *conn) writerDone() {
	if !c.deaf && (c.pair.lingering != nil || c.lane == completionLane && c.stream.ReadsOn) {
		c.socket.mu.Unlock()
		_ = c.stream.CloseWrite() // if this fails, so does the next read
		c.socket.mu.Lock()
	}
	c.writerGone = true
	c.closeIfDone()
}

// closeIfDone closes the connection once it has no more use, which also ends a read that is under way.
func (c *conn) closeIfDone() {
	if !c.writerGone || !c.deaf || c.released {
		return
	}
	c.released = true
	s, p := c.socket, c.pair
	delete(s.conns, c)
	if p.openLanes--; p.openLanes == 0 {
		p.forget()
	}
	go func() { // Close waits for a read or write to return, so not under the lock
		c.raw.Close()
		s.open.Done()
	}()
}
