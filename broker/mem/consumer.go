package mem

import (
	"context"
	"slices"
	"time"

	"github.com/baton-go/baton/broker/driver"
)

type group struct {
	topic   *topic
	ordered bool
	members []*consumer // oldest first
	cursors []cursor
}

// A cursor is a group's place in a shard.
type cursor struct {
	next     int   // the first offset never delivered
	returned []int // offsets to deliver again, in order
}

type consumer struct {
	conn      *conn
	group     *group
	sink      driver.Sink
	prefetch  int
	paused    []bool
	unsettled []map[int]bool // offsets, by shard
}

func (c *conn) Consume(_ context.Context, spec driver.ConsumerSpec, sink driver.Sink) (driver.Consumer, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	t, shards := c.topics[spec.Topic.Name], spec.Topic.Shards
	if t.groups[spec.Group] == nil {
		t.groups[spec.Group] = &group{topic: t, ordered: spec.Topic.Ordered, cursors: make([]cursor, shards)}
	}
	g := t.groups[spec.Group]
	member := &consumer{conn: c, group: g, sink: sink, prefetch: spec.Prefetch, paused: make([]bool, shards)}
	for range shards {
		member.unsettled = append(member.unsettled, map[int]bool{})
	}
	g.members = append(g.members, member)
	for shard := range shards {
		g.feed(shard)
	}
	return member, nil
}

// feed delivers what it can from a shard: to the oldest member alone, if the topic is ordered.
func (g *group) feed(shard int) {
	at, log := &g.cursors[shard], g.topic.shards[shard]
	for _, member := range g.members {
		for !member.paused[shard] && len(member.unsettled[shard]) < member.prefetch {
			offset := at.next
			if len(at.returned) > 0 {
				offset, at.returned = at.returned[0], at.returned[1:]
			} else if offset < len(log) {
				at.next++
			} else {
				return
			}
			member.unsettled[shard][offset] = true
			member.sink.Deliver([]driver.Delivery{{Message: clone(log[offset]), Shard: shard, Settlement: settlement{member, shard, offset}}})
		}
		if g.ordered {
			return
		}
	}
}

func (c *consumer) Pause(scope driver.Scope)  { c.setPaused(scope, true) }
func (c *consumer) Resume(scope driver.Scope) { c.setPaused(scope, false) }

func (c *consumer) setPaused(scope driver.Scope, paused bool) {
	c.conn.mu.Lock()
	defer c.conn.mu.Unlock()
	for shard := range c.paused {
		if scope.Covers(shard) {
			c.paused[shard] = paused
			c.group.feed(shard)
		}
	}
}

func (c *consumer) Flush(context.Context) error { return nil }

func (c *consumer) Close(context.Context) error {
	c.conn.mu.Lock()
	defer c.conn.mu.Unlock()
	g := c.group
	g.members = slices.DeleteFunc(g.members, func(member *consumer) bool { return member == c })
	for shard, offsets := range c.unsettled {
		at := &g.cursors[shard]
		for offset := range offsets {
			at.returned = append(at.returned, offset)
		}
		slices.Sort(at.returned)
		clear(offsets)
		g.feed(shard)
	}
	return nil
}

type settlement struct {
	consumer      *consumer
	shard, offset int
}

func (s settlement) Acknowledge()          { s.settle(false) }
func (s settlement) Discard()              { s.settle(false) }
func (s settlement) Requeue(time.Duration) { s.settle(true) }

func (s settlement) settle(again bool) {
	c := s.consumer
	c.conn.mu.Lock()
	defer c.conn.mu.Unlock()
	if !c.unsettled[s.shard][s.offset] {
		return
	}
	delete(c.unsettled[s.shard], s.offset)
	if at := &c.group.cursors[s.shard]; again {
		at.returned = append(at.returned, s.offset)
	}
	c.group.feed(s.shard)
}
