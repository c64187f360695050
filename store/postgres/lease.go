package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/baton-go/baton/store"
	"github.com/baton-go/baton/store/internal/contract"
)

// claimAttempts bounds a claim whose blocker cannot be ended, or is replaced by another.
const claimAttempts = 5

func (d *database) Claim(ctx context.Context, partition int, node string) (store.Lease, error) {
	if err := contract.CheckPartition(partition, d.partitions); err != nil {
		return store.Lease{}, err
	}
	args := []any{partition, node}
	for attempt := 1; ; attempt++ {
		var epoch, head *uint64
		err := d.change(ctx, "claim_partition($1, $2)", args, &epoch, &head)
		switch {
		case err == nil && epoch == nil:
			return store.Lease{}, store.ErrHeld
		case err == nil:
			return store.Lease{Partition: partition, Epoch: *epoch, Head: *head}, nil
		case !failedWith(err, lockNotAvailable) || attempt == claimAttempts:
			return store.Lease{}, fmt.Errorf("claim partition %d: %w", partition, err)
		}

		var ended bool
		if err := d.change(ctx, "end_blocker($1, $2)", args, &ended); err != nil {
			return store.Lease{}, fmt.Errorf("end the transaction that blocks partition %d: %w", partition, err)
		}
		if ended {
			d.logger.Warn("ended a stalled transaction to take its partition", "partition", partition)
		}
	}
}

func (d *database) Release(ctx context.Context, lease store.Lease) error {
	return d.change(ctx, "release_partition($1, $2)", []any{lease.Partition, lease.Epoch})
}

func (d *database) Heartbeat(ctx context.Context, m store.Member, ttl time.Duration) (store.Roster, error) {
	var (
		nodes, addresses []string
		draining         []bool
		roster           store.Roster
	)
	err := d.use(ctx, d.heartbeats, func(conn *pgx.Conn) error {
		return transact(ctx, conn, d.selectFrom("heartbeat($1, $2, $3, $4)"), []any{m.Node, m.Address, m.Draining, ttl},
			&nodes, &addresses, &draining, &roster.Owners)
	})
	if err != nil {
		return store.Roster{}, err
	}
	for i, node := range nodes {
		roster.Members = append(roster.Members, store.Member{Node: node, Address: addresses[i], Draining: draining[i]})
	}
	return roster, nil
}

// Leave uses the heartbeats' one connection, so that a heartbeat under way cannot land after it.
func (d *database) Leave(ctx context.Context, node string) error {
	return d.use(ctx, d.heartbeats, func(conn *pgx.Conn) error {
		return transact(ctx, conn, d.selectFrom("leave_cluster($1)"), []any{node})
	})
}
