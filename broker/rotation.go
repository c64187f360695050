package broker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/baton-go/baton/broker/driver"
)

const (
	upkeepInterval = time.Second
	pingTimeout    = 5 * time.Second
	setUpTimeout   = 30 * time.Second // to dial, to declare a topic, or to join a group
)

// Rotate replaces the connection with one made from fresh credentials and certificates. Publishes
// and handlers carry on, in order. When Rotate returns nil the old connection is closed, so its
// credentials can be revoked. If the new connection cannot be made, the old one stays in use.
func (b *Broker) Rotate(ctx context.Context) error {
	old, err := b.rotate(ctx)
	if err == nil && old != nil {
		err = await(ctx, old.closed)
	}
	if err != nil {
		return fmt.Errorf("broker: rotate: %w", err)
	}
	return nil
}

func (b *Broker) rotate(ctx context.Context) (*generation, error) {
	old, err := b.connect(ctx)
	b.mu.Lock()
	first := b.rotationErr == nil
	b.rotationErr = err
	b.mu.Unlock()
	switch {
	case err == nil:
		b.config.Logger.Info("rotated the connection")
	case first && b.upkeep.Err() == nil:
		b.config.Logger.Error("rotation failed; the old connection stays in use", "error", err)
	}
	return old, err
}

// connect installs a new generation that has every topic ready, and returns the one it retires.
func (b *Broker) connect(ctx context.Context) (*generation, error) {
	ctx, cancel := until(ctx, b.upkeep)
	defer cancel()
	if err := b.lockConnecting(ctx); err != nil {
		return nil, err
	}
	defer b.unlockConnecting()

	g, credentials, err := b.dial(ctx)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", b.address, err)
	}
	for _, d := range b.listDestinations() {
		if !isClosed(d.ready) {
			continue
		}
		if err := d.declare(ctx, g.conn); err != nil {
			g.discard()
			return nil, err
		}
	}
	grace := b.config.DrainTimeout
	if !canConsume(b.generations.state().trouble) {
		grace = min(grace, pingTimeout) // publishes are waiting behind results that may never come
	}
	old, err := b.generations.install(g, grace)
	if err == nil {
		b.mu.Lock()
		b.credentials, b.rotationErr = credentials, nil
		b.mu.Unlock()
	}
	return old, err
}

func (b *Broker) lockConnecting(ctx context.Context) error {
	if b.upkeep.Err() != nil {
		return ErrClosed
	}
	select {
	case b.connecting <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (b *Broker) unlockConnecting() { <-b.connecting }

func (b *Broker) dial(ctx context.Context) (*generation, Credentials, error) {
	ctx, cancel := context.WithTimeout(ctx, setUpTimeout)
	defer cancel()
	credentials, err := b.fetchCredentials(ctx)
	if err != nil {
		return nil, Credentials{}, fmt.Errorf("credentials: %w", err)
	}
	tlsConfig, err := b.address.loadTLS()
	if err != nil {
		return nil, Credentials{}, err
	}
	g := newGeneration()
	g.conn, err = b.address.driver.Dial(ctx, driver.Config{
		Hosts:       b.address.hosts,
		Path:        b.address.path,
		Options:     b.address.options,
		Credentials: credentials,
		TLS:         tlsConfig,
		Logger:      b.config.Logger,
		Broken: func(err error) {
			if g.life.Err() == nil {
				b.generations.setTrouble(g, fmt.Errorf("connection lost: %w", err), true)
				b.askForUpkeep()
			}
		},
	})
	return g, credentials, err
}

func (b *Broker) askForUpkeep() {
	select {
	case b.nudge <- struct{}{}:
	default:
	}
}

// keepUp watches the connection and the credentials file, and repairs what it finds.
func (b *Broker) keepUp() {
	defer close(b.upkeepDone)
	var reported error
	for {
		select {
		case <-time.After(upkeepInterval):
		case <-b.nudge:
		case <-b.upkeep.Done():
			return
		}
		trouble := b.probe()
		if b.upkeep.Err() != nil {
			return
		}
		if trouble != nil && (reported == nil || trouble.Error() != reported.Error()) {
			b.config.Logger.Warn("the broker is unavailable", "error", trouble)
		} else if trouble == nil && reported != nil {
			b.config.Logger.Info("the broker is available again")
		}
		reported = trouble

		if canConsume(trouble) {
			if b.credentialsFileChanged() {
				_, _ = b.rotate(b.upkeep) // Health and the log have the error
			}
			b.declareWaiting()
		}
	}
}

// probe checks the connection, replaces it if need be, and returns what is still wrong.
func (b *Broker) probe() error {
	state := b.generations.state()
	trouble := state.trouble
	if state.current != nil && !state.broken {
		ctx, cancel := context.WithTimeout(b.upkeep, pingTimeout)
		trouble = state.current.conn.Ping(ctx)
		cancel()
		if errors.Is(trouble, context.DeadlineExceeded) {
			trouble = fmt.Errorf("no answer within %v", pingTimeout)
		}
		b.generations.setTrouble(state.current, trouble, false)
	}
	if canConsume(trouble) || b.generations.state().current != state.current {
		return trouble
	}
	_, err := b.connect(b.upkeep)
	if err != nil {
		b.generations.setTrouble(state.current, err, state.broken)
	} else if state.current != nil {
		b.config.Logger.Warn("replaced the connection", "cause", trouble)
	}
	return err
}
