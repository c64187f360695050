// Package rabbitmq is the adapter for RabbitMQ 4. Importing it serves the schemes amqp and amqps.
// The URL's path is the virtual host.
//
// A topic is a direct exchange, and a group has a quorum queue "topic:group:shard" for each shard,
// with a single active consumer if the topic is ordered. RabbitMQ keeps a message only for groups
// that exist, and only until they have handled it, so Retention does not apply.
//
// With a client certificate and no credentials, the mechanism is EXTERNAL. A token is sent as the
// password, which is where the OAuth 2 plugin looks for it.
package rabbitmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/baton-go/baton/broker/driver"
	"github.com/baton-go/baton/broker/internal/pending"
	"github.com/baton-go/baton/broker/internal/sockets"
	"github.com/baton-go/baton/broker/internal/within"
)

func init() {
	driver.Register("amqp", driver.Driver{Dial: dial, Port: "5672"})
	driver.Register("amqps", driver.Driver{Dial: dial, Port: "5671", TLS: true})
}

// A conn is two connections, because an alarm blocks any that publishes, and only consumers can
// relieve it.
type conn struct {
	sockets               *sockets.Set
	publishing, consuming *amqp.Connection
	channel               *amqp.Channel // for publishing
	probe                 *amqp.Channel // for pings
	pending               pending.Set[uint64]
	lastTag               uint64
	alarm                 atomic.Pointer[string]
	broken                func(error)
}

func dial(ctx context.Context, config driver.Config) (driver.Conn, error) {
	c := &conn{sockets: sockets.New(ctx, (&net.Dialer{Timeout: 10 * time.Second}).DialContext), broken: config.Broken}
	if err := within.Do(ctx, func() error { return c.connect(config) }); err != nil {
		c.sockets.Close()
		return nil, err
	}
	return c, nil
}

func (c *conn) connect(config driver.Config) (err error) {
	if c.publishing, err = c.dialAny(config); err != nil {
		return err
	}
	if c.consuming, err = c.dialAny(config); err != nil {
		return err
	}
	if c.probe, err = c.consuming.Channel(); err != nil {
		return err
	}
	if c.channel, err = c.publishing.Channel(); err != nil {
		return err
	}
	go c.watchAlarms(c.publishing.NotifyBlocked(make(chan amqp.Blocking, 1)))
	go c.watchClose(c.channel.NotifyClose(make(chan *amqp.Error, 1)))
	go c.watchClose(c.probe.NotifyClose(make(chan *amqp.Error, 1)))
	go c.readConfirms(c.channel.NotifyPublish(make(chan amqp.Confirmation, 1024)), c.channel.NotifyReturn(make(chan amqp.Return, 64)))
	return c.channel.Confirm(false)
}

func (c *conn) dialAny(config driver.Config) (*amqp.Connection, error) {
	var mechanism amqp.Authentication = &amqp.PlainAuth{Username: config.Credentials.Username, Password: config.Credentials.Secret}
	if config.Credentials == (driver.Credentials{}) {
		if config.TLS == nil || len(config.TLS.Certificates) == 0 {
			return nil, errors.New("RabbitMQ needs a user and a password, as in amqp://user:password@host")
		}
		mechanism = &amqp.ExternalAuth{}
	}
	scheme := "amqp://"
	if config.TLS != nil {
		scheme = "amqps://"
	}
	var errs []error
	for _, host := range config.Hosts {
		connection, err := amqp.DialConfig(scheme+host, amqp.Config{
			SASL:            []amqp.Authentication{mechanism},
			Vhost:           cmp.Or(strings.TrimPrefix(config.Path, "/"), "/"),
			TLSClientConfig: config.TLS.Clone(),
			Heartbeat:       10 * time.Second,
			Locale:          "en_US",
			Dial:            c.sockets.Dial,
		})
		if err == nil {
			return connection, nil
		}
		errs = append(errs, err)
	}
	return nil, errors.Join(errs...)
}

func (c *conn) watchAlarms(alarms <-chan amqp.Blocking) {
	for alarm := range alarms {
		if alarm.Active {
			c.alarm.Store(&alarm.Reason)
		} else {
			c.alarm.Store(nil)
		}
	}
}

func (c *conn) watchClose(closes <-chan *amqp.Error) {
	for err := range closes {
		c.broken(err)
	}
}

// Capabilities has the server's default for max_message_size, which a client cannot ask for.
func (c *conn) Capabilities() driver.Capabilities {
	return driver.Capabilities{MaxSize: 16 << 20, Ordered: true, Requeue: true}
}

func (c *conn) Declare(ctx context.Context, topic driver.Topic) error {
	if strings.HasPrefix(topic.Name, "amq.") {
		return errors.New(`RabbitMQ reserves names that start with "amq."`)
	}
	return c.withChannel(ctx, func(channel *amqp.Channel) error {
		if err := checkShards(channel, topic); err != nil {
			return err
		}
		if err := channel.ExchangeDeclare(topic.Name, amqp.ExchangeDirect, true, false, false, false, nil); err != nil {
			return err
		}
		for _, group := range topic.Groups {
			if err := declareGroup(channel, topic, group); err != nil {
				return err
			}
		}
		return nil
	})
}

// withChannel lends a channel of its own, since the server closes one on any refusal.
func (c *conn) withChannel(ctx context.Context, use func(*amqp.Channel) error) error {
	return within.Do(ctx, func() error {
		channel, err := c.consuming.Channel()
		if err != nil {
			return err
		}
		defer channel.Close()
		return use(channel)
	})
}

// checkShards keeps the number of shards as the length limit of an empty queue, which the server
// refuses to declare again with another.
func checkShards(channel *amqp.Channel, topic driver.Topic) error {
	_, err := channel.QueueDeclare(topic.Name+":shards", true, false, false, false,
		amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeQuorum, amqp.QueueMaxLenArg: int64(topic.Shards)})
	if refusal, ok := errors.AsType[*amqp.Error](err); ok && refusal.Code == amqp.PreconditionFailed {
		return fmt.Errorf("it has another number of shards, not %d: %w", topic.Shards, err)
	}
	return err
}

func queueName(topic, group string, shard int) string {
	return topic + ":" + group + ":" + strconv.Itoa(shard)
}

func declareGroup(channel *amqp.Channel, topic driver.Topic, group string) error {
	arguments := amqp.Table{
		amqp.QueueTypeArg:            amqp.QueueTypeQuorum,
		amqp.SingleActiveConsumerArg: topic.Ordered,
		"x-delivery-limit":           int64(-1), // the default drops a message after 20 hand-overs
	}
	for shard := range topic.Shards {
		queue := queueName(topic.Name, group, shard)
		if _, err := channel.QueueDeclare(queue, true, false, false, false, arguments); err != nil {
			return err
		}
		if err := channel.QueueBind(queue, strconv.Itoa(shard), topic.Name, false, nil); err != nil {
			return err
		}
	}
	return nil
}

func (c *conn) Ping(ctx context.Context) error {
	if err := within.Do(ctx, func() error { return c.probe.Qos(1, 0, false) }); err != nil {
		return err
	}
	if reason := c.alarm.Load(); reason != nil {
		return fmt.Errorf("%w: %s", driver.ErrBlocked, *reason)
	}
	return nil
}

func (c *conn) Close(ctx context.Context) error {
	defer c.pending.Abandon(amqp.ErrClosed)
	defer c.sockets.Close()
	polite := []*amqp.Connection{c.consuming}
	if c.alarm.Load() == nil { // a blocked connection would never answer
		polite = append(polite, c.publishing)
	}
	return within.Each(ctx, polite, func(connection *amqp.Connection) error {
		_ = connection.Close() // it fails only if it is closed already
		return nil
	})
}
