// Package kafka is the adapter for Apache Kafka. Importing it serves the schemes kafka and kafka+tls.
//
// A topic's shards are its partitions, and a group is the consumer group "topic:group". The
// producer is idempotent, and a confirm means that all in-sync replicas have the message.
//
// The URL's options are:
//
//	mechanism          scram-sha-256 (the default), scram-sha-512 or plain; a token goes by OAUTHBEARER
//	replicas           of new topics; by default 3, or the number of brokers if that is less
//	session_timeout    how long a dead member keeps its partitions; 15s by default
//	rebalance_timeout  running handlers get three quarters of it to hand a partition over; 1m by default
package kafka

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/baton-go/baton/broker/driver"
	"github.com/baton-go/baton/broker/internal/within"
)

func init() {
	options := []string{"mechanism", "replicas", "session_timeout", "rebalance_timeout"}
	driver.Register("kafka", driver.Driver{Dial: dial, Port: "9092", Options: options})
	driver.Register("kafka+tls", driver.Driver{Dial: dial, Port: "9093", Options: options, TLS: true})
}

type conn struct {
	producer         client
	options          []kgo.Opt // of every client
	replicas         int       // 0: by the size of the cluster
	sessionTimeout   time.Duration
	rebalanceTimeout time.Duration
	logger           *slog.Logger

	mu       sync.Mutex
	maxSizes map[string]int
}

// A client can be closed without waiting for a broker that does not answer.
type client struct {
	*kgo.Client
	abort context.CancelFunc
}

func (c *conn) newClient(ctx context.Context, options ...kgo.Opt) (client, error) {
	life, abort := context.WithCancel(context.Background())
	native, err := kgo.NewClient(slices.Concat(c.options, options, []kgo.Opt{kgo.WithContext(life)})...)
	if err != nil {
		abort()
		return client{}, err
	}
	if err := within.Do(ctx, func() error { return native.Ping(ctx) }); err != nil {
		abort()
		native.CloseAllowingRebalance()
		return client{}, err
	}
	return client{native, abort}, nil
}

func (c client) close(ctx context.Context) error {
	defer c.abort()
	return within.Do(ctx, func() error {
		c.CloseAllowingRebalance()
		return nil
	})
}

func dial(ctx context.Context, config driver.Config) (driver.Conn, error) {
	c := &conn{logger: config.Logger, maxSizes: map[string]int{}}
	mechanisms, err := authentication(config)
	if err != nil {
		return nil, err
	}
	if c.replicas, err = config.Count("replicas", 0); err != nil {
		return nil, err
	}
	if c.sessionTimeout, err = config.Duration("session_timeout", 15*time.Second); err != nil {
		return nil, err
	}
	if c.rebalanceTimeout, err = config.Duration("rebalance_timeout", time.Minute); err != nil {
		return nil, err
	}
	c.options = []kgo.Opt{
		kgo.SeedBrokers(config.Hosts...),
		kgo.SASL(mechanisms...),
		kgo.DialTLSConfig(config.TLS),
		kgo.MetadataMinAge(250 * time.Millisecond),
		kgo.DisableClientMetrics(),
	}
	c.producer, err = c.newClient(ctx,
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(0),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerBatchMaxBytesFn(c.maxSize),
		kgo.ProducerOnDataLossDetected(func(topic string, partition int32) {
			c.logger.Error("Kafka has lost confirmed messages", "topic", topic, "shard", partition)
		}),
	)
	if err != nil {
		return nil, err
	}
	return c, nil
}

func authentication(config driver.Config) ([]sasl.Mechanism, error) {
	user, secret := config.Credentials.Username, config.Credentials.Secret
	mechanism, known := map[string]sasl.Mechanism{
		"":              scram.Auth{User: user, Pass: secret}.AsSha256Mechanism(),
		"scram-sha-256": scram.Auth{User: user, Pass: secret}.AsSha256Mechanism(),
		"scram-sha-512": scram.Auth{User: user, Pass: secret}.AsSha512Mechanism(),
		"plain":         plain.Auth{User: user, Pass: secret}.AsMechanism(),
	}[strings.ToLower(config.Options["mechanism"])]
	switch {
	case !known:
		return nil, fmt.Errorf("the option mechanism is %q; it must be scram-sha-256, scram-sha-512 or plain", config.Options["mechanism"])
	case user != "":
		return []sasl.Mechanism{mechanism}, nil
	case secret != "":
		return []sasl.Mechanism{oauth.Auth{Token: secret}.AsMechanism()}, nil
	}
	return nil, nil
}

func (c *conn) maxSize(topic string) int32 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return int32(max(c.maxSizes[topic], 1024))
}

// Capabilities has no Requeue: a partition cannot take back one record.
func (c *conn) Capabilities() driver.Capabilities {
	return driver.Capabilities{MaxSize: 16 << 20, Ordered: true}
}

func (c *conn) Ping(ctx context.Context) error {
	return within.Do(ctx, func() error { return c.producer.Ping(ctx) })
}

func (c *conn) Close(ctx context.Context) error { return c.producer.close(ctx) }
