package kafka

import (
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/baton-go/baton/broker/driver"
	"github.com/baton-go/baton/broker/internal/gate"
)

// A partition tracks one tenure of a partition: from its assignment to its revocation. A late
// acknowledgement lands in a tenure that is over, and so commits nothing.
type partition struct {
	gate  *gate.Gate
	batch []driver.Delivery // admit's, kept for its capacity

	mu        sync.Mutex
	inherited checkpoint // its list shrinks as those records arrive
	fetched   []*record  // ascending; finished ones are swept out at each checkpoint
	last      int64      // the offset of the last record fetched
	horizon   int64      // just past the last finished record
	changes   int
	committed int // how many of the changes the broker has
	revoked   bool
}

type record struct {
	partition *partition
	offset    int64
	finished  bool
}

func newPartition(g *gate.Gate, inherited checkpoint) *partition {
	return &partition{gate: g, inherited: inherited, horizon: inherited.horizon, last: -1}
}

// admit passes on the records that the last owner did not finish. It returns how many the gate
// holds back, and false if the log has gone backwards.
func (p *partition) admit(natives []*kgo.Record) (held int, ok bool) {
	records := make([]record, len(natives))
	p.batch = slices.Grow(p.batch, len(natives))
	batch := p.batch[:len(natives)]
	defer clear(batch)
	for i, native := range natives {
		records[i] = record{partition: p, offset: native.Offset}
		batch[i] = driver.Delivery{Message: decode(native), Shard: int(native.Partition), Settlement: &records[i]}
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if first := natives[0].Offset; first <= p.last || p.last < 0 && first < p.inherited.start() {
		return 0, false
	}
	p.last = natives[len(natives)-1].Offset
	wanted := batch[:0]
	for i := range records {
		if p.inherited.take(records[i].offset) {
			p.fetched = append(p.fetched, &records[i])
			wanted = append(wanted, batch[i])
		}
	}
	return p.gate.Push(wanted...), true
}

func (c checkpoint) start() int64 {
	if len(c.unfinished) > 0 {
		return c.unfinished[0]
	}
	return c.horizon
}

// take reports whether a record is unfinished, and forgets all up to it.
func (c *checkpoint) take(offset int64) bool {
	at, listed := slices.BinarySearch(c.unfinished, offset)
	if listed {
		at++
	}
	c.unfinished = c.unfinished[at:]
	return listed || offset >= c.horizon
}

func (r *record) Acknowledge() {
	p := r.partition
	p.mu.Lock()
	defer p.mu.Unlock()
	r.finished = true
	p.horizon = max(p.horizon, r.offset+1)
	p.changes++
	if !p.revoked {
		p.gate.Settled()
	}
}

func (r *record) Discard() { r.Acknowledge() }

// Requeue is not among Kafka's capabilities. The record stays unfinished, for the next owner.
func (r *record) Requeue(time.Duration) {}

// checkpoint returns the progress, and a number to pass to markCommitted; 0 if there is no news.
func (p *partition) checkpoint() (checkpoint, int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.changes == p.committed {
		return checkpoint{}, 0
	}
	p.fetched = slices.DeleteFunc(p.fetched, func(r *record) bool { return r.finished })
	c := checkpoint{horizon: p.horizon}
	for _, r := range p.fetched {
		if r.offset >= p.horizon {
			break
		}
		c.unfinished = append(c.unfinished, r.offset)
	}
	c.unfinished = append(c.unfinished, p.inherited.unfinished...)
	return c, p.changes
}

func (p *partition) markCommitted(changes int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.committed = changes
}

// revoke stops deliveries. Acknowledgements still count until the last commit.
func (p *partition) revoke() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.revoked = true
	p.gate.Reset()
}
