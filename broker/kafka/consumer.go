package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/baton-go/baton/broker/driver"
	"github.com/baton-go/baton/broker/internal/gate"
	"github.com/baton-go/baton/broker/internal/within"
)

const (
	commitInterval = 500 * time.Millisecond

	// backlogPatience is how long a full partition holds up polling before it alone is paused.
	backlogPatience = 100 * time.Millisecond
)

type consumer struct {
	gate.Gates
	client  client
	topic   string
	sink    driver.Sink
	conn    *conn
	life    context.Context
	endLife context.CancelFunc

	committing sync.Mutex // a partition is given up only between commits

	mu    sync.Mutex
	owned map[int32]*partition
}

func (c *conn) Consume(ctx context.Context, spec driver.ConsumerSpec, sink driver.Sink) (driver.Consumer, error) {
	member := &consumer{Gates: gate.New(spec, sink), topic: spec.Topic.Name, sink: sink, conn: c, owned: map[int32]*partition{}}
	member.life, member.endLife = context.WithCancel(context.Background())
	var err error
	member.client, err = c.newClient(ctx,
		kgo.ConsumerGroup(spec.Topic.Name+":"+spec.Group),
		kgo.ConsumeTopics(spec.Topic.Name),
		kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.FetchMaxWait(500*time.Millisecond), // a resumed partition waits for the fetch in flight
		kgo.SessionTimeout(c.sessionTimeout),
		kgo.RebalanceTimeout(c.rebalanceTimeout),
		kgo.HeartbeatInterval(500*time.Millisecond),
		kgo.DisableAutoCommit(),
		kgo.BlockRebalanceOnPoll(),
		kgo.OnOffsetsFetched(member.assigned),
		kgo.OnPartitionsRevoked(member.revoked),
		kgo.OnPartitionsLost(member.lost),
	)
	if err != nil {
		member.endLife()
		return nil, err
	}
	go member.poll()
	go member.keepCommitting()
	return member, nil
}

func (c *consumer) assigned(_ context.Context, _ *kgo.Client, offsets *kmsg.OffsetFetchResponse) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, topic := range offsets.Topics {
		for _, p := range topic.Partitions {
			if int(p.Partition) >= len(c.Gates) {
				return fmt.Errorf("the topic has more than its %d partitions", len(c.Gates))
			}
			var metadata string
			if p.Metadata != nil {
				metadata = *p.Metadata
			}
			if c.owned[p.Partition] == nil && p.ErrorCode == 0 {
				c.owned[p.Partition] = newPartition(c.Gates[p.Partition], decodeCheckpoint(p.Offset, metadata))
			}
		}
	}
	return nil
}

// revoked lets running handlers finish and commits their work before another member starts.
func (c *consumer) revoked(_ context.Context, client *kgo.Client, topics map[string][]int32) {
	ctx, cancel := context.WithTimeout(c.life, c.conn.rebalanceTimeout*3/4)
	defer cancel()
	leaving := topics[c.topic]
	c.stop(ctx, leaving)

	c.committing.Lock()
	defer c.committing.Unlock()
	ctx, cancel = context.WithTimeout(c.life, c.conn.rebalanceTimeout/4)
	defer cancel()
	if err := c.commit(ctx, client); err != nil && c.life.Err() == nil && len(leaving) > 0 {
		c.conn.logger.Warn("cannot commit before a rebalance; some messages will come again", "topic", c.topic, "error", err)
	}
	c.forget(leaving)
}

// lost neither waits nor commits: another member may have the partitions already.
func (c *consumer) lost(_ context.Context, _ *kgo.Client, topics map[string][]int32) {
	now, cancel := context.WithCancel(c.life)
	cancel()
	c.stop(now, topics[c.topic])
	c.committing.Lock()
	defer c.committing.Unlock()
	c.forget(topics[c.topic])
}

func (c *consumer) stop(ctx context.Context, numbers []int32) {
	var group sync.WaitGroup
	for _, number := range numbers {
		if p := c.partition(number); p != nil {
			p.revoke()
			group.Go(func() { c.sink.Revoke(ctx, driver.Shard(int(number))) })
		}
	}
	group.Wait()
}

func (c *consumer) forget(numbers []int32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, number := range numbers {
		delete(c.owned, number)
	}
}

func (c *consumer) partition(number int32) *partition {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.owned[number]
}

func (c *consumer) poll() {
	for {
		full, err := c.admit(c.client.PollFetches(c.life))
		c.client.AllowRebalance()
		if err != nil {
			c.sink.Fail(err)
			return
		}
		c.awaitRoom(full)
	}
}

// admit returns the partitions that have more records than their gates let through.
func (c *consumer) admit(fetches kgo.Fetches) (full []int32, err error) {
	fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
		if _, loss := errors.AsType[*kgo.ErrDataLoss](fetched.Err); loss {
			c.conn.logger.Error("Kafka has lost messages", "error", fetched.Err)
		} else if fetched.Err != nil {
			err = fetched.Err
		}
		if len(fetched.Records) == 0 {
			return
		}
		p := c.partition(fetched.Partition)
		if p == nil {
			err = fmt.Errorf("partition %d has records but no offset", fetched.Partition)
			return
		}
		held, ok := p.admit(fetched.Records)
		if !ok {
			// Those offsets now name other records, so what is known about them is void.
			c.stop(c.life, []int32{fetched.Partition})
			p = newPartition(p.gate, checkpoint{})
			c.mu.Lock()
			c.owned[fetched.Partition] = p
			c.mu.Unlock()
			held, _ = p.admit(fetched.Records)
		}
		if held > 0 {
			full = append(full, fetched.Partition)
		}
	})
	return full, err
}

// awaitRoom pauses only partitions that stay full, since a pause throws away what was prefetched.
func (c *consumer) awaitRoom(full []int32) {
	if len(full) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(c.life, backlogPatience)
	defer cancel()
	for _, number := range full {
		if g := c.Gates[number]; !g.AwaitEmpty(ctx) {
			one := map[string][]int32{c.topic: {number}}
			c.client.PauseFetchPartitions(one)
			go func() {
				if g.AwaitEmpty(c.life) {
					c.client.ResumeFetchPartitions(one)
				}
			}()
		}
	}
}

func (c *consumer) keepCommitting() {
	for within.Sleep(c.life, commitInterval) {
		if err := c.Flush(c.life); err != nil {
			c.sink.Fail(fmt.Errorf("commit: %w", err))
			return
		}
	}
}

// Flush tries again through a rebalance, in which the group takes no commits.
func (c *consumer) Flush(ctx context.Context) error {
	return within.Do(ctx, func() error {
		for {
			c.committing.Lock()
			err := c.commit(ctx, c.client.Client)
			c.committing.Unlock()
			passing := errors.Is(err, kerr.RebalanceInProgress) || errors.Is(err, kerr.IllegalGeneration) || kerr.IsRetriable(err)
			if !passing || !within.Sleep(ctx, 50*time.Millisecond) {
				return err
			}
		}
	})
}

// commit needs the lock c.committing.
func (c *consumer) commit(ctx context.Context, client *kgo.Client) (err error) {
	c.mu.Lock()
	owned := maps.Clone(c.owned)
	c.mu.Unlock()
	offsets, metadata, changes := map[int32]kgo.EpochOffset{}, map[int32]*string{}, map[int32]int{}
	for number, p := range owned {
		if progress, count := p.checkpoint(); count > 0 {
			offset, text := progress.encode()
			offsets[number], metadata[number], changes[number] = kgo.EpochOffset{Epoch: -1, Offset: offset}, &text, count
		}
	}
	if len(offsets) == 0 || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	ctx = kgo.PreCommitFnContext(ctx, func(request *kmsg.OffsetCommitRequest) error {
		for _, topic := range request.Topics {
			for i := range topic.Partitions {
				topic.Partitions[i].Metadata = metadata[topic.Partitions[i].Partition]
			}
		}
		return nil
	})
	client.CommitOffsetsSync(ctx, map[string]map[int32]kgo.EpochOffset{c.topic: offsets},
		func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, failure error) {
			if err = failure; err != nil {
				return
			}
			for _, topic := range response.Topics {
				for _, result := range topic.Partitions {
					if result.ErrorCode != 0 {
						err = kerr.ErrorForCode(result.ErrorCode)
					} else if p := owned[result.Partition]; p != nil {
						p.markCommitted(changes[result.Partition])
					}
				}
			}
		})
	return err
}

func (c *consumer) Close(ctx context.Context) error {
	c.endLife()
	return c.client.close(ctx)
}
