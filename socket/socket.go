package socket

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/baton-go/baton/socket/internal/transport"
	"github.com/baton-go/baton/socket/internal/zmp"
)

// A Socket is what a Router and a Dealer have in common.
type Socket struct {
	kind    zmp.SocketType
	options Options
	born    time.Time

	ctx        context.Context // ends at Close
	cancel     context.CancelFunc
	connecting sync.WaitGroup // the goroutines that accept, dial and shake hands
	open       sync.WaitGroup // the connections of pairs
	calls      sync.Pool      // of *pendingCall

	// mu guards all below, and all the state of pairs and connections. Readers and writers
	// take it once for a batch. It is never held over I/O or a user's code.
	mu     sync.Mutex
	closed bool

	listeners  map[transport.Endpoint]*listener
	dialers    map[transport.Endpoint]*dialer
	handshakes []*handshake          // accepted and unfinished, oldest first
	joining    map[string]*handshake // by routing id: the lanes that wait for their other half
	conns      map[*conn]struct{}
	lastConnID uint64
	anonymous  uint32 // peers that came without a routing id

	pairs  []*pair           // every ready peer, in the order that breaks a Dealer's ties
	routes map[string]*route // a Router's

	weight    int
	paused    bool
	flowEpoch uint64

	waiting        map[string]*waitList // by target; a Dealer's is ""
	requests       table[request]
	expiry         alarm
	slots          int // requests, wait tokens and unread completions
	completions    fifo[Completion]
	completed      signal
	unreadWritable int

	tokens  table[replyRight]
	starved []*conn // readers whose next request needs a token, in turn
	granted int     // tokens promised to readers that have not taken them yet

	readable fifo[*inbox] // in turn
	arrived  signal
	server   *server
	watchdog watchdog
	loan     loan

	memory   memory
	counters Status
	unsent   UnsentError
	monitors []*Monitor
	pollers  []*watch
}

func newSocket(kind zmp.SocketType, options Options) (*Socket, error) {
	options, err := options.withDefaults()
	if err != nil {
		return nil, err
	}
	s := &Socket{
		kind:      kind,
		options:   options,
		born:      time.Now(),
		listeners: map[transport.Endpoint]*listener{},
		dialers:   map[transport.Endpoint]*dialer{},
		joining:   map[string]*handshake{},
		conns:     map[*conn]struct{}{},
		routes:    map[string]*route{},
		weight:    zmp.DefaultWeight,
		waiting:   map[string]*waitList{},
		completed: newSignal(),
		arrived:   newSignal(),
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.memory.init(s)
	s.expiry.ring, s.watchdog.ring = s.expire, s.relieveReaders
	// A restarted socket must not mistake a reply to its former self for its own.
	s.requests.lastID = rand.Uint64() >> 2
	return s, nil
}

// ID is the socket's own routing id.
func (s *Socket) ID() string { return s.options.ID }

// Options returns the options in force, with the defaults filled in.
func (s *Socket) Options() Options { return s.options }

// Close frees the socket's addresses, wakes blocked callers and ends every request with ErrTerminated.
// It goes on sending for up to Options.Linger, and returns an *UnsentError if that was not enough.
// Unread messages and completions are dropped. Closing again does nothing.
func (s *Socket) Close() error {
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		return nil
	}
	s.closed, s.unsent = true, UnsentError{}
	s.cancel()
	s.memory.accepting.Broadcast()
	s.expiry.stop()
	s.failRequests(errClosed.admitted(), func(*request) bool { return true })
	for target := range s.waiting {
		s.endWaits(target, errClosed)
	}
	for _, l := range s.listeners {
		s.unbind(l)
	}
	for c := range s.conns {
		c.pair.linger(errClosed)
	}
	s.readable, s.completions = fifo[*inbox]{}, fifo[Completion]{}
	s.notifyPollers()
	s.mu.Unlock()

	s.connecting.Wait()
	s.open.Wait()

	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.monitors) > 0 {
		s.monitors[0].stop()
	}
	if s.unsent != (UnsentError{}) {
		return new(s.unsent)
	}
	return nil
}

// now is a monotonic clock, and half the price of time.Now.
func (s *Socket) now() time.Duration { return time.Since(s.born) }

// An alarm calls ring once, at the earliest time that it was set for. Ring clears due.
type alarm struct {
	ring  func()
	timer *time.Timer
	due   time.Duration // on the socket's clock; zero when not set
}

func (a *alarm) set(now, due time.Duration) {
	if a.due != 0 && a.due <= due {
		return
	}
	a.due = due
	if a.timer == nil {
		a.timer = time.AfterFunc(due-now, a.ring)
	} else {
		a.timer.Reset(due - now)
	}
}

func (a *alarm) stop() {
	if a.due = 0; a.timer != nil {
		a.timer.Stop()
	}
}

// A signal wakes one waiter, now or when it next waits. One that leaves work behind raises it again.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func without[T comparable](list []T, item T) []T {
	if i := slices.Index(list, item); i >= 0 {
		return slices.Delete(list, i, i+1)
	}
	return list
}
