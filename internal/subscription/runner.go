package subscription

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/kernel"
	"github.com/baton-go/baton/internal/ledger"
	"github.com/baton-go/baton/internal/view"
	"github.com/baton-go/baton/store"
)

const (
	readLimit = 1024 // entries in one read of the store
	// An inbox that passes either size is dropped; the runner then reads from the store.
	inboxEntries = 2 * readLimit
	inboxBytes   = 4 << 20
	// handlerGrace is how long a stop lets running handlers go on.
	handlerGrace = 10 * time.Second
)

// A runner is one subscription on one partition.
type runner struct {
	*subscription
	service    *Service
	partition  *kernel.Partition
	space      ledger.Space
	generation int

	// running ends when the runner is to take no more, and handling when its handlers are to give up.
	running, handling context.Context
	stop, abandon     context.CancelFunc
	wake, done        chan struct{}
	hurried           atomic.Bool
	unparking         atomic.Int32 // parked records whose deletion is not durable yet

	inboxMu   sync.Mutex
	inbox     []*store.Entry
	inboxSize int
	ticking   bool // a save is scheduled, which will also empty the inbox

	mu       sync.Mutex
	loaded   bool
	taken    atomic.Uint64 // the last position folded, queued or passed over; changes under mu
	queues   map[store.Stream]*queue
	held     int  // bytes of entries in the queues
	full     bool // the runner waits for a queue to end
	parked   map[store.Stream]*ledger.Parked
	skipped  map[uint64]bool
	failing  map[store.Stream]bool // since the last success
	trouble  string
	advanced atomic.Int64 // when a queue last ended, in Unix milliseconds
	workers  sync.WaitGroup

	// The runner's own goroutine has the rest.
	buffer  *view.Buffer
	spare   []*store.Entry
	saved   uint64 // the checkpoint
	unsaved int    // entries taken since the last save
	saving  chan struct{}
}

func newRunner(s *Service, sub *subscription, listing *ledger.Listing, p *kernel.Partition) *runner {
	r := &runner{
		subscription: sub, service: s, partition: p, space: listing.Space(), generation: listing.Generation,
		wake: make(chan struct{}, 1), done: make(chan struct{}), saving: make(chan struct{}, 1),
		queues: map[store.Stream]*queue{}, failing: map[store.Stream]bool{},
	}
	r.handling, r.abandon = context.WithCancel(p.Context())
	r.running, r.stop = context.WithCancel(r.handling)
	if sub.View != nil {
		r.buffer = view.NewBuffer(s.Store, r.space, sub.View, s.CacheBytes/len(s.groups)/s.views(), r.redo)
	}
	return r
}

func (s *Service) views() (count int) {
	for _, sub := range s.subscriptions {
		if sub.View != nil {
			count++
		}
	}
	return count
}

// observe takes a commit's entries. A view that nobody awaits leaves them until its next save.
func (r *runner) observe(entries []*store.Entry, size int) {
	r.inboxMu.Lock()
	if len(r.inbox) > inboxEntries || r.inboxSize > inboxBytes {
		clear(r.inbox)
		r.inbox, r.inboxSize = r.inbox[:0], 0
	}
	r.inbox, r.inboxSize = append(r.inbox, entries...), r.inboxSize+size
	wake := r.buffer == nil || !r.ticking || len(r.inbox) >= readLimit/4 || r.inboxSize > inboxBytes/4
	r.inboxMu.Unlock()
	for i := 0; i < len(entries) && !wake; i++ {
		wake = r.awaited(entries[i])
	}
	if wake {
		r.nudge()
	}
}

func (r *runner) nudge() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// run takes over from the runner of an earlier generation, which may be nil.
func (r *runner) run(earlier *runner) {
	defer close(r.done)
	if earlier != nil {
		await(earlier.done, handlerGrace)
	}
	if !r.insist(r.load) {
		return
	}
	r.follow()

	r.mu.Lock()
	r.loaded = false // no more queues begin
	r.mu.Unlock()
	idle := make(chan struct{})
	go func() {
		r.workers.Wait()
		close(idle)
	}()
	if await(idle, handlerGrace); r.handling.Err() == nil {
		r.save()
		_ = r.partition.Commit() // if it fails, the next owner starts from the last checkpoint
	}
}

func await(done <-chan struct{}, limit time.Duration) {
	select {
	case <-done:
	case <-time.After(limit):
	}
}

// insist calls f until it succeeds, and reports false if the runner stopped first.
func (r *runner) insist(f func() error) bool {
	for failures := 1; ; failures++ {
		err := f()
		if err == nil {
			if failures > 1 {
				r.setTrouble("")
			}
			return true
		}
		if r.running.Err() != nil {
			return false
		}
		r.setTrouble(err.Error())
		r.service.Logger.Warn("a subscription is held up", "subscription", r.Name, "partition", r.partition.Number(), "error", core.Describe(err))
		if !core.Sleep(r.running, core.Backoff(failures, 100*time.Millisecond, 5*time.Second)) {
			return false
		}
	}
}

func (r *runner) load() error {
	ctx, from, number := r.running, r.service.Store, r.partition.Number()
	// What this node last heard may be stale, and a superseded generation must not go on.
	listing, err := ledger.GetListing(ctx, from, r.Name)
	if err != nil {
		return err
	}
	if listing.Generation != r.generation {
		r.service.nudge()
		return fmt.Errorf("generation %d has replaced %d", listing.Generation, r.generation)
	}
	if err := r.prepare(ctx, listing); err != nil {
		return err
	}
	checkpoint, err := from.Get(ctx, r.space.CheckpointKey(number))
	if err != nil {
		return err
	}
	parked, err := ledger.List[ledger.Parked](ctx, from, core.Within(r.space.ParkedPrefix(), number), math.MaxInt)
	if err != nil {
		return err
	}
	skipped, err := ledger.List[ledger.Parked](ctx, from, core.Within(r.space.SkipPrefix(), number), math.MaxInt)
	if err != nil {
		return err
	}
	r.saved = max(ledger.Position(checkpoint[0]), listing.StartOf(number))
	if checkpoint[0] == nil && listing.Rebuilding() {
		r.partition.WriteSoon([]store.Record{r.space.Checkpoint(number, r.saved)}, func(error) {})
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.parked, r.skipped, r.loaded = map[store.Stream]*ledger.Parked{}, map[uint64]bool{}, true
	for _, row := range parked {
		r.parked[row.Stream] = row
	}
	for _, row := range skipped {
		r.skipped[row.Position] = true
	}
	r.taken.Store(r.saved)
	return nil
}

func (r *runner) prepare(ctx context.Context, listing *ledger.Listing) (err error) {
	defer core.Recover(&err)
	if r.Prepare == nil {
		return nil
	}
	positions, _, err := listing.Checkpoints(ctx, r.service.Store)
	if err != nil {
		return err
	}
	return r.Prepare(ctx, r.generation, slices.Max(positions) > 0)
}

// follow takes entries and saves progress until the runner stops.
func (r *runner) follow() {
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	var (
		backlog []*store.Entry
		due     time.Time // of the next save; zero when there is nothing to save
		pause   = soonestSave
	)
	for r.running.Err() == nil {
		saveNow := r.hurried.Swap(false) || !due.IsZero() && !time.Now().Before(due)
		if len(backlog) == 0 && !r.insist(func() (err error) { backlog, err = r.next(); return err }) {
			return
		}
		before := len(backlog)
		if before > 0 {
			backlog = r.take(backlog)
		}
		if saveNow || r.buffer != nil && r.buffer.Dirty() >= maxDirty {
			pause, due = r.pauseAfter(pause), time.Time{}
			r.save()
		}
		if due.IsZero() && r.taken.Load() > r.saved {
			due = time.Now().Add(pause)
			timer.Reset(pause)
		}
		r.inboxMu.Lock()
		r.ticking = !due.IsZero()
		r.inboxMu.Unlock()

		more := r.taken.Load() < r.partition.Head()
		if lazy := r.buffer != nil && !due.IsZero() && r.current(); more && !lazy && (len(backlog) == 0 || len(backlog) < before) {
			continue
		}
		select {
		case <-r.wake:
		case <-timer.C:
		case <-r.running.Done():
		}
	}
}

// current reports whether the inbox goes on from the last entry taken.
func (r *runner) current() bool {
	r.inboxMu.Lock()
	defer r.inboxMu.Unlock()
	return len(r.inbox) > 0 && r.inbox[0].Position == r.taken.Load()+1
}

// next returns the entries after those taken, with their documents loaded if they are for a view.
func (r *runner) next() (entries []*store.Entry, err error) {
	taken, head := r.taken.Load(), r.partition.Head()
	clear(r.spare)
	r.inboxMu.Lock()
	entries, r.inbox, r.inboxSize = r.inbox, r.spare[:0], 0
	r.inboxMu.Unlock()
	r.spare = entries

	for len(entries) > 0 && entries[0].Position <= taken {
		entries = entries[1:]
	}
	if len(entries) == 0 && taken < head || len(entries) > 0 && entries[0].Position != taken+1 {
		entries, err = r.service.Store.ReadPartition(r.running, r.partition.Number(), taken, readLimit)
	}
	if err == nil && r.buffer != nil {
		err = r.buffer.Load(r.running, entries, r.partition.Lease().Head, r.covers)
	}
	if err != nil {
		return nil, err
	}
	return entries, nil
}

// take gives each entry to its document or its queue. It returns those that must wait for room.
func (r *runner) take(entries []*store.Entry) []*store.Entry {
	var awaited []*store.Entry
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(entries) > 0 {
		e := entries[0]
		if r.full = len(r.queues) >= maxQueues; r.full {
			break
		}
		r.taken.Store(e.Position)
		r.unsaved, entries = r.unsaved+1, entries[1:]
		if !r.covers(e) {
			r.signal(e, nil, nil)
			continue
		}
		q, parked := r.queues[e.Stream], r.parked[e.Stream]
		switch {
		case q != nil:
			r.push(q, e)
		case parked != nil && e.Version >= parked.Version:
			r.signal(e, nil, r.errParked(e.Stream))
		case parked != nil, r.buffer == nil && !r.wants(e):
			r.signal(e, nil, nil)
		case r.buffer == nil || r.skipped[e.Position]:
			r.push(r.begin(e.Stream, e.Version-1, e.Position), e)
		case r.buffer.Fold(e) && r.awaited(e):
			awaited = append(awaited, e)
		}
	}
	if len(awaited) > 0 {
		r.saveAwaited(awaited)
	}
	return entries
}

// signal tells the entry's wait, if it awaits this subscription and readers can see its work.
func (r *runner) signal(e *store.Entry, step *ledger.Step, setback *core.Error) {
	if r.awaited(e) && core.Live(e.Wait) && r.listing.Load().Serving == r.generation {
		r.service.Signal(e.Wait, new(ledger.Report(r.service.Context, r.Name, e, core.Route(e.Wait.Route), step, setback)))
	}
}

func (r *runner) passed(e *store.Entry) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	q := r.queues[e.Stream]
	return r.loaded && r.buffer == nil && r.taken.Load() >= e.Position && (q == nil || q.done >= e.Version)
}

// overrun reports whether the runner is working, yet falling behind. Refusing commands would not
// help one that is stuck, nor one that is still in the log that it found.
func (r *runner) overrun() bool {
	taken := r.taken.Load()
	return r.partition.Head() > taken+maxSagaLag && taken >= r.partition.Lease().Head &&
		time.Now().UnixMilli()-r.advanced.Load() < 1000
}

func (r *runner) setTrouble(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.trouble = text
}

// condition returns an error that is being retried, and how many parked aggregates are being resumed.
func (r *runner) condition() (trouble string, resuming int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if trouble = r.trouble; !r.loaded && r.Prepare != nil {
		resuming++ // even with nothing to handle, its target is not ready to be read
	}
	for _, q := range r.queues {
		if q.trouble != "" {
			trouble = q.trouble
		}
		if q.resumes != nil {
			resuming++
		}
	}
	return trouble, resuming + int(r.unparking.Load())
}
