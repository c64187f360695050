package sqlview

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/baton-go/baton"
)

const (
	// A transaction takes jobs until it has this many commits.
	batchCommits = 2048
	// After a failure each job gets a savepoint, and PostgreSQL is slow past 64 in a transaction.
	guardedJobs = 60
)

// A job is one aggregate's commits, waiting for a transaction.
type job struct {
	ctx        context.Context
	generation int
	deliveries []baton.Delivery[*Tx]
	err        error
	done       chan struct{}
}

// expire reports whether the job's time is up. Unless its own handler has failed, that is not its fault.
func (j *job) expire() bool {
	err := j.ctx.Err()
	if err != nil && j.err == nil {
		j.err = baton.Temporary(err)
	}
	return err != nil
}

// Apply queues an aggregate's commits for the next transaction, which takes all that is waiting.
func (p *projection) Apply(ctx context.Context, generation int, deliveries []baton.Delivery[*Tx]) error {
	for some := range slices.Chunk(deliveries, batchCommits) {
		if err := p.await(&job{ctx: ctx, generation: generation, deliveries: some, done: make(chan struct{})}); err != nil {
			return err
		}
	}
	return nil
}

func (p *projection) await(j *job) error {
	p.mu.Lock()
	if p.queue = append(p.queue, j); !p.draining {
		p.draining = true
		go p.drain()
	}
	p.mu.Unlock()

	select {
	case <-j.done:
		return j.err
	case <-j.ctx.Done():
	}
	p.mu.Lock()
	i := slices.Index(p.queue, j)
	if i >= 0 {
		p.queue = slices.Delete(p.queue, i, i+1)
	}
	p.mu.Unlock()
	if i >= 0 {
		return baton.Temporary(j.ctx.Err())
	}
	<-j.done
	return j.err
}

func (p *projection) drain() {
	for jobs := p.take(); len(jobs) > 0; jobs = p.take() {
		ctx, release := whileAnyWaits(jobs)
		p.settle(ctx, jobs, false)
		release()
		for _, j := range jobs {
			close(j.done)
		}
	}
}

// take returns the first jobs in the queue that are for one generation. With none, the drain ends.
func (p *projection) take() []*job {
	p.mu.Lock()
	defer p.mu.Unlock()
	count := 0
	for commits := 0; count < len(p.queue) && commits < batchCommits && p.queue[count].generation == p.queue[0].generation; count++ {
		commits += len(p.queue[count].deliveries)
	}
	jobs := slices.Clone(p.queue[:count])
	p.queue, p.draining = slices.Delete(p.queue, 0, count), count > 0
	return jobs
}

// whileAnyWaits returns a context that ends once those of all the jobs have.
func whileAnyWaits(jobs []*job) (ctx context.Context, release func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var waiting atomic.Int64
	waiting.Store(int64(len(jobs)))
	stops := make([]func() bool, len(jobs))
	for i, j := range jobs {
		stops[i] = context.AfterFunc(j.ctx, func() {
			if waiting.Add(-1) == 0 {
				cancel()
			}
		})
	}
	return ctx, func() {
		for _, stop := range stops {
			stop()
		}
		cancel()
	}
}
