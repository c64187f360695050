// Package broker is one safe API over Kafka, RabbitMQ, NATS JetStream and Pulsar.
//
// [Open] connects by URL, [Declare] returns a typed [Topic], and a topic publishes and subscribes.
// Delivery is at least once and in order per key. Lost connections are replaced, credentials
// rotate under load, and [Broker.Shutdown] loses nothing that was confirmed.
//
// An adapter is linked by importing it, as with database/sql:
//
//	import _ "github.com/baton-go/baton/broker/kafka"
package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/baton-go/baton/broker/driver"
)

// DefaultDrainTimeout is what a zero [Config.DrainTimeout] means.
const DefaultDrainTimeout = 25 * time.Second

// ErrClosed is the error of work that is refused because the broker is shutting down.
var ErrClosed = errors.New("broker: shut down")

// Credentials are a user and a password, or a token: a Secret with no Username.
type Credentials = driver.Credentials

// Config has useful zero values.
type Config struct {
	// Credentials is called for each new connection: by Open, by Rotate, and after an outage.
	// It overrides those in the URL.
	Credentials func(ctx context.Context) (Credentials, error)

	// CredentialsFile is read for each new connection, and a change in it starts a rotation within
	// a second or so. If the URL names a user, the file holds the password. Otherwise it holds
	// "user:password", or a token. Open fails if it cannot be read, even with Background.
	CredentialsFile string

	// Background makes Open, Declare and Subscribe return without waiting for the broker, for a
	// service that must start during an outage. What goes wrong shows in Health and in the log,
	// and is tried again. Publishes wait for the broker until their deadlines.
	Background bool

	// PublishTimeout is the longest that a publish waits for room, and then for its result, if its
	// context has no deadline. Zero means 30 s.
	PublishTimeout time.Duration

	// DrainTimeout is how long running work may take to finish in a rotation, or in a Shutdown or
	// Stop whose context has no deadline. Zero means DefaultDrainTimeout.
	DrainTimeout time.Duration

	// Logger is told of outages, rotations and failing handlers. Nil means slog.Default().
	Logger *slog.Logger
}

// A Broker is a connection that outlives outages and rotations. It is safe for concurrent use.
type Broker struct {
	config      Config
	address     address
	generations *registry
	publisher   *publisher

	upkeep     context.Context // ends when a shutdown reaches the connections
	stopUpkeep context.CancelFunc
	upkeepDone chan struct{}
	nudge      chan struct{} // asks for upkeep at once
	connecting chan struct{} // a lock, so that no new generation misses a topic

	mu            sync.Mutex
	destinations  []*destination
	subscriptions []*Subscription
	outboxLeases  []*outboxLease
	credentials   Credentials // of the current generation
	rotationErr   error
	stopping      bool

	shutdownOnce sync.Once
	shutdownErr  error
}

// Open connects to the broker at a URL, such as "kafka://user:password@host1,host2".
// The context covers only the connecting; end with [Broker.Shutdown].
func Open(ctx context.Context, url string, config Config) (*Broker, error) {
	address, err := parseAddress(url)
	if err != nil {
		return nil, fmt.Errorf("broker: %w", err)
	}
	switch {
	case config.Credentials != nil && config.CredentialsFile != "":
		return nil, errors.New("broker: set Config.Credentials or Config.CredentialsFile, not both")
	case config.PublishTimeout < 0 || config.DrainTimeout < 0:
		return nil, errors.New("broker: Config.PublishTimeout and Config.DrainTimeout cannot be negative")
	}
	if config.CredentialsFile != "" { // a mistake here is no outage, so Background does not wait it out
		if _, err := readCredentials(config.CredentialsFile, address.credentials.Username); err != nil {
			return nil, fmt.Errorf("broker: credentials: %w", err)
		}
	}
	config.PublishTimeout = cmp.Or(config.PublishTimeout, 30*time.Second)
	config.DrainTimeout = cmp.Or(config.DrainTimeout, DefaultDrainTimeout)
	config.Logger = cmp.Or(config.Logger, slog.Default()).With("broker", address.String())

	b := &Broker{
		config:      config,
		address:     address,
		generations: newRegistry(),
		upkeepDone:  make(chan struct{}),
		nudge:       make(chan struct{}, 1),
		connecting:  make(chan struct{}, 1),
	}
	b.upkeep, b.stopUpkeep = context.WithCancel(context.Background())
	if config.Background {
		b.askForUpkeep()
	} else if _, err := b.connect(ctx); err != nil {
		b.stopUpkeep()
		return nil, fmt.Errorf("broker: %w", err)
	}
	b.publisher = startPublisher(b.generations, config.PublishTimeout)
	go b.keepUp()
	return b, nil
}
