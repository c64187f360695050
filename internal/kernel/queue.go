package kernel

import (
	"runtime"
	"slices"
	"sync"
	"time"
)

const (
	// Fewer writes than this are not worth a commit of their own, if they can be part of another.
	worthACommit = 64
	// longestGather ends the yielding before a commit, on a node whose cores are busy with other work.
	longestGather = time.Millisecond
	// linger is how long a lazy write waits for a commit to share.
	linger = 5 * time.Millisecond
)

// A queue holds the writes that await a commit, by partition. It gives a partition to one committer
// at a time, so its writes are committed in order. An idle store is not kept waiting for writes
// to come: what queues during one sync makes the next commit.
type queue struct {
	committers int

	mu         sync.Mutex
	ready      sync.Cond
	backlogs   []backlog  // by partition
	line       []*backlog // those that have writes and no committer, longest waiting first
	inLine     int        // their writes
	queued     int        // those, and the writes of partitions that a committer has
	committing int        // writes that committers have
	due        bool       // the queued writes are not all to linger
	closed     bool
	lingering  *time.Timer
}

type backlog struct {
	writes []write
	taken  bool
}

// A load is what a committer has taken from the queue. Its slices are reused.
type load struct {
	writes   []write
	backlogs []*backlog
}

func newQueue(partitions, committers int) *queue {
	q := &queue{committers: committers, backlogs: make([]backlog, partitions)}
	q.ready.L = &q.mu
	q.lingering = time.AfterFunc(linger, q.hurry)
	return q
}

// add reports false if the queue is closed.
func (q *queue) add(w *write) bool {
	q.mu.Lock()
	if q.closed {
		q.mu.Unlock()
		return false
	}
	wasReady := q.isReady()
	b := &q.backlogs[w.partition.Number()]
	b.writes = append(b.writes, *w)
	q.queued++
	if !b.taken {
		q.inLine++
		if len(b.writes) == 1 {
			q.line = append(q.line, b)
		}
	}
	q.due = q.due || !w.lazy
	if !q.due && q.queued == 1 {
		q.lingering.Reset(linger)
	}
	wake := !wasReady && q.isReady()
	q.mu.Unlock()
	if wake {
		q.ready.Signal()
	}
	return true
}

// hurry ends the lingering of lazy writes.
func (q *queue) hurry() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.due = q.queued > 0
	q.ready.Signal()
}

// close takes no more writes. Those that are queued are still committed.
func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed, q.due = true, q.queued > 0
	q.ready.Broadcast()
}

// isReady reports whether a commit is to start: at once if none is under way, and else only for many writes.
func (q *queue) isReady() bool {
	return q.inLine >= worthACommit || q.due && q.committing == 0
}

// exchange takes back a load that has been committed, and waits to fill it again.
// It reports false once the queue is closed, and needs this committer no more.
func (q *queue) exchange(l *load) bool {
	answered := len(l.writes)
	clear(l.writes)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.release(l)
	if q.await() && answered > 1 {
		q.gather(max(worthACommit, answered/2))
	}
	if !q.await() {
		return false
	}
	// Were all callers in commits, the node would idle while the store works, and then the store
	// while the node does. Leaving the node a share of those in play keeps both busy.
	inPlay := q.queued + q.committing + answered
	q.fill(l, max(worthACommit, inPlay/(q.committers+1)))
	if q.isReady() {
		q.ready.Signal()
	}
	return true
}

func (q *queue) await() (ready bool) {
	for !q.isReady() && !q.closed {
		q.ready.Wait()
	}
	return q.isReady()
}

// gather lets goroutines that are ready to run go first, for as long as that brings more writes.
// It saves a sync for a handful of commands, and costs nothing on an idle node.
func (q *queue) gather(enough int) {
	for before, began := 0, time.Now(); before < q.inLine && q.inLine < enough && time.Since(began) < longestGather; {
		before = q.inLine
		q.mu.Unlock()
		runtime.Gosched()
		q.mu.Lock()
	}
}

// fill takes whole partitions where it can, because each costs a commit something.
func (q *queue) fill(l *load, enough int) {
	for _, b := range q.line {
		if len(l.writes) >= enough {
			break
		}
		n := min(len(b.writes), enough)
		l.writes, l.backlogs = append(l.writes, b.writes[:n]...), append(l.backlogs, b)
		q.inLine -= len(b.writes)
		b.writes, b.taken = slices.Delete(b.writes, 0, n), true
	}
	q.line = slices.Delete(q.line, 0, len(l.backlogs))
	q.queued -= len(l.writes)
	q.committing += len(l.writes)
	q.due = q.queued > 0
}

func (q *queue) release(l *load) {
	for _, b := range l.backlogs {
		b.taken = false
		if len(b.writes) > 0 {
			q.line = append(q.line, b)
			q.inLine += len(b.writes)
		}
	}
	q.committing -= len(l.writes)
	l.writes, l.backlogs = l.writes[:0], l.backlogs[:0]
}
