package baton

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/baton-go/baton/internal/cache"
	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/ledger"
	"github.com/baton-go/baton/internal/subscription"
	"github.com/baton-go/baton/internal/view"
	"github.com/baton-go/baton/internal/wait"
	"github.com/baton-go/baton/store"
)

const replayPage = 1024

// model is the domain, as the kernel sees it.
type model struct{ *Node }

func (m model) Bind(c *core.Command) (core.Decider, *Error) {
	t, err := m.app.findCommand(c.Ref.Aggregate, c.Name)
	if err != nil {
		return nil, ErrOutdated.Withf("this build does not know the command %q of %s", c.Name, c.Ref.Aggregate)
	}
	return t.bind(m.Node, c.Body, true)
}

func (m model) New(stream store.Stream) core.State {
	if a := m.app.aggregates.byName[stream.Aggregate()]; a != nil {
		return a.newState()
	}
	return nil // Bind refuses the command
}

func (m model) Load(ctx context.Context, stream store.Stream, mayHave func(uint64) bool) (core.State, uint64, int, error) {
	a := m.app.aggregates.byName[stream.Aggregate()]
	if a == nil {
		return nil, 0, 0, ErrOutdated.Withf("this build does not know the aggregate %q", stream.Aggregate())
	}
	l, err := m.load(ctx, a, stream, moment{version: latest.version, mayHave: mayHave})
	return l.state, l.version, l.size, err
}

// snapshots defines the built-in view whose documents are the aggregates' states.
func (n *Node) snapshots() *subscription.Definition {
	return &subscription.Definition{
		Name: wait.Snapshot, Kind: ledger.Snapshot, Version: 1, Aggregates: n.app.snapshotted(),
		Retry: subscription.Retry{Attempts: 3, First: 100 * time.Millisecond, Most: time.Second},
		View: func(stream store.Stream, stored *view.Document) (view.Value, error) {
			return n.app.aggregates.byName[stream.Aggregate()].restore(stored)
		},
	}
}

// A moment is where a replay stops: at a version, and at a time if that is not zero.
type moment struct {
	version uint64
	time    time.Time
	mayHave func(version uint64) bool // if set, saves a read of the log where it has no more
}

func (m moment) isAfter(version uint64) bool {
	return version < m.version && (m.mayHave == nil || m.mayHave(version+1))
}

var latest = moment{version: math.MaxUint64}

type loaded struct {
	state   aggregateState
	version uint64
	size    int // roughly, in bytes
}

// load returns an aggregate's durable state: its snapshot, if that fits, and the log after it.
func (n *Node) load(ctx context.Context, a *aggregateType, stream store.Stream, until moment) (loaded, error) {
	var start view.Document
	if !a.noSnapshots && until.time.IsZero() {
		// Snapshots are never rebuilt as a whole, so they stay in their first generation.
		stored, err := n.store.Get(ctx, view.Key(ledger.SpaceOf(wait.Snapshot, 1), stream))
		if err != nil {
			return loaded{}, unavailable(err)
		}
		start, _ = view.Decode(stored[0])
	}
	return n.replay(ctx, a, stream, start, until)
}

func (n *Node) replay(ctx context.Context, a *aggregateType, stream store.Stream, start view.Document, until moment) (l loaded, err error) {
	defer core.Recover(&err)
	l = loaded{version: start.Version, size: len(start.Value)}
	if l.state, err = a.restore(&start); err != nil || l.version > until.version {
		l = loaded{state: a.newState()}
	}
	for until.isAfter(l.version) {
		entries, err := n.store.ReadStream(ctx, stream, l.version, int(min(replayPage, until.version-l.version)))
		if err != nil {
			return loaded{}, unavailable(err)
		}
		if len(entries) == 0 {
			break
		}
		for _, e := range entries {
			if !until.time.IsZero() && e.Time.After(until.time) {
				return l, nil
			}
			if err := l.state.Evolve(e); err != nil {
				return loaded{}, err
			}
			for _, event := range e.Events {
				l.size += len(event.Data)
			}
			l.version = e.Version
		}
	}
	return l, nil
}

// unavailable hides a store's error, which may name hosts and files, from callers.
func unavailable(err error) *Error {
	switch {
	case errors.Is(err, store.ErrClosed):
		return core.Because(ErrClosing, err)
	case errors.Is(err, context.Canceled):
		return core.Because(ErrCanceled, err)
	}
	return core.AsError(err, ErrUnavailable)
}

// StateAt returns the state of a handler's aggregate just after the commit that is being handled.
func (a *Aggregate[S]) StateAt(m *Meta) (S, error) {
	if m.Ref.Aggregate != a.name {
		return *new(S), Permanent(fmt.Errorf("baton: StateAt of %s was called for an event of %s", a.name, m.Ref.Aggregate))
	}
	l, err := m.node.past.load(m, a.aggregateType)
	if err != nil {
		return *new(S), err
	}
	return stateOf[S](l.state), nil
}

// pastStates remembers the state that each subscription last asked for. They go through an aggregate in
// order, often behind its snapshot, and would otherwise replay all of it for each event.
type pastStates struct {
	mu     sync.Mutex
	states *cache.Map[pastKey, *pastState]
}

type pastKey struct {
	subscription string
	stream       store.Stream
}

type pastState struct {
	cache.Slot
	view.Document
}

func (*pastState) Pinned() bool { return false }

func (p *pastStates) load(m *Meta, a *aggregateType) (l loaded, err error) {
	const budget, overhead, furthest = 16 << 20, 256, 4 * replayPage
	ctx, n, stream, version := m.ctx, m.node, core.StreamOf(m.Ref), m.Version
	key := pastKey{m.subscription, stream}
	var start view.Document
	p.mu.Lock()
	if p.states == nil {
		p.states = cache.New[pastKey, *pastState](budget)
	}
	if known, ok := p.states.Get(key); ok {
		start = known.Document
	}
	p.mu.Unlock()

	if start.Version > 0 && start.Version <= version && version-start.Version < furthest {
		l, err = n.replay(ctx, a, stream, start, moment{version: version})
	} else {
		l, err = n.load(ctx, a, stream, moment{version: version})
	}
	if err != nil || a.noSnapshots {
		return l, err
	}
	known := &pastState{}
	if known.Document, err = l.state.Encode(stream); err == nil {
		known.Version = l.version
		p.mu.Lock()
		defer p.mu.Unlock()
		p.states.Delete(key)
		p.states.Trim()
		p.states.Put(key, known)
		p.states.Weigh(known, overhead+len(known.Value))
	}
	return l, nil
}
