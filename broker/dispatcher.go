package broker

import (
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/baton-go/baton/broker/driver"
)

// A job is a delivery, from its arrival to its settlement.
type job struct {
	driver.Delivery
	epoch    int  // its shard's, when it arrived
	follower *job // the next with its key
	next     *job // in the ready list, or among the spares

	// Only the worker that has the job uses these.
	attempts int
	failures int
	dead     error // why it goes to the dead letters
	requeue  bool  // it goes back to the broker when it wakes
}

type shardState struct {
	epoch   int             // raised by a revocation, which voids the jobs before it
	last    map[string]*job // the newest job of each key that has any
	asleep  map[*job]*time.Timer
	parked  []*job // were ready while the shard was paused
	paused  bool
	running int
	held    int // jobs of this epoch, running or not
}

// A dispatcher runs jobs in order per key, and keys in parallel. It outlives consumers, so a
// message that comes again after a lost connection waits for the handler that still has its key.
type dispatcher struct {
	// work returns false if the job is to run again after a delay.
	work        func(*job) (finished bool, delay time.Duration)
	ordered     bool
	concurrency int

	mu         sync.Mutex
	shards     []shardState
	head, tail *job // the ready list
	spare      *job // finished jobs, for reuse
	workers    int
	idle       int  // workers waiting on wakeUp
	summoned   bool // a worker is on its way to the ready list
	wakeUp     sync.Cond
	halted     bool
	quieter    chan struct{} // made by a waiter; closed when a shard's last handler returns
}

func newDispatcher(topic driver.Topic, concurrency int, work func(*job) (bool, time.Duration)) *dispatcher {
	d := &dispatcher{work: work, ordered: topic.Ordered, concurrency: concurrency, shards: make([]shardState, topic.Shards)}
	d.wakeUp.L = &d.mu
	for i := range d.shards {
		d.shards[i] = shardState{last: map[string]*job{}, asleep: map[*job]*time.Timer{}}
	}
	return d
}

// add takes deliveries, unless *void, which the dispatcher's lock guards.
func (d *dispatcher) add(batch []driver.Delivery, void *bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if *void {
		return
	}
	for i := range batch {
		s := &d.shards[batch[i].Shard]
		j := d.spare
		if j == nil {
			j = new(job)
		}
		d.spare, j.next = j.next, nil
		j.Delivery, j.epoch = batch[i], s.epoch
		s.held++
		if d.ordered && j.Key != "" {
			ahead := s.last[j.Key]
			s.last[j.Key] = j
			if ahead != nil {
				ahead.follower = j
				continue
			}
		}
		d.push(j)
	}
	d.summon()
}

func (d *dispatcher) push(j *job) {
	if d.head == nil {
		d.head = j
	} else {
		d.tail.next = j
	}
	d.tail = j
}

// summon sends one more worker to the ready list. Each worker that leaves jobs there summons the
// next, so slow handlers get many workers, and quick ones are not woken for every message.
func (d *dispatcher) summon() {
	switch {
	case d.head == nil || d.summoned || d.halted:
	case d.idle > 0:
		d.idle--
		d.summoned = true
		d.wakeUp.Signal()
	case d.workers < d.concurrency:
		d.workers++
		d.summoned = true
		go d.serve()
	}
}

func (d *dispatcher) serve() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.summoned = false
	for !d.halted {
		if d.head == nil && !d.summoned {
			d.linger()
			if d.halted {
				return
			}
		}
		j := d.head
		if j == nil {
			d.idle++
			d.wakeUp.Wait()
			d.summoned = false
			continue
		}
		if d.head, j.next = j.next, nil; d.head == nil {
			d.tail = nil
		}
		switch s := &d.shards[j.Shard]; {
		case j.epoch != s.epoch:
			d.finish(s, j)
		case s.paused:
			s.parked = append(s.parked, j)
		default:
			d.run(s, j)
		}
	}
}

// linger yields once before a worker sleeps. Under load more has come by then, and nobody had to
// wake it for that.
func (d *dispatcher) linger() {
	d.summoned = true
	d.mu.Unlock()
	runtime.Gosched()
	d.mu.Lock()
	d.summoned = false
}

func (d *dispatcher) run(s *shardState, j *job) {
	s.running++
	d.summon()
	d.mu.Unlock()
	finished, delay := d.work(j)
	d.mu.Lock()

	if s.running--; s.running == 0 && d.quieter != nil {
		close(d.quieter)
		d.quieter = nil
	}
	switch {
	case finished || j.epoch != s.epoch:
		d.finish(s, j)
	case !d.halted:
		d.sleep(s, j, delay)
	}
}

func (d *dispatcher) sleep(s *shardState, j *job, delay time.Duration) {
	var timer *time.Timer
	timer = time.AfterFunc(delay, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if s.asleep[j] == timer { // or else it was roused already
			d.rouse(s, j)
		}
	})
	s.asleep[j] = timer
}

func (d *dispatcher) rouse(s *shardState, j *job) {
	s.asleep[j].Stop()
	delete(s.asleep, j)
	d.push(j)
	d.summon()
}

func (d *dispatcher) finish(s *shardState, j *job) {
	if j.epoch == s.epoch {
		s.held--
	}
	if j.follower != nil {
		d.push(j.follower)
	} else {
		delete(s.last, j.Key)
	}
	*j = job{next: d.spare}
	d.spare = j
}

func (d *dispatcher) unpark(s *shardState) {
	for _, j := range s.parked {
		d.push(j)
	}
	s.parked = nil
	d.summon()
}

func (d *dispatcher) setPaused(scope driver.Scope, paused bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for i := range d.shards {
		if s := &d.shards[i]; scope.Covers(i) {
			s.paused = paused
			d.unpark(s)
		}
	}
}

func (d *dispatcher) isPaused(shard int) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.shards[shard].paused
}

// revoke voids the scope's jobs, unless *void. With last, it then sets *void.
// Workers drop void jobs as they come to them.
func (d *dispatcher) revoke(scope driver.Scope, void *bool, last bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if *void {
		return
	}
	*void = last
	for i := range d.shards {
		if s := &d.shards[i]; scope.Covers(i) {
			s.epoch++
			s.held = 0
			for j := range s.asleep {
				d.rouse(s, j)
			}
			d.unpark(s)
		}
	}
}

// halt starts no more handlers or retries, for good.
func (d *dispatcher) halt() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.halted = true
	for i := range d.shards {
		for _, timer := range d.shards[i].asleep {
			timer.Stop()
		}
	}
	d.wakeUp.Broadcast()
}

// drain waits until no handler is running in the scope.
func (d *dispatcher) drain(ctx context.Context, scope driver.Scope) error {
	for {
		d.mu.Lock()
		busy := false
		for i := range d.shards {
			busy = busy || scope.Covers(i) && d.shards[i].running > 0
		}
		if busy && d.quieter == nil {
			d.quieter = make(chan struct{})
		}
		quieter := d.quieter
		d.mu.Unlock()
		if !busy {
			return nil
		}
		if err := await(ctx, quieter); err != nil {
			return err
		}
	}
}

func (d *dispatcher) load() (running, waiting int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for i := range d.shards {
		s := &d.shards[i]
		running += s.running
		waiting += max(0, s.held-s.running)
	}
	return running, waiting
}
