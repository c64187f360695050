package socket

import (
	"cmp"
	"encoding/binary"
	"errors"
	"slices"
	"syscall"

	"github.com/baton-go/baton/socket/internal/zmp"
)

var errDuplicateID = failure(ErrConflict, syscall.EEXIST, "another peer has this routing id")

// A route is what a Router knows of one routing id.
type route struct {
	active   *pair   // nil while only expected
	standbys []*pair // oldest first
	expected int     // dialers that are to bring this id
}

func (s *Socket) active(name string) *pair {
	if r := s.routes[name]; r != nil {
		return r.active
	}
	return nil
}

func (s *Socket) route(name string) *route {
	r := s.routes[name]
	if r == nil {
		r = &route{}
		s.routes[name] = r
	}
	return r
}

func (s *Socket) dropIfUnused(name string) {
	if r := s.routes[name]; r.active == nil && r.expected == 0 {
		delete(s.routes, name)
	}
}

func (r *route) pairs() []*pair {
	if r == nil || r.active == nil {
		return nil
	}
	return append([]*pair{r.active}, r.standbys...)
}

// refuses reports whether a new pair, dialled or accepted, would be a duplicate that is turned away.
func (s *Socket) refuses(name string, dialled bool) bool {
	return !s.options.Handover && slices.ContainsFunc(s.routes[name].pairs(), func(p *pair) bool {
		return (p.dialer != nil) == dialled
	})
}

// attach puts connections that have shaken hands into service.
func (s *Socket) attach(lanes []*conn, d *dialer) (*pair, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	peer := lanes[applicationLane].peer
	name := peer.ID
	if d != nil && d.name != "" {
		name = d.name
	} else if name == "" && s.kind == zmp.Router {
		s.anonymous++
		name = string(binary.BigEndian.AppendUint32([]byte{0}, s.anonymous))
	}
	switch {
	case s.closed || d != nil && d.ctx.Err() != nil:
		return nil, errors.New("the endpoint is no longer wanted")
	case s.refuses(name, d != nil):
		return nil, errDuplicateID
	}

	p := &pair{
		socket: s, name: name, kind: peer.Type, lanes: lanes, openLanes: len(lanes), dialer: d,
		maxRecord: min(cmp.Or(peer.MaxRecord, zmp.MaxPartSize), zmp.MaxPartSize),
		weight:    peer.Weight, inbox: &inbox{reader: lanes[applicationLane]}, gone: make(chan struct{}),
	}
	for _, c := range lanes {
		c.origin.Peer = name
		c.start(p)
	}
	if d != nil {
		d.pair = p
	}
	after, _ := slices.BinarySearchFunc(s.pairs, p, func(old, p *pair) int {
		return cmp.Or(cmp.Compare(old.name, p.name), cmp.Compare(old.endpoint(), p.endpoint()), -1)
	})
	s.pairs = slices.Insert(s.pairs, after, p)
	if s.kind == zmp.Router {
		p.inbox.from = name
		s.addRoute(p)
	}
	p.greet()
	s.wakeSenders(p)
	return p, nil
}

func (p *pair) endpoint() string { return p.lanes[applicationLane].origin.Endpoint }

// greet tells the monitors of a new peer, and the peer of this socket's state.
func (p *pair) greet() {
	s, c := p.socket, p.lanes[applicationLane]
	c.emit(Ready, uint64(len(s.pairs)), nil)
	if p.weight != zmp.DefaultWeight {
		c.emit(PeerWeightChanged, uint64(p.weight), nil)
	}
	if s.weight != zmp.DefaultWeight || s.weight != c.announcedWeight {
		c.signal(zmp.Signal{Name: zmp.Weight, Weight: s.weight})
	}
	if s.flowEpoch > 0 {
		p.replyLane().signal(s.flowSignal())
	}
	if s.options.Probe {
		c.sendOwn(zmp.Data, 0, nil)
	}
	p.startHeartbeat()
}

func (s *Socket) addRoute(p *pair) {
	r := s.route(p.name)
	old := r.active
	if old == nil {
		r.active = p
		return
	}
	loser := old
	if dialled := p.dialer != nil; dialled != (old.dialer != nil) {
		// Both ends must choose alike: the pair that the smaller id dialled.
		if weAreSmaller := s.options.ID < p.lanes[applicationLane].peer.ID; dialled != weAreSmaller {
			loser = p
		}
	} else if c := old.lanes[applicationLane]; c.peer.Heartbeat > 0 {
		old.replyLane().signal(zmp.Signal{Name: zmp.Replaced})
	}
	if loser == old {
		r.active = p
	}
	loser.standby = true
	loser.failRequests(errPairLost)
	r.standbys = append(r.standbys, loser)
}

func (s *Socket) unroute(p *pair) {
	r := s.routes[p.name]
	if r.active != p {
		r.standbys = without(r.standbys, p)
		return
	}
	if len(r.standbys) == 0 {
		r.active = nil
		s.dropIfUnused(p.name)
		return
	}
	r.active = r.standbys[len(r.standbys)-1]
	r.standbys = without(r.standbys, r.active)
	r.active.standby = false
	s.wakeSenders(r.active)
}

// DisconnectPeer ends the connections of the peer with this routing id, and stops redialling it. Its requests
// and wait tokens end with ErrNotFound, and its reply tokens are freed, even if it has already gone.
// What is queued for it is still sent, for up to Options.Linger. A peer that dialled this socket may come back.
func (s *Socket) DisconnectPeer(id string) error {
	if err := checkID(id); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errClosed
	}
	matches := slices.DeleteFunc(slices.Clone(s.pairs), func(p *pair) bool { return p.name != id })
	if s.kind == zmp.Dealer && len(matches) > 1 {
		return failure(ErrConflict, syscall.EEXIST, "%d peers have the routing id %q", len(matches), id)
	}
	found := s.forgetPeer(id) || len(matches) > 0
	for _, d := range s.dialers {
		if d.name == id || d.pair != nil && d.pair.name == id {
			s.hangUp(d)
			found = true
		}
	}
	for _, p := range matches {
		p.linger(errRemoved)
	}
	if !found {
		return failure(ErrNotFound, syscall.ENOENT, "no peer has the routing id %q", id)
	}
	return nil
}

// forgetPeer ends the waits for a routing id and frees its reply tokens. It reports whether there were any.
func (s *Socket) forgetPeer(name string) bool {
	found := s.waiting[name] != nil
	s.endWaits(name, errRemoved)
	for id, right := range s.tokens.all() {
		if right.pair.name == name {
			s.releaseToken(Token(id))
			found = true
		}
	}
	return found
}
