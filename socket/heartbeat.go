package socket

import (
	"syscall"
	"time"

	"github.com/baton-go/baton/socket/internal/zmp"
)

const (
	minHeartbeat    = 50 * time.Millisecond
	beatsPerTimeout = 5
)

var errSilent = failure(ErrTimedOut, syscall.ETIMEDOUT, "the peer has been silent for the heartbeat timeout")

// startHeartbeat pings a peer that offered to do the same, and ends the pair if it falls silent.
// It counts beats rather than time, so a process that was itself frozen blames nobody.
func (p *pair) startHeartbeat() {
	s := p.socket
	ours, theirs := s.options.HeartbeatTimeout, p.lanes[applicationLane].peer.Heartbeat
	if ours <= 0 || theirs <= 0 {
		return
	}
	interval := max(min(ours, theirs), minHeartbeat) / beatsPerTimeout
	p.heartbeat = time.AfterFunc(interval, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if p.retired {
			return
		}
		for _, c := range p.lanes {
			// A stalled reader hears nothing because it is not listening: that is backpressure.
			if c.silence++; c.heard.Swap(false) || c.stalled {
				c.silence = 0
			}
			if c.silence >= int(ours/interval)-1 {
				c.abort(errSilent)
				return
			}
			if c.out.empty() {
				c.signal(zmp.Signal{Name: zmp.Ping})
			}
		}
		p.heartbeat.Reset(interval)
	})
}
