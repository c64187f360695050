package client

import (
	"context"
	"sync"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/internal/wire"
	"github.com/baton-go/baton/socket"
)

// A stream queues the hops of one call, so that a slow loop holds up no other call.
// The node's limit on a chain bounds it.
type stream struct {
	mu      sync.Mutex
	hops    []baton.Result
	arrived chan struct{}
}

func (c *Client) receive(m socket.Message) {
	defer m.Release()
	var r baton.Result
	id, err := wire.ReadSignal(m.Parts[0], &r)
	found, ok := c.streams.Load(id)
	if err != nil || !ok {
		return
	}
	s := found.(*stream)
	s.mu.Lock()
	s.hops = append(s.hops, r)
	s.mu.Unlock()
	select {
	case s.arrived <- struct{}{}:
	default:
	}
}

func (s *stream) take() []baton.Result {
	s.mu.Lock()
	defer s.mu.Unlock()
	hops := s.hops
	s.hops = nil
	return hops
}

// A hopKey names one hop of one command, whichever attempt reports it.
type hopKey struct {
	hop        baton.Hop
	ref        baton.Ref
	requestID  string
	chainEnded bool
}

// each runs the call, and yields its hops as they come.
func (c *call) each(ctx context.Context, yield func(baton.Result, error) bool) {
	s := &stream{arrived: make(chan struct{}, 1)}
	c.Stream = c.client.lastStream.Add(1)
	c.client.streams.Store(c.Stream, s)
	defer c.client.streams.Delete(c.Stream)

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ended := make(chan baton.Result, 1)
	go func() { ended <- c.run(ctx) }()

	seen, committed := map[hopKey]bool{}, false
	show := func(r baton.Result) bool {
		key, err := hopKey{r.Hop, r.Ref, r.RequestID, r.ChainEnded}, r.Err()
		if seen[key] && err == nil {
			return true
		}
		if seen[key] = true; committed || r.Committed == baton.CommittedYes {
			committed, r.Committed = true, baton.CommittedYes
		}
		r.Duplicate = r.Duplicate && !c.freshID
		return yield(r, err)
	}
	for done := false; !done; {
		var hops []baton.Result
		select {
		case <-s.arrived:
			hops = s.take()
		case last := <-ended:
			hops, done = append(s.take(), last), true
		}
		for _, r := range hops {
			if !show(r) {
				return
			}
		}
	}
}
