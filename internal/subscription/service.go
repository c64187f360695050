package subscription

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/kernel"
	"github.com/baton-go/baton/internal/ledger"
	"github.com/baton-go/baton/store"
)

// A saga this many entries behind its partition makes the partition refuse outside commands.
const maxSagaLag = 8192

// A Service runs a node's subscriptions.
type Service struct {
	Config
	pool          core.Pool
	subscriptions []*subscription
	groups        []atomic.Pointer[Group] // by partition

	nudged chan struct{}
	cancel context.CancelFunc
	done   chan struct{}
}

type subscription struct {
	*Definition
	index   int
	listing atomic.Pointer[ledger.Listing]
	goal    *goal // the steward's
}

// Open lists the subscriptions in the store's catalog. They run once partitions are given to Start.
func Open(ctx context.Context, config Config) (*Service, error) {
	s := &Service{
		Config: config, groups: make([]atomic.Pointer[Group], config.Store.Partitions()),
		nudged: make(chan struct{}, 1), done: make(chan struct{}),
	}
	for i, definition := range config.Definitions {
		listing, err := s.enlist(ctx, definition)
		if err != nil {
			return nil, fmt.Errorf("%s %q: %w", definition.Kind, definition.Name, err)
		}
		sub := &subscription{Definition: definition, index: i}
		sub.listing.Store(listing)
		s.subscriptions = append(s.subscriptions, sub)
	}
	if err := s.reportStrays(ctx); err != nil {
		return nil, err
	}
	ctx, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	go s.steward(ctx)
	return s, nil
}

// Close stops the service. Stop its groups first.
func (s *Service) Close() {
	s.cancel()
	s.pool.Close()
	<-s.done
}

func (s *Service) find(name string) *subscription {
	if i := slices.IndexFunc(s.subscriptions, func(sub *subscription) bool { return sub.Name == name }); i >= 0 {
		return s.subscriptions[i]
	}
	return nil
}

// runner returns the one that this node has for a subscription and a partition, or nil.
func (s *Service) runner(sub *subscription, partition int) *runner {
	if g := s.groups[partition].Load(); g != nil && sub != nil {
		return g.runners[sub.index].Load()
	}
	return nil
}

// Passed reports whether a subscription on this node is known to be past an entry, whether it
// handled it or parked it. It can know that before the checkpoint says so.
func (s *Service) Passed(listing *ledger.Listing, e *store.Entry) bool {
	r := s.runner(s.find(listing.Name), e.Stream.Partition(len(s.groups)))
	return r != nil && r.space == listing.Space() && r.passed(e)
}

// Lagging reports whether a partition's sagas need outside commands to be refused.
func (s *Service) Lagging(partition int) bool {
	g := s.groups[partition].Load()
	if g == nil {
		return false
	}
	for i := range g.runners {
		if r := g.runners[i].Load(); r != nil && r.Kind == ledger.Saga && r.overrun() {
			return true
		}
	}
	return false
}

// Hurry has this node's runners save what they have, without waiting for their turn.
func (s *Service) Hurry() {
	for _, sub := range s.subscriptions {
		for partition := range s.groups {
			if r := s.runner(sub, partition); r != nil {
				r.hurried.Store(true)
				r.nudge()
			}
		}
	}
	s.nudge()
}

// A Group is the runners of one tenure.
type Group struct {
	service   *Service
	partition *kernel.Partition
	runners   []atomic.Pointer[runner] // nil where another build's version must run

	mu      sync.Mutex // held while runners are replaced
	stopped bool
}

// Start runs the subscriptions on a partition, until its tenure ends or the group is stopped.
func (s *Service) Start(p *kernel.Partition) *Group {
	g := &Group{service: s, partition: p, runners: make([]atomic.Pointer[runner], len(s.subscriptions))}
	p.Observe(func(batch *store.Batch) {
		if len(batch.Entries) == 0 {
			return
		}
		size := 0
		for _, e := range batch.Entries {
			size += e.Size()
		}
		for i := range g.runners {
			if r := g.runners[i].Load(); r != nil {
				r.observe(batch.Entries, size)
			}
		}
	})
	s.groups[p.Number()].Store(g)
	g.align()
	return g
}

// align gives each subscription a runner of the generation that the catalog names.
func (g *Group) align() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for i, sub := range g.service.subscriptions {
		listing, old := sub.listing.Load(), g.runners[i].Load()
		if g.stopped || old != nil && old.space == listing.Space() {
			continue
		}
		var next *runner
		if listing.Version == sub.Version {
			next = newRunner(g.service, sub, listing, g.partition)
		}
		if g.runners[i].Store(next); old != nil {
			old.abandon()
		}
		if next != nil {
			go next.run(old)
		}
	}
}

// Stop lets running handlers finish, and saves the checkpoints.
func (g *Group) Stop(ctx context.Context) error {
	g.mu.Lock()
	g.stopped = true
	g.mu.Unlock()
	defer g.service.groups[g.partition.Number()].CompareAndSwap(g, nil)

	var runners []*runner
	for i := range g.runners {
		if r := g.runners[i].Load(); r != nil {
			r.stop()
			runners = append(runners, r)
		}
	}
	var errs []error
	for _, r := range runners {
		select {
		case <-r.done:
		case <-ctx.Done():
			errs = append(errs, fmt.Errorf("%s had not stopped on partition %d; it resumes from its checkpoint", r.Name, g.partition.Number()))
		}
		r.abandon()
	}
	return errors.Join(errs...)
}
