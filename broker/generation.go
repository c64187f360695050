package broker

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/baton-go/baton/broker/driver"
	"github.com/baton-go/baton/broker/internal/within"
)

// closeTimeout is how long a connection or consumer may take to close, outside a shutdown.
const closeTimeout = 5 * time.Second

var errNotConnected = errors.New("not connected yet")

// A generation is one connection. A rotation replaces it whole; nothing changes it.
type generation struct {
	conn driver.Conn

	retired chan struct{}   // closed when new work goes elsewhere
	life    context.Context // ends when it is about to close
	endLife context.CancelFunc
	closed  chan struct{}

	closeOnce sync.Once
	closeErr  error

	leases    tally
	publishes tally // batches whose results are not all in

	// The registry's lock guards these.
	number  int
	trouble error
	broken  bool // the trouble is for good
}

func newGeneration() *generation {
	g := &generation{retired: make(chan struct{}), closed: make(chan struct{})}
	g.life, g.endLife = context.WithCancel(context.Background())
	return g
}

func (g *generation) close(ctx context.Context) error {
	g.closeOnce.Do(func() {
		g.endLife()
		g.closeErr = g.conn.Close(ctx)
	})
	return g.closeErr
}

// discard closes a generation for whose closing nobody waits.
func (g *generation) discard() {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	_ = g.close(ctx)
}

// A lease keeps a retired generation open, until that generation's deadline.
type lease struct {
	*generation
	once sync.Once
}

// release may be called again, to no effect: a second one must not end someone else's lease.
func (l *lease) release() { l.once.Do(l.leases.done) }

// A registry holds the current generation, and closes each generation exactly once.
type registry struct {
	mu       sync.Mutex
	current  *generation
	retiring []*generation
	absence  error         // why there is no current generation
	changed  chan struct{} // closed and replaced at each change
	shut     bool
}

func newRegistry() *registry {
	return &registry{absence: errNotConnected, changed: make(chan struct{})}
}

func (r *registry) announce() {
	close(r.changed)
	r.changed = make(chan struct{})
}

// install makes g current. The one it replaces, which it returns, closes when its last lease ends
// or when grace has passed. After close, install closes g instead.
func (r *registry) install(g *generation, grace time.Duration) (*generation, error) {
	r.mu.Lock()
	if r.shut {
		r.mu.Unlock()
		g.discard()
		return nil, ErrClosed
	}
	defer r.mu.Unlock()
	old := r.current
	r.current, g.number = g, 1
	r.announce()
	if old != nil {
		g.number = old.number + 1
		r.retiring = append(r.retiring, old)
		close(old.retired)
		go r.retire(old, grace)
	}
	return old, nil
}

func (r *registry) retire(g *generation, grace time.Duration) {
	ctx, cancel := context.WithTimeout(g.life, grace)
	defer cancel()
	_ = g.leases.wait(ctx)
	g.discard()

	r.mu.Lock()
	defer r.mu.Unlock()
	r.retiring = slices.DeleteFunc(r.retiring, func(other *generation) bool { return other == g })
	close(g.closed)
}

// acquire waits for a current generation that is fit for the work, and leases it.
func (r *registry) acquire(ctx context.Context, fit func(trouble error) bool) (*lease, error) {
	for {
		r.mu.Lock()
		g, changed, shut := r.current, r.changed, r.shut
		if !shut && g != nil && fit(g.trouble) {
			g.leases.add()
			r.mu.Unlock()
			return &lease{generation: g}, nil
		}
		r.mu.Unlock()
		if shut {
			return nil, ErrClosed
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func canPublish(trouble error) bool { return trouble == nil }
func canConsume(trouble error) bool { return trouble == nil || errors.Is(trouble, driver.ErrBlocked) }

// setTrouble records what is wrong with g, or that nothing is. A broken generation never recovers.
func (r *registry) setTrouble(g *generation, trouble error, broken bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case g == nil:
		r.absence = trouble
	case (broken || !g.broken) && (trouble != nil || g.trouble != nil):
		g.trouble, g.broken = trouble, broken
		r.announce()
	}
	if broken {
		g.endLife()
	}
}

// A registryState is the registry at one moment.
type registryState struct {
	current  *generation
	number   int
	retiring int
	trouble  error
	broken   bool
}

func (r *registry) state() registryState {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := registryState{current: r.current, retiring: len(r.retiring), trouble: r.absence}
	if g := r.current; g != nil {
		s.number, s.trouble, s.broken = g.number, g.trouble, g.broken
	}
	if r.shut {
		s.trouble = ErrClosed
	}
	return s
}

// close closes every generation, the current one too, whatever leases they have.
func (r *registry) close(ctx context.Context) error {
	r.mu.Lock()
	open := slices.Clone(r.retiring)
	if r.current != nil {
		open = append(open, r.current)
	}
	r.shut = true
	r.announce()
	r.mu.Unlock()
	return within.Each(ctx, open, func(g *generation) error { return g.close(ctx) })
}
