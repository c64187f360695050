package timer

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/kernel"
	"github.com/baton-go/baton/store"
)

const (
	maxRinging = 256 // alarms of one partition that are under way at once
	// The time of day can jump, so a clock that is waiting for an alarm looks at it this often.
	longestSleep = time.Second
	sendTimeout  = 10 * time.Second
)

// Config is what a Clock needs. No field may be zero.
type Config struct {
	Context string
	Store   store.Reader
	Logger  *slog.Logger
	Now     func() time.Time
	// Send refuses a command at once, or else has it replied to.
	Send func(*core.Command) *core.Error
}

// A Clock fires one partition's timers.
type Clock struct {
	Config
	partition *kernel.Partition
	prefix    string
	ctx       context.Context
	cancel    context.CancelFunc
	wake      chan struct{}
	room      chan struct{}
	workers   sync.WaitGroup

	mu      sync.Mutex
	after   string          // every alarm up to this key is ringing or gone
	next    string          // the first alarm after that; "" if there is none
	stale   bool            // next must be read again
	ringing map[string]bool // by key
}

// Start fires a partition's timers, until its tenure ends or the clock is stopped.
func Start(config Config, p *kernel.Partition) *Clock {
	c := &Clock{
		Config: config, partition: p, prefix: core.Within(alarmPrefix, p.Number()), stale: true,
		wake: make(chan struct{}, 1), room: make(chan struct{}, maxRinging), ringing: map[string]bool{},
	}
	c.ctx, c.cancel = context.WithCancel(p.Context())
	p.Observe(c.observe)
	c.workers.Go(c.run)
	return c
}

// Stop fires no more. A timer that was under way is sent again by the next owner.
func (c *Clock) Stop() {
	c.cancel()
	c.workers.Wait()
}

// Nudge has the clock look at the time now.
func (c *Clock) Nudge() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func (c *Clock) observe(batch *store.Batch) {
	for _, record := range batch.Records {
		if record.Value == nil || !strings.HasPrefix(record.Key, c.prefix) {
			continue
		}
		c.mu.Lock()
		if record.Key <= c.after {
			c.after = record.Key[:len(record.Key)-1]
		}
		if c.next == "" || record.Key < c.next {
			c.stale = true
			c.Nudge()
		}
		c.mu.Unlock()
	}
}

func (c *Clock) run() {
	for c.ctx.Err() == nil {
		c.mu.Lock()
		next, stale := c.next, c.stale
		c.mu.Unlock()
		var look <-chan time.Time
		if next != "" && !stale {
			left := ringsAt(next).Sub(c.Now())
			stale, look = left <= 0, time.After(min(left, longestSleep))
		}
		if stale {
			if err := c.ringDue(); err != nil && core.Sleep(c.ctx, longestSleep) {
				c.Logger.Warn("could not read the timers", "partition", c.partition.Number(), "error", err)
			}
			continue
		}
		select {
		case <-look:
		case <-c.wake:
		case <-c.ctx.Done():
		}
	}
}

// ringDue reads a page of alarms, and rings those that are due.
func (c *Clock) ringDue() error {
	// With next empty, any alarm that commits from here on makes the clock stale again.
	c.mu.Lock()
	after := c.after
	c.next, c.stale = "", false
	c.mu.Unlock()
	records, err := c.Store.Scan(c.ctx, store.Range{Prefix: c.prefix, After: after, Limit: maxRinging})

	next, last, now := "", after, c.Now()
	for _, record := range records {
		if ringsAt(record.Key).After(now) {
			next = record.Key
			break
		}
		c.start(record)
		last = record.Key
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.stale {
		c.after = last
	}
	c.next, c.stale = next, c.stale || err != nil || next == "" && len(records) > 0
	return err
}

func (c *Clock) start(record store.Record) {
	c.mu.Lock()
	already := c.ringing[record.Key]
	c.ringing[record.Key] = true
	c.mu.Unlock()
	if already {
		return
	}
	select {
	case c.room <- struct{}{}:
	case <-c.ctx.Done():
		return
	}
	c.workers.Go(func() {
		c.ring(record)
		<-c.room
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.ringing, record.Key)
	})
}
