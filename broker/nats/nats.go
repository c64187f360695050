// Package nats is the adapter for NATS JetStream 2.11 or later. Importing it serves the schemes
// nats and nats+tls. Package embedded runs a server inside the process.
//
// Each shard is a stream "topic=shard" on disk, and a group has a durable consumer on each
// stream. A confirm is as durable as the server makes it: give it three replicas, or
// "sync_interval: always".
//
// The URL's options are:
//
//	replicas  of new streams; by default 3 in a cluster, and otherwise 1
//	ack_wait  how long a dead member keeps its messages from the others; 10s by default
//	creds     a credentials file, with a user's JWT and seed
package nats

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/baton-go/baton/broker/driver"
	"github.com/baton-go/baton/broker/internal/pending"
	"github.com/baton-go/baton/broker/internal/sockets"
	"github.com/baton-go/baton/broker/internal/within"
)

func init() {
	for scheme, encrypted := range map[string]bool{"nats": false, "nats+tls": true} {
		driver.Register(scheme, driver.Driver{
			Dial: func(ctx context.Context, config driver.Config) (driver.Conn, error) {
				return DialThrough(ctx, config, new(net.Dialer).DialContext)
			},
			TLS:     encrypted,
			Port:    "4222",
			Options: []string{"replicas", "ack_wait", "creds"},
		})
	}
}

const shardsKey = "broker-shards"

type conn struct {
	nc       *nats.Conn
	js       jetstream.JetStream
	sockets  *sockets.Set
	replicas int
	ackWait  time.Duration
	closed   chan struct{}

	inbox     string // a publish's reply subject is this and its number
	published atomic.Uint64
	pending   pending.Set[uint64]

	mu       sync.Mutex
	subjects map[string][]string // by topic and shard
}

// DialThrough connects over whatever dial returns. It is for drivers that build on this one.
func DialThrough(ctx context.Context, config driver.Config, dial func(ctx context.Context, network, address string) (net.Conn, error)) (driver.Conn, error) {
	c := &conn{sockets: sockets.New(ctx, dial), subjects: map[string][]string{}, closed: make(chan struct{})}
	if err := within.Do(ctx, func() error { return c.connect(ctx, config) }); err != nil {
		c.sockets.Close()
		return nil, err
	}
	go c.expireConfirms(time.Tick(confirmTimeout))
	return c, nil
}

func (c *conn) connect(ctx context.Context, config driver.Config) (err error) {
	if c.ackWait, err = config.Duration("ack_wait", 10*time.Second); err != nil {
		return err
	}
	if c.ackWait < time.Second {
		return errors.New("the option ack_wait must be at least 1s")
	}
	if c.nc, err = nats.Connect(strings.Join(config.Hosts, ","), c.options(config)...); err != nil {
		return err
	}
	c.replicas = 1
	if c.nc.ConnectedClusterName() != "" {
		c.replicas = 3
	}
	if c.replicas, err = config.Count("replicas", c.replicas); err != nil {
		return err
	}
	c.inbox = c.nc.NewInbox() + "."
	if _, err = c.nc.Subscribe(c.inbox+"*", c.confirm); err != nil {
		return err
	}
	if c.js, err = jetstream.New(c.nc); err == nil {
		_, err = c.js.AccountInfo(ctx) // fails unless JetStream is on
	}
	return err
}

func (c *conn) options(config driver.Config) []nats.Option {
	options := []nats.Option{
		nats.SetCustomDialer(c.sockets),
		nats.SkipHostLookup(),
		nats.Timeout(10 * time.Second),
		nats.NoReconnect(),
		nats.ClosedHandler(func(nc *nats.Conn) {
			err := errors.Join(nats.ErrConnectionClosed, nc.LastError())
			config.Broken(err)
			c.pending.Abandon(err)
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			config.Logger.Warn("the NATS server reported an error", "error", err)
		}),
	}
	if config.TLS != nil {
		options = append(options, nats.Secure(config.TLS))
	}
	if path := config.Options["creds"]; path != "" {
		options = append(options, nats.UserCredentials(path))
	}
	switch user, secret := config.Credentials.Username, config.Credentials.Secret; {
	case user != "" && secret != "":
		options = append(options, nats.UserInfo(user, secret))
	case user+secret != "": // NATS writes a token as nats://token@host
		options = append(options, nats.Token(user+secret))
	}
	return options
}

func (c *conn) Capabilities() driver.Capabilities {
	var major, minor int
	_, _ = fmt.Sscanf(c.nc.ConnectedServerVersion(), "%d.%d", &major, &minor)
	return driver.Capabilities{
		MaxSize:        int(c.nc.MaxPayload()),
		Ordered:        major > 2 || minor >= 11, // pinned consumers
		Requeue:        true,
		DelayedRequeue: true,
	}
}

// nativeName replaces the dot, which NATS does not allow in a name, with a sign that ours never have.
func nativeName(name string) string { return strings.ReplaceAll(name, ".", "~") }

// A stream for each shard spares consumers a filter, and lets the shards sync to disk in parallel.
func streamName(topic string, shard int) string { return nativeName(topic) + "=" + strconv.Itoa(shard) }

// Declare creates no groups: the streams keep their messages for those yet to come.
func (c *conn) Declare(ctx context.Context, topic driver.Topic) error {
	subjects := make([]string, topic.Shards)
	for shard := range subjects {
		subjects[shard] = "broker." + nativeName(topic.Name) + "." + strconv.Itoa(shard)
		if err := c.ensureStream(ctx, topic, streamName(topic.Name, shard), subjects[shard]); err != nil {
			return err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.subjects[topic.Name] = subjects
	return nil
}

func (c *conn) ensureStream(ctx context.Context, topic driver.Topic, name, subject string) error {
	shards := strconv.Itoa(topic.Shards)
	stream, err := c.js.Stream(ctx, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = c.js.CreateStream(ctx, jetstream.StreamConfig{
			Name:     name,
			Subjects: []string{subject},
			Storage:  jetstream.FileStorage,
			Replicas: c.replicas,
			MaxAge:   topic.Retention,
			Discard:  jetstream.DiscardNew, // at a limit, refuse rather than lose what was confirmed
			Metadata: map[string]string{shardsKey: shards},
		})
	}
	if err != nil {
		return err
	}
	switch existing := stream.CachedInfo().Config.Metadata[shardsKey]; existing {
	case shards:
		return nil
	case "":
		return fmt.Errorf("the stream %s exists, and its metadata has no %s", name, shardsKey)
	default:
		return fmt.Errorf("it has %s shards, not %s", existing, shards)
	}
}

func (c *conn) Ping(ctx context.Context) error {
	return within.Do(ctx, func() error { return c.nc.FlushWithContext(ctx) })
}

func (c *conn) Close(ctx context.Context) error {
	close(c.closed)
	// The client holds its lock while a write is stuck, so the socket goes first.
	c.sockets.Close()
	c.pending.Abandon(nats.ErrConnectionClosed)
	return within.Do(ctx, func() error {
		c.nc.Close()
		return nil
	})
}
