package broker

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// Health is a broker's state at one moment.
type Health struct {
	Generation int // counts connections from 1; each rotation or reconnection adds one
	Retiring   int // older connections that are finishing their work
	Publishing int // publishes that have no result yet

	Connection error // why the broker cannot be used now
	Topics     error // why some topic is not declared yet; see Config.Background
	Rotation   error // why the last rotation failed; the connection before it still serves

	Subscriptions []SubscriptionHealth
}

// SubscriptionHealth is a subscription's state at one moment.
type SubscriptionHealth struct {
	Topic, Group string
	Running      int   // handlers
	Waiting      int   // messages received that wait for a handler, their key, or a retry
	Err          error // why it is down; a member that stands by for another is not down
}

// Err is nil if publishes and subscriptions all work. A failed rotation alone does not count.
func (h Health) Err() error {
	if err := cmp.Or(h.Connection, h.Topics); err != nil {
		return err
	}
	var errs []error
	for _, s := range h.Subscriptions {
		if s.Err != nil {
			errs = append(errs, fmt.Errorf("group %s on %s: %w", s.Group, s.Topic, s.Err))
		}
	}
	return errors.Join(errs...)
}

// Health returns at once, from what is known. A lost connection shows within a second, and a
// silent one within about six.
func (b *Broker) Health() Health {
	state := b.generations.state()
	h := Health{Generation: state.number, Retiring: state.retiring, Connection: state.trouble, Publishing: b.publisher.open.len()}

	b.mu.Lock()
	h.Rotation = b.rotationErr
	for _, d := range b.destinations {
		h.Topics = errors.Join(h.Topics, d.trouble)
	}
	subscriptions := slices.Clone(b.subscriptions)
	b.mu.Unlock()

	for _, s := range subscriptions {
		sh := SubscriptionHealth{Topic: s.spec.Topic.Name, Group: s.spec.Group, Err: s.trouble()}
		sh.Running, sh.Waiting = s.dispatcher.load()
		if !canConsume(state.trouble) {
			sh.Err = state.trouble
		}
		h.Subscriptions = append(h.Subscriptions, sh)
	}
	return h
}
