package kernel

import (
	"context"
	"slices"
	"time"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/store"
)

const (
	// A commit is closed once it has this many bytes; the rest of the queue goes in the next.
	commitBytes = 8 << 20
	// storeTimeout ends a call that the store neither answers nor fails.
	storeTimeout = 30 * time.Second
	// The whole node waits behind a commit, so one on a dead connection is given up sooner.
	commitTimeout, timePerByte = 5 * time.Second, time.Microsecond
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
	if !k.queue.add(&w) {
		k.abandon(&w, store.ErrClosed)
	}
}

// commitQueued is a committer. It returns once the queue has closed.
func (k *Kernel) commitQueued() {
	var (
		l load
		c commit
	)
	for k.queue.exchange(&l) {
		for rest := l.writes; len(rest) > 0; {
			n := c.build(rest)
			k.commit(&c, rest[:n])
			rest = rest[n:]
		}
	}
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
			if record, ok := w.partition.digests.Add(w.entry); ok {
				batch.Records = append(batch.Records, record)
			}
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
