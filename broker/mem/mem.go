// Package mem is a broker in memory, for tests. Importing it serves URLs like "mem://name".
//
// All who open the same name in one process share its topics, which last as long as the process.
// So a test can shut a service down, start it again, and find its messages waiting.
package mem

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/baton-go/baton/broker/driver"
)

func init() { driver.Register("mem", driver.Driver{Dial: dial}) }

var (
	serversMu sync.Mutex
	servers   = map[string]*server{}
)

type server struct {
	mu     sync.Mutex // guards all that the server holds, its consumers too
	topics map[string]*topic
}

type topic struct {
	shards [][]driver.Message
	groups map[string]*group
}

type conn struct {
	*server
	closed bool
}

var errClosed = errors.New("the connection is closed")

func dial(_ context.Context, config driver.Config) (driver.Conn, error) {
	name := strings.Join(config.Hosts, ",") + config.Path
	serversMu.Lock()
	defer serversMu.Unlock()
	if servers[name] == nil {
		servers[name] = &server{topics: map[string]*topic{}}
	}
	return &conn{server: servers[name]}, nil
}

func (c *conn) Capabilities() driver.Capabilities {
	return driver.Capabilities{MaxSize: 16 << 20, Ordered: true, Requeue: true}
}

func (c *conn) Declare(_ context.Context, spec driver.Topic) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.topics[spec.Name] == nil {
		c.topics[spec.Name] = &topic{shards: make([][]driver.Message, spec.Shards), groups: map[string]*group{}}
	}
	if shards := len(c.topics[spec.Name].shards); shards != spec.Shards {
		return fmt.Errorf("it has %d shards, not %d", shards, spec.Shards)
	}
	return nil
}

func (c *conn) Publish(batch []*driver.Publication) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range batch {
		if c.closed {
			p.Report(driver.Refused(errClosed))
			continue
		}
		t := c.topics[p.Topic]
		t.shards[p.Shard] = append(t.shards[p.Shard], clone(p.Message))
		p.Report(nil)
		for _, g := range t.groups {
			g.feed(p.Shard)
		}
	}
}

// clone keeps publishers and handlers from sharing memory, as a network would.
func clone(m driver.Message) driver.Message {
	m.Headers, m.Body = maps.Clone(m.Headers), slices.Clone(m.Body)
	return m
}

func (c *conn) Ping(context.Context) error { return nil }

func (c *conn) Close(context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	return nil
}
