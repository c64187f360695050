// Package topic joins a node to a broker.
//
// Each service has three topics. Its command topic takes its own commands on the topic route, and
// other services' relayed ones. Its receipts topic brings back the outcomes of those that it
// relayed. Its events topic has what its publishers send. Every message may come twice, so each
// carries the id under which the log records it once. docs/messaging.md has the formats.
package topic

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/baton-go/baton/broker"
	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/store"
)

// Config is what a Bus needs.
type Config struct {
	URL     string
	Context string
	Node    string
	Store   store.Store
	Secret  []byte // known only to the service's nodes
	Logger  *slog.Logger
	Now     func() time.Time
	// Local says that the broker is in this process, so a failure to reach it fails the start.
	Local bool
	// CredentialsFile is [broker.Config.CredentialsFile].
	CredentialsFile string

	Remotes   []string // the services that commands are sent to
	Followed  []Followed
	Publishes bool

	// Check refuses a command that could not be stored, and spells its names as the definitions do.
	Check func(*core.Command) *core.Error
	// Exposes reports whether this build lets a service send a command.
	Exposes func(service, aggregate, command string) bool
	// Route refuses a command at once, or else has it replied to.
	Route func(*core.Command) *core.Error
	// Signal takes a result to a node's wait, which is [RelayWait] for [Bus.Receive].
	Signal func(store.Wait, *core.Result)
	// Held lists the partitions that this node holds.
	Held func() []int
}

// A Bus is a node's broker and its topics.
type Bus struct {
	Config
	broker  *broker.Broker
	seal    seal
	errands errands
	pool    core.Pool

	commands map[string]*broker.Topic[[]byte] // by context; this service's too
	events   *broker.Topic[[]byte]
	intakes  []*broker.Subscription

	mu       sync.Mutex
	receipts map[string]*broker.Topic[[]byte] // by the name of the topic

	life        context.Context // ends with the shutdown
	endLife     context.CancelFunc
	stopSteward context.CancelFunc
	steward     sync.WaitGroup
	nudged      chan struct{}
}

// Nothing goes to the dead letters: the intake keeps in the store what it cannot handle.
var forever = broker.Retry{Attempts: broker.Forever, MaxDelay: 5 * time.Second}

// The names and the shards are part of the stored format: all services must agree on them.
func topicName(context, kind string) string { return "baton." + strings.ToLower(context) + "." + kind }

func groupName(context string) string { return strings.ToLower(context) }

func commandsOf(context string) broker.Profile {
	return broker.Profile{Name: topicName(context, "commands"), Shards: 8, Groups: []string{groupName(context)}, Retry: forever}
}

// A receipt that is lost is asked for again, so these need neither order nor a long life.
func receiptsOf(context string) broker.Profile {
	return broker.Profile{
		Name: topicName(context, "receipts"), Shards: 4, Groups: []string{groupName(context)}, Retry: forever,
		Unordered: true, Retention: time.Hour,
	}
}

func eventsOf(context string, groups ...string) broker.Profile {
	return broker.Profile{Name: topicName(context, "events"), Shards: 8, Groups: groups, Retry: forever}
}

// Open returns a bus that can send. A broker that is down delays no start.
func Open(ctx context.Context, config Config) (*Bus, error) {
	connection, err := broker.Open(ctx, config.URL, broker.Config{CredentialsFile: config.CredentialsFile, Background: !config.Local, Logger: config.Logger})
	if err != nil {
		return nil, err
	}
	b := &Bus{
		Config: config, broker: connection, seal: newSeal(config.Secret), errands: errands{byID: map[core.ID]*errand{}},
		commands: map[string]*broker.Topic[[]byte]{}, receipts: map[string]*broker.Topic[[]byte]{},
		stopSteward: func() {}, nudged: make(chan struct{}, 1),
	}
	b.life, b.endLife = context.WithCancel(context.Background())
	if err := b.declare(ctx); err != nil {
		return nil, errors.Join(err, b.Shutdown(context.WithoutCancel(ctx)))
	}
	return b, nil
}

func (b *Bus) declare(ctx context.Context) (err error) {
	for _, service := range append([]string{b.Context}, b.Remotes...) {
		if b.commands[service], err = broker.Declare[[]byte](ctx, b.broker, commandsOf(service)); err != nil {
			return err
		}
	}
	if b.Publishes {
		b.events, err = broker.Declare[[]byte](ctx, b.broker, eventsOf(b.Context))
	}
	return err
}

// Start takes commands, events and receipts. The command topic is read even if no aggregate is
// routed by it now, since one may have been.
func (b *Bus) Start(ctx context.Context) error {
	if err := b.listFollowed(ctx); err != nil {
		return err
	}
	group := broker.Group{Name: groupName(b.Context), Concurrency: intakeConcurrency}
	profiles := []broker.Profile{commandsOf(b.Context)}
	for _, f := range b.Followed {
		events := eventsOf(f.Service, group.Name)
		if !slices.ContainsFunc(profiles, func(p broker.Profile) bool { return p.Name == events.Name }) {
			profiles = append(profiles, events)
		}
	}
	for _, profile := range profiles {
		source, err := broker.Declare[[]byte](ctx, b.broker, profile)
		if err != nil {
			return err
		}
		intake, err := source.Subscribe(ctx, group, b.intake(profile.Name))
		if err != nil {
			return err
		}
		b.intakes = append(b.intakes, intake)
	}
	if len(b.Remotes) > 0 {
		receipts, err := b.receiptsTo(ctx, b.Context)
		if err != nil {
			return err
		}
		if _, err := receipts.Subscribe(ctx, broker.Group{Name: group.Name}, b.takeReceipt); err != nil {
			return err
		}
	}
	ctx, b.stopSteward = context.WithCancel(b.life)
	b.steward.Go(func() { b.retryParked(ctx) })
	return nil
}

// Trouble is why the broker cannot be used now, or nil.
func (b *Bus) Trouble() error { return b.broker.Health().Err() }

// CloseIntake begins no more commands. Those that it has not begun stay with the broker.
func (b *Bus) CloseIntake() {
	for _, intake := range b.intakes {
		intake.Pause(broker.AllShards())
	}
	b.stopSteward()
	b.steward.Wait()
}

// HoldLeases has Shutdown call release once every publish has its result, so that the partitions'
// next holders cannot overtake this node's events.
func (b *Bus) HoldLeases(release func()) {
	b.broker.HoldOutboxLease(func(context.Context) error {
		release()
		return nil
	})
}

// Shutdown runs the broker's phases. During an outage it hardly waits, and reports nothing: what
// the broker was not told is sent or delivered again.
func (b *Bus) Shutdown(ctx context.Context) error {
	defer b.pool.Close()
	defer b.endLife()
	if b.broker.Health().Connection == nil {
		return b.broker.Shutdown(ctx)
	}
	b.endLife()
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_ = b.broker.Shutdown(ctx)
	return nil
}

// A topic is declared for whatever service a message names as its sender, up to this many.
const maxSenders = 1024

var errTooManySenders = fmt.Errorf("commands have come from more than %d services", maxSenders)

func (b *Bus) receiptsTo(ctx context.Context, service string) (*broker.Topic[[]byte], error) {
	name := groupName(service)
	b.mu.Lock()
	defer b.mu.Unlock()
	if receipts := b.receipts[name]; receipts != nil {
		return receipts, nil
	}
	if len(b.receipts) == maxSenders {
		return nil, errTooManySenders
	}
	receipts, err := broker.Declare[[]byte](ctx, b.broker, receiptsOf(service))
	if err == nil {
		b.receipts[name] = receipts
	}
	return receipts, err
}
