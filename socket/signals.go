package socket

import "github.com/baton-go/baton/socket/internal/zmp"

// SetWeight tells peers how much to send here, relative to their other peers: from 0 to 10,000, and 100 at first.
// At 0 they send no new data or requests, but replies still come, so a socket can finish its work and leave.
func (s *Socket) SetWeight(weight int) error {
	if weight < 0 || weight > zmp.MaxWeight {
		return invalid("a weight is from 0 to %d, not %d", zmp.MaxWeight, weight)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errClosed
	}
	if weight != s.weight {
		s.weight = weight
		for _, p := range s.pairs {
			p.lanes[applicationLane].signal(zmp.Signal{Name: zmp.Weight, Weight: weight})
		}
	}
	return nil
}

// Pause asks every peer, present and future, to stop sending here. What they have admitted still comes.
func (s *Socket) Pause() error { return s.setPaused(true) }

// Resume undoes any number of calls to Pause.
func (s *Socket) Resume() error { return s.setPaused(false) }

func (s *Socket) setPaused(paused bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errClosed
	}
	if paused != s.paused {
		s.paused = paused
		s.flowEpoch++
		for _, p := range s.pairs {
			p.replyLane().signal(s.flowSignal())
		}
	}
	return nil
}

func (s *Socket) flowSignal() zmp.Signal {
	return zmp.Signal{Name: zmp.FlowState, Paused: s.paused, Epoch: s.flowEpoch}
}

func (c *conn) acceptControl(body []byte) error {
	signal, err := zmp.ParseSignal(body)
	p := c.pair
	switch {
	case signal.Name == zmp.Weight && c.lane == applicationLane && signal.Weight != p.weight && !p.retired:
		p.weight = signal.Weight
		c.emit(PeerWeightChanged, uint64(p.weight), nil)
		c.socket.wakeSenders(p)
	case signal.Name == zmp.FlowState && c == p.replyLane():
		c.acceptFlowState(signal)
	case signal.Name == zmp.Replaced:
		c.emit(Replaced, 0, nil)
	}
	return err
}

func (c *conn) acceptFlowState(signal zmp.Signal) {
	s, p := c.socket, c.pair
	current, newer := !p.retired && !p.standby, signal.Epoch > p.flowEpoch
	if !current || !newer {
		s.counters.StaleFlowFrames++
	}
	if !newer {
		if current {
			c.emit(FlowStateStale, signal.Epoch, nil)
		}
		return
	}
	// A standby keeps its own state, unannounced, for its replies and for the day it is promoted.
	p.flowEpoch = signal.Epoch
	if signal.Paused == p.paused {
		return
	}
	if p.paused = signal.Paused; p.paused {
		p.pausedAt = s.now()
	} else {
		s.wakeSenders(p)
	}
	switch {
	case current && p.paused:
		s.counters.Pauses++
		c.emit(SendPaused, signal.Epoch, nil)
	case current:
		s.counters.Resumes++
		s.counters.LastPause = s.now() - p.pausedAt
		event := c.origin
		event.Kind, event.Lane, event.Value, event.Writable = SendResumed, c.lane, signal.Epoch, p.writable()
		s.emit(event)
	}
}
