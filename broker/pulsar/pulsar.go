// Package pulsar is the adapter for Apache Pulsar. Importing it serves the schemes pulsar and
// pulsar+ssl. The URL's path is the tenant and namespace, /public/default if it has none.
//
// Each shard is a persistent topic "topic:shard", which the namespace must allow clients to
// create. A group is a subscription on each: exclusive if the topic is ordered, and otherwise shared.
//
// Pulsar deletes what no subscription needs, so a subscription named "baton:keep" holds messages
// for groups yet to come. A profile with a Retention has none, and must name its Groups; the
// namespace's policies then decide how long messages stay.
//
// A token is written pulsar://token:JWT@host. Any other user gets basic authentication, and a
// client certificate with no credentials gets TLS authentication.
package pulsar

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/log"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/baton-go/baton/broker/driver"
	"github.com/baton-go/baton/broker/internal/pending"
	"github.com/baton-go/baton/broker/internal/within"
)

func init() {
	driver.Register("pulsar", driver.Driver{Dial: dial, Port: "6650"})
	driver.Register("pulsar+ssl", driver.Driver{Dial: dial, Port: "6651", TLS: true})
}

var errClosed = errors.New("the connection is closed")

type conn struct {
	client    pulsar.Client
	namespace string
	pending   pending.Batches
	broken    func(error)
	life      context.Context
	endLife   context.CancelFunc
	flushers  sync.WaitGroup

	// mu is held while publishing too: the client panics if a producer closes during a send.
	mu        sync.Mutex
	producers map[string][]*producer // by topic and shard
}

func dial(ctx context.Context, config driver.Config) (driver.Conn, error) {
	namespace := cmp.Or(strings.Trim(config.Path, "/"), "public/default")
	if strings.Count(namespace, "/") != 1 {
		return nil, errors.New("the URL's path must be /tenant/namespace")
	}
	scheme := "pulsar://"
	if config.TLS != nil {
		scheme = "pulsar+ssl://"
	}
	auth, err := authentication(config)
	if err != nil {
		return nil, err
	}
	failures := make(chan error, len(config.Hosts))
	client, err := pulsar.NewClient(pulsar.ClientOptions{
		URL:               scheme + strings.Join(config.Hosts, ","),
		Authentication:    auth,
		TLSConfig:         config.TLS,
		ConnectionTimeout: 10 * time.Second,
		OperationTimeout:  10 * time.Second,
		KeepAliveInterval: 10 * time.Second,
		MemoryLimitBytes:  -1, // package broker has the limit
		Logger:            dialLog{Logger: log.DefaultNopLogger(), failures: failures},
		MetricsRegisterer: prometheus.NewRegistry(), // not the program's own
	})
	if err != nil {
		return nil, err
	}
	c := &conn{client: client, namespace: namespace, broken: config.Broken, producers: map[string][]*producer{}}
	c.life, c.endLife = context.WithCancel(context.Background())
	if err := c.greet(ctx, failures); err != nil {
		_ = c.Close(ctx)
		return nil, err
	}
	return c, nil
}

// greet is a Ping that gives up once each host has had its try.
func (c *conn) greet(ctx context.Context, failures chan error) error {
	answer := make(chan error, 1)
	go func() { answer <- c.Ping(ctx) }()
	var errs []error
	for len(errs) < cap(failures) {
		select {
		case err := <-answer:
			return err
		case err := <-failures:
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func authentication(config driver.Config) (pulsar.Authentication, error) {
	switch user, secret := config.Credentials.Username, config.Credentials.Secret; {
	case user != "" && user != "token":
		return pulsar.NewAuthenticationBasic(user, secret)
	case secret != "":
		return pulsar.NewAuthenticationToken(secret), nil
	case config.TLS != nil && len(config.TLS.Certificates) > 0:
		return pulsar.NewAuthenticationFromTLSCertSupplier(func() (*tls.Certificate, error) { return &config.TLS.Certificates[0], nil }), nil
	}
	return nil, nil
}

// Capabilities has the server's default for maxMessageSize, which the client does not pass on.
func (c *conn) Capabilities() driver.Capabilities {
	return driver.Capabilities{MaxSize: 5 << 20, Ordered: true, Requeue: true}
}

func (c *conn) shardTopic(topic string, shard int) string {
	return fmt.Sprintf("persistent://%s/%s:%d", c.namespace, topic, shard)
}

// Ping looks a name up, which creates nothing.
func (c *conn) Ping(ctx context.Context) error {
	return within.Do(ctx, func() error {
		_, err := c.client.TopicPartitions("non-persistent://" + c.namespace + "/baton:ping")
		return err
	})
}

func (c *conn) Close(ctx context.Context) error {
	c.endLife()
	c.pending.Abandon(errClosed)
	return within.Do(ctx, func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.flushers.Wait()
		var closing sync.WaitGroup // the client would close them one by one, each with its time-out
		for _, shards := range c.producers {
			for _, p := range shards {
				closing.Go(p.Close)
			}
		}
		closing.Wait()
		c.client.Close()
		return nil
	})
}
