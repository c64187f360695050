package kernel

import (
	"context"
	"runtime"
	"slices"
	"time"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/store"
)

const (
	// A commit is closed once it has this many bytes; the rest of the queue goes in the next.
	commitBytes = 8 << 20
	// A queue of no more writes than this is never split in two commits.
	smallestSplit = 64
	// storeTimeout ends a call that the store neither answers nor fails.
	storeTimeout = 30 * time.Second
	// The whole node waits behind a commit, so one on a dead connection is given up sooner.
	commitTimeout, timePerByte = 5 * time.Second, time.Microsecond
	// linger is how long a lazy write waits for a commit to share.
	linger = 5 * time.Millisecond
)

// A write is one item of the commit queue: a command's answer, or a subscription's records.
type write struct {
	partition *Partition
	records   []store.Record
	done      func(error) // if it is not a command's
	lazy      bool

	lane    *lane
	command *core.Command
	entry   *store.Entry // the new outcome, or
	earlier *store.Entry // the outcome that the request already had, or
	refusal *core.Error  // an answer that is not recorded,
	version uint64       // and the version that it was given at
}

func (k *Kernel) enqueue(w write) {
	k.mu.Lock()
	if k.closed {
		k.mu.Unlock()
		k.abandon(&w, store.ErrClosed)
		return
	}
	k.queue = append(k.queue, w)
	nudge := !w.lazy && !k.nudged
	if nudge {
		k.nudged = true
	} else if len(k.queue) == 1 {
		k.lingering.Reset(linger)
	}
	k.mu.Unlock()
	if nudge {
		k.nudge()
	}
}

func (k *Kernel) nudge() {
	select {
	case k.wake <- struct{}{}:
	default:
	}
}

// commitLoop never waits to fill a commit: what queues during one sync makes the next.
func (k *Kernel) commitLoop() {
	defer close(k.done)
	var (
		writes []write
		c      commit
		last   int // writes in the last commit
	)
	for closed := false; !closed || len(writes) > 0; {
		if len(writes) == 0 {
			<-k.wake
		}
		// Callers that were just answered are ready to run. Letting them go first saves a sync
		// for a handful of commands, and costs nothing on an idle node.
		if writes, closed = k.takeQueue(writes); len(writes) < last/2 {
			runtime.Gosched()
			writes, closed = k.takeQueue(writes)
		}
		// Were all callers in one commit, the node would idle while the store works, and then the
		// store while the node does. Taking half of those in play keeps both busy.
		last = c.build(writes[:min(len(writes), max(smallestSplit, (len(writes)+last)/2))])
		k.commit(&c, writes[:last])
		writes = slices.Delete(writes, 0, last)
	}
}

func (k *Kernel) takeQueue(writes []write) (_ []write, closed bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.nudged = false; len(writes) == 0 {
		writes, k.queue = k.queue, writes
	} else {
		writes, k.queue = append(writes, k.queue...), slices.Delete(k.queue, 0, len(k.queue))
	}
	return writes, k.closed
}

// A commit is the batches of one store commit. Its slices are reused.
type commit struct {
	batches    []store.Batch
	partitions []*Partition
	size       int // roughly, in bytes
}

// build gathers a prefix of writes into batches, and returns its length.
func (c *commit) build(writes []write) int {
	c.size = 0
	for i := range writes {
		w := &writes[i]
		if c.size >= commitBytes || c.hasEarlierTenure(w.partition) {
			return i
		}
		batch := c.batchFor(w.partition)
		if batch == nil {
			continue
		}
		if w.entry != nil {
			w.entry.Position = batch.Head + uint64(len(batch.Entries)) + 1
			batch.Entries = append(batch.Entries, w.entry)
			c.size += w.entry.Size()
		}
		batch.Records = append(batch.Records, w.records...)
		for _, record := range w.records {
			c.size += len(record.Key) + len(record.Value)
		}
	}
	return len(writes)
}

// hasEarlierTenure reports whether p was opened, in place of another, while c was being built.
func (c *commit) hasEarlierTenure(p *Partition) bool {
	return p.batch == 0 && slices.ContainsFunc(c.partitions, func(other *Partition) bool { return other.Number() == p.Number() })
}

// batchFor returns the partition's batch, or nil if its tenure had ended before it got one.
func (c *commit) batchFor(p *Partition) *store.Batch {
	if p.batch == 0 {
		if p.ctx.Err() != nil {
			return nil
		}
		c.partitions = append(c.partitions, p)
		p.batch = len(c.partitions)
		if len(c.batches) < p.batch {
			c.batches = append(c.batches, store.Batch{})
		}
		c.batches[p.batch-1].Lease = store.Lease{Partition: p.lease.Partition, Epoch: p.lease.Epoch, Head: p.Head()}
	}
	return &c.batches[p.batch-1]
}

func (c *commit) reset() {
	for i, p := range c.partitions {
		batch := &c.batches[i]
		clear(batch.Entries)
		clear(batch.Records)
		batch.Entries, batch.Records, p.batch = batch.Entries[:0], batch.Records[:0], 0
	}
	clear(c.partitions)
	c.partitions = c.partitions[:0]
}

func (k *Kernel) commit(c *commit, writes []write) {
	defer c.reset()
	var (
		fenced []int
		err    error
	)
	if len(c.partitions) > 0 {
		ctx, cancel := context.WithTimeout(context.Background(), commitTimeout+time.Duration(c.size)*timePerByte)
		fenced, err = k.Store.Commit(ctx, c.batches[:len(c.partitions)])
		cancel()
		k.commits.Add(1)
	}
	for i, p := range c.partitions {
		cause := err
		if slices.Contains(fenced, p.Number()) {
			cause = ErrFenced
		}
		if cause != nil {
			p.End(cause)
			p.batch = 0
			continue
		}
		p.head.Add(uint64(len(c.batches[i].Entries)))
		for _, observe := range *p.observers.Load() {
			observe(&c.batches[i])
		}
	}
	for i := range writes {
		if w := &writes[i]; w.partition.batch != 0 {
			w.finish()
		} else {
			if err != nil && w.entry != nil {
				w.command.InDoubt = true
			}
			k.abandon(w, context.Cause(w.partition.ctx))
		}
	}
}

func (w *write) finish() {
	c := w.command
	if c == nil {
		w.done(nil)
		return
	}
	var result core.Result
	switch {
	case w.entry != nil:
		w.lane.ahead.Add(-1)
		result = core.ResultOf(c.Ref, w.entry)
	case w.earlier != nil:
		result = core.ResultOf(c.Ref, w.earlier)
		result.Duplicate, result.CommandID = w.earlier.ID != c.ID, c.ID
	case w.refusal != nil:
		result = c.Refusal(core.Committed, w.refusal)
		result.Version = w.version
	default:
		result = c.Result(core.Committed)
	}
	w.lane.open.Add(-1)
	c.Reply.Reply(result)
	w.partition.work.Leave(1)
}

func (k *Kernel) abandon(w *write, cause error) {
	if w.command == nil {
		w.done(cause)
		return
	}
	w.lane.open.Add(-1)
	k.Return(w.command)
	w.partition.work.Leave(1)
}
