package broker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/baton-go/baton/broker/driver"
)

// ErrUnknown marks a publish that may or may not have been stored. To be sure, send the message
// again under the same id, and have consumers ignore a repeat.
var ErrUnknown = errors.New("outcome unknown")

// A Receipt is the promise of one publish's result.
type Receipt struct{ flight flight }

// ID returns the message's id.
func (r *Receipt) ID() string { return r.flight.ID }

// Wait returns the result, as [Topic.Publish] does. If the context ends first, that settles it: a
// message that is still queued fails and is never sent, and any other is unknown. Every call
// returns the same result.
func (r *Receipt) Wait(ctx context.Context) error {
	f := &r.flight
	if done := f.doneChannel(); done != nil {
		var limit <-chan time.Time
		if _, limited := ctx.Deadline(); !limited {
			limit = time.After(f.publisher.timeout)
		}
		select {
		case <-done:
		case <-ctx.Done():
			f.giveUp(f.publisher.explain(context.Cause(ctx)))
		case <-limit:
			f.giveUp(f.publisher.explain(context.DeadlineExceeded))
		case <-f.publisher.life.Done():
			f.giveUp(ErrClosed)
		}
	}
	return f.result
}

type flightState uint8

const (
	queued flightState = iota
	sent
	resolved
)

// A flight is a publish from its admission to its result.
type flight struct {
	driver.Publication
	publisher *publisher
	weight    int64
	batch     *batch

	mu     sync.Mutex
	state  flightState
	result error
	done   chan struct{} // made by a waiter
}

func failedReceipt(d *destination, id string, cause error) *Receipt {
	r := &Receipt{flight{state: resolved, result: publishError(d.Name, cause, false)}}
	r.flight.ID = id
	return r
}

func publishError(topic string, cause error, unknown bool) error {
	if unknown {
		return fmt.Errorf("broker: publish to %s: %w: %w", topic, ErrUnknown, cause)
	}
	return fmt.Errorf("broker: publish to %s failed: %w", topic, cause)
}

// doneChannel returns nil if the result is in.
func (f *flight) doneChannel() <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.state == resolved {
		return nil
	}
	if f.done == nil {
		f.done = make(chan struct{})
	}
	return f.done
}

// depart reports whether the message is still wanted. From here on, giving up means "unknown".
func (f *flight) depart() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.state == resolved {
		return false
	}
	f.state = sent
	return true
}

// Report takes the driver's result.
func (f *flight) Report(result error) {
	if result != nil {
		_, refused := errors.AsType[*driver.RefusedError](result)
		result = publishError(f.Topic, result, !refused)
	}
	f.publisher.room.Release(f.weight)
	f.mu.Lock()
	f.resolve(result)
	f.mu.Unlock()
	f.batch.landed(1)
}

func (f *flight) giveUp(cause error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.resolve(publishError(f.Topic, cause, f.state == sent))
}

func (f *flight) resolve(result error) {
	if f.state == resolved {
		return
	}
	f.state, f.result = resolved, result
	f.publisher.open.done()
	if f.done != nil {
		close(f.done)
	}
}
