package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/baton-go/baton/broker/driver"
	"github.com/baton-go/baton/broker/internal/within"
)

// Declare creates no groups: the log keeps its records for those yet to come.
func (c *conn) Declare(ctx context.Context, topic driver.Topic) error {
	return within.Do(ctx, func() error {
		if err := c.ensure(ctx, topic); err != nil {
			return err
		}
		if err := c.checkMaxSize(ctx, topic); err != nil {
			return err
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.maxSizes[topic.Name] = max(c.maxSizes[topic.Name], topic.MaxSize)
		return nil
	})
}

// ensure creates the topic if it is missing, and waits until the cluster shows it.
func (c *conn) ensure(ctx context.Context, topic driver.Topic) error {
	for created := false; ; {
		request := kmsg.NewPtrMetadataRequest()
		request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic.Name}}
		cluster, err := request.RequestWith(ctx, c.producer)
		if err != nil {
			return err
		}
		if len(cluster.Topics) != 1 {
			return errors.New("the broker did not describe the topic")
		}
		shards := len(cluster.Topics[0].Partitions)
		switch err := kerr.ErrorForCode(cluster.Topics[0].ErrorCode); {
		case err == nil && shards != topic.Shards:
			return fmt.Errorf("it has %d shards (partitions), not %d", shards, topic.Shards)
		case errors.Is(err, kerr.UnknownTopicOrPartition) && !created:
			if err := c.create(ctx, topic, len(cluster.Brokers)); err != nil {
				return err
			}
			created = true
		case !kerr.IsRetriable(err):
			return err
		case !within.Sleep(ctx, 20*time.Millisecond):
			return errors.Join(err, context.Cause(ctx))
		}
	}
}

func (c *conn) create(ctx context.Context, topic driver.Topic, brokers int) error {
	replicas := cmp.Or(c.replicas, min(brokers, 3))
	retention := int64(-1)
	if topic.Retention > 0 {
		retention = max(topic.Retention.Milliseconds(), 1)
	}
	created, err := kadm.NewClient(c.producer.Client).CreateTopic(ctx, int32(topic.Shards), int16(replicas), map[string]*string{
		"min.insync.replicas": new(strconv.Itoa(replicas/2 + 1)),
		"max.message.bytes":   new(strconv.Itoa(topic.MaxSize)),
		"retention.ms":        new(strconv.FormatInt(retention, 10)),
	}, topic.Name)
	if err == nil || errors.Is(err, kerr.TopicAlreadyExists) {
		return nil
	}
	return fmt.Errorf("%w %s", err, created.ErrMessage)
}

// checkMaxSize passes if this user may not read the topic's settings.
func (c *conn) checkMaxSize(ctx context.Context, topic driver.Topic) error {
	described, err := kadm.NewClient(c.producer.Client).DescribeTopicConfigs(ctx, topic.Name)
	if _, denied := errors.AsType[*kadm.AuthError](err); denied {
		return nil
	}
	for _, resource := range described {
		for _, setting := range resource.Configs {
			if limit, _ := strconv.Atoi(setting.MaybeValue()); setting.Key == "max.message.bytes" && limit < topic.MaxSize {
				return fmt.Errorf("its max.message.bytes is %d, and the profile's MaxSize needs %d", limit, topic.MaxSize)
			}
		}
	}
	return err
}
