package socket

import "slices"

// An EventKind says what happened.
type EventKind string

// The kinds of event, and what Value and Err hold for each.
const (
	Listening         EventKind = "listening"
	Unbound           EventKind = "unbound"
	Accepted          EventKind = "accepted"            // a connection, before its handshake
	AcceptFailed      EventKind = "accept failed"       // Err says why
	Connected         EventKind = "connected"           // a connection, before its handshake
	Retrying          EventKind = "retrying"            // Value is the pause in milliseconds; Err is why the dial failed, if it did
	HandshakeFailed   EventKind = "handshake failed"    // Err is ErrProtocol, ErrRejected, ErrConflict or the transport's
	Ready             EventKind = "ready"               // once for a peer; Value is the number of peers now
	Disconnected      EventKind = "disconnected"        // once for a peer that was ready; Value as for Ready; Err says why
	Replaced          EventKind = "replaced"            // the peer has handed our routing id over to another socket
	PeerWeightChanged EventKind = "peer weight changed" // Value is the new weight
	SendPaused        EventKind = "send paused"         // Value is the epoch
	SendResumed       EventKind = "send resumed"        // Value is the epoch
	FlowStateStale    EventKind = "flow state stale"    // Value is the epoch, which was no higher than the last
)

// An Event is something that happened to an endpoint or a connection.
type Event struct {
	Kind          EventKind
	Peer          string // the routing id, once it is known
	Endpoint      string // the URL that was bound or dialled
	RemoteAddress string
	Connection    uint64 // tells connections apart
	Lane          int    // 0 for the application lane, 1 for the completion lane
	Value         uint64
	Writable      bool // for SendResumed: nothing else holds sends back
	Err           error
}

const monitorSize = 4096

// A Monitor receives a socket's events.
type Monitor struct {
	// Events has them in order, and is closed with the monitor or the socket.
	// While it holds 4,096, new ones are dropped: a monitor never holds the socket up.
	Events <-chan Event

	socket *Socket
	events chan Event
	kinds  []EventKind
}

// Monitor starts to collect events of the given kinds, or of every kind if none is given.
func (s *Socket) Monitor(kinds ...EventKind) *Monitor {
	events := make(chan Event, monitorSize)
	m := &Monitor{Events: events, socket: s, events: events, kinds: slices.Clone(kinds)}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.monitors = append(s.monitors, m); s.closed {
		m.stop()
	}
	return m
}

// Close stops the monitor. Events that it has collected can still be read.
func (m *Monitor) Close() {
	m.socket.mu.Lock()
	defer m.socket.mu.Unlock()
	m.stop()
}

func (m *Monitor) stop() {
	if s := m.socket; slices.Contains(s.monitors, m) {
		s.monitors = without(s.monitors, m)
		close(m.events)
	}
}

func (s *Socket) emit(event Event) {
	for _, m := range s.monitors {
		if len(m.kinds) == 0 || slices.Contains(m.kinds, event.Kind) {
			select {
			case m.events <- event:
			default:
			}
		}
	}
}

// report is emit for callers without the lock.
func (s *Socket) report(event Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.emit(event)
}
