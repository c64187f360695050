package broker

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/baton-go/baton/broker/driver"
)

var errNotDeclared = errors.New("a topic is not declared yet")

// A destination is a declared profile. Every new generation declares it again.
type destination struct {
	Profile
	ready   chan struct{} // closed once it has been declared
	trouble error         // why it has not; guarded by the broker's lock
}

func (d *destination) declare(ctx context.Context, conn driver.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, setUpTimeout)
	defer cancel()
	err := d.fits(conn.Capabilities())
	if err == nil {
		err = conn.Declare(ctx, d.topic())
	}
	if err != nil {
		return fmt.Errorf("declare %s: %w", d.Name, err)
	}
	return nil
}

// addDestination declares a profile now or, in the background, as soon as that can be done.
func (b *Broker) addDestination(ctx context.Context, profile Profile) (*destination, error) {
	for _, d := range b.listDestinations() {
		if reflect.DeepEqual(d.Profile, profile) {
			return d, nil
		}
	}
	d := &destination{Profile: profile, ready: make(chan struct{}), trouble: errNotDeclared}
	if b.config.Background {
		defer b.askForUpkeep()
	} else {
		if err := b.lockConnecting(ctx); err != nil {
			return nil, err
		}
		defer b.unlockConnecting()
		if err := b.declareFirst(ctx, d); err != nil {
			return nil, err
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.stopping {
		return nil, ErrClosed
	}
	b.destinations = append(b.destinations, d)
	return d, nil
}

// declareFirst declares d on the current generation, which the caller keeps from changing.
func (b *Broker) declareFirst(ctx context.Context, d *destination) error {
	state := b.generations.state()
	err := state.trouble
	if canConsume(err) {
		err = d.declare(ctx, state.current.conn)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if d.trouble = err; err == nil {
		close(d.ready)
	}
	return err
}

// declareWaiting declares the topics that were added in the background.
func (b *Broker) declareWaiting() {
	for _, d := range b.listDestinations() {
		if isClosed(d.ready) || b.lockConnecting(b.upkeep) != nil {
			continue
		}
		first := errors.Is(b.troubleOf(d), errNotDeclared)
		if err := b.declareFirst(b.upkeep, d); err != nil && first && b.upkeep.Err() == nil {
			b.config.Logger.Error("cannot declare a topic; trying again", "error", err)
		}
		b.unlockConnecting()
	}
}

func (b *Broker) troubleOf(d *destination) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return d.trouble
}

func (b *Broker) listDestinations() []*destination {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.destinations)
}
