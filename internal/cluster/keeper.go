package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/kernel"
	"github.com/baton-go/baton/store"
)

// moveTimeout bounds the taking or the handing over of a partition.
const moveTimeout = 10 * time.Second

// A keeper takes one partition when it is assigned to its node, and gives it up when it is not.
type keeper struct {
	*member
	partition int
	// acted is when it last changed the partition's lease. An earlier view says nothing about that.
	acted    time.Time
	failures int // in a row
}

// keep returns when the node stops, and leaves a tenure in place for the stop to hand over.
func (k *keeper) keep(ctx context.Context) {
	for !k.draining() {
		v := k.view.Load()
		k.reconcile(ctx, v)
		var ended <-chan struct{}
		if t := k.tenures[k.partition].Load(); t != nil {
			ended = t.Context().Done()
		}
		select {
		case <-v.outdated:
		case <-ended:
		case <-k.stopping:
		}
	}
}

func (k *keeper) reconcile(ctx context.Context, v *view) {
	t := k.tenures[k.partition].Load()
	owner, wanted := v.Owners[k.partition], v.assigned[k.partition] == k.Node
	var move func(context.Context, *tenure) error
	switch {
	case t != nil && t.Context().Err() != nil:
		move = k.clear
	case v.lapsed() && t != nil && k.view.Load() == v:
		t.End(errLapsed) // it was claimed just as the others were ended
	case v.lapsed() || v.asked.Before(k.acted):
	case t != nil && owner != k.Node:
		t.End(kernel.ErrFenced)
	case t != nil && !wanted:
		move = k.handOver
	case t == nil && wanted && (owner == "" || owner == k.Node):
		move = k.claim
	case t == nil && owner == k.Node:
		move = k.disown
	}
	if move == nil {
		return
	}

	moving, cancel := context.WithTimeout(ctx, moveTimeout)
	err := move(moving, t)
	cancel()
	if time.Since(k.acted) > moveTimeout {
		k.failures = 0
	}
	if err != nil && !errors.Is(err, store.ErrHeld) && ctx.Err() == nil {
		k.Logger.Warn("a partition was interrupted", "partition", k.partition, "error", err)
		k.failures++
		core.Sleep(ctx, core.Backoff(k.failures, 5*time.Millisecond, beatEvery))
	}
	k.acted = time.Now()
	k.refresh()
}

// clear stops what ran beside a tenure that has ended, and returns why it ended.
func (k *keeper) clear(ctx context.Context, t *tenure) error {
	_ = k.end(ctx, t) // with the tenure over, there is nothing that it could save
	return context.Cause(t.Context())
}

func (k *keeper) claim(ctx context.Context, _ *tenure) error {
	_, err := k.take(ctx, k.partition)
	if err == nil {
		k.announce()
	}
	return err
}

// disown frees a partition that the store has under this node's name, although no tenure runs.
// Only a claim tells its epoch.
func (k *keeper) disown(ctx context.Context, _ *tenure) error {
	lease, err := k.shared.Claim(ctx, k.partition, k.Node)
	if err != nil {
		return err
	}
	defer k.announce()
	return k.shared.Release(ctx, lease)
}
