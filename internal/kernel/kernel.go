// Package kernel decides commands and commits their outcomes.
//
// Each aggregate has a lane, which decides its commands in order against a state that runs
// ahead of the disk. A committer writes what the node's lanes and subscriptions have
// queued, and only then replies. Every reply takes that path, a refusal too, so nothing is
// shown before the entries that it depends on are durable and the lease has been checked.
package kernel

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/store"
)

// A Model is the domain, its types erased.
type Model interface {
	// Bind decodes and validates a command. One that decodes but is invalid comes with both: it may
	// be the retry of a request that was valid in its time.
	Bind(*core.Command) (core.Decider, *core.Error)
	// New returns the state of an aggregate that has no events.
	New(store.Stream) core.State
	// Load returns an aggregate's durable state, its version and roughly its size. It need not
	// look for a version that mayHave denies.
	Load(ctx context.Context, stream store.Stream, mayHave func(version uint64) bool) (state core.State, version uint64, size int, err error)
}

// Config is what a Kernel needs. No field may be zero.
type Config struct {
	Store  store.Store
	Model  Model
	Logger *slog.Logger
	Now    func() time.Time

	LaneLimit  int // callers' commands in one lane
	CacheBytes int // of state, over all partitions

	// Return takes back a command that a partition could not finish. It must not block.
	Return func(*core.Command)
}

// A Kernel runs the partitions that a node holds.
type Kernel struct {
	Config
	pool    core.Pool
	queue   *queue
	done    chan struct{}
	commits atomic.Uint64
}

// Start starts a kernel that holds no partition.
func Start(config Config) *Kernel {
	// A database server gives each commit one core. An embedded store has one log to append to.
	count := 1
	if _, shared := config.Store.(store.Shared); shared {
		count = 2
	}
	k := &Kernel{Config: config, queue: newQueue(config.Store.Partitions(), count), done: make(chan struct{})}
	var committers sync.WaitGroup
	for range count {
		committers.Go(k.commitQueued)
	}
	go func() {
		committers.Wait()
		close(k.done)
	}()
	return k
}

// Commits is how many commits the kernel has made.
func (k *Kernel) Commits() uint64 { return k.commits.Load() }

// Close stops the kernel. End every partition first.
func (k *Kernel) Close(ctx context.Context) error {
	k.queue.close()
	k.pool.Close()
	select {
	case <-k.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
