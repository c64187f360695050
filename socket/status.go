package socket

import "time"

// Status is a socket's state at one moment.
type Status struct {
	Weight int  // as set by SetWeight
	Paused bool // as set by Pause
	Closed bool

	Peers []Peer // the ready ones, by routing id

	SendRecords, SendBytes       int // queued for all peers; bytes as a high-water mark counts them
	ReceiveRecords, ReceiveBytes int // not yet received, from present and departed peers
	Memory                       int // bytes that count toward Options.MemoryLimit
	Requests                     int // ours, without an outcome
	ReplyTokens                  int // peers' requests, unanswered

	PausedPeers     int           // those that have paused us now
	Pauses, Resumes uint64        // applied so far; a disconnect is not a resume
	StaleFlowFrames uint64        // with an old epoch, or from a connection that was replaced
	LastPause       time.Duration // of the last pause to end, by a resume or a disconnect
}

// A Peer is a ready peer, in a Status.
type Peer struct {
	ID       string
	Endpoint string
	Weight   int
	Paused   bool // it has asked us not to send
	Standby  bool // another connection has its routing id
}

// Status takes a snapshot.
func (s *Socket) Status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	status, m := s.counters, &s.memory
	status.Weight, status.Paused, status.Closed = s.weight, s.paused, s.closed
	status.Requests, status.ReplyTokens = s.requests.len, s.tokens.len
	status.Memory = m.sending.used + m.received.used + m.arriving.used + m.completed.used + m.stalled
	for c := range s.conns {
		status.SendRecords += c.out.records
		status.SendBytes += c.out.charge
	}
	for _, p := range s.pairs {
		status.Peers = append(status.Peers, Peer{p.name, p.endpoint(), p.weight, p.paused, p.standby})
		if p.paused && !p.standby {
			status.PausedPeers++
		}
	}
	return status
}
