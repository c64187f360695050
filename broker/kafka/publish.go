package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/baton-go/baton/broker/driver"
)

// Publish allocates for the batch, not for each record: memory that is read in order comes faster.
func (c *conn) Publish(batch []*driver.Publication) {
	size := 0
	for _, p := range batch {
		size += len(p.ID) + len(p.Key)
	}
	envelopes, text := make([]envelope, len(batch)), make([]byte, 0, size)
	now := time.Now() // or the client reads the clock for each
	for i, p := range batch {
		envelopes[i].record.Timestamp = now
		text = append(append(text[len(text):], p.ID...), p.Key...)
		c.producer.Produce(context.Background(), envelopes[i].encode(p, text), report)
	}
}

// An envelope is its record's context, and so leads from a result back to the publish.
type envelope struct {
	context.Context
	reporter driver.Reporter
	record   kgo.Record
	id       [1]kgo.RecordHeader
}

func (e *envelope) encode(p *driver.Publication, idAndKey []byte) *kgo.Record {
	e.Context, e.reporter = context.Background(), p.Reporter
	e.id[0] = kgo.RecordHeader{Key: driver.IDHeader, Value: idAndKey[:len(p.ID)]}
	r := &e.record
	r.Context, r.Topic, r.Partition, r.Value, r.Headers = e, p.Topic, int32(p.Shard), p.Body, e.id[:]
	if p.Key != "" {
		r.Key = idAndKey[len(p.ID):]
	}
	if r.Value == nil {
		r.Value = []byte{} // nil would be a tombstone
	}
	for name, value := range p.Headers {
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
	}
	return r
}

func report(r *kgo.Record, err error) {
	reporter := r.Context.(*envelope).reporter
	reporter.Report(classify(err))
}

// classify counts as refused only errors that no earlier try of the same record can have escaped.
func classify(err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge) {
		return driver.TooLarge(err)
	}
	for _, refusal := range []error{kerr.InvalidRecord, kerr.UnknownTopicOrPartition, kerr.UnknownTopicID} {
		if errors.Is(err, refusal) {
			return driver.Refused(err)
		}
	}
	return err
}

func decode(r *kgo.Record) driver.Message {
	m := driver.Message{Key: string(r.Key), Body: slices.Clip(r.Value)}
	for _, header := range r.Headers {
		m.SetHeader(header.Key, string(header.Value))
	}
	if m.ID == "" {
		m.ID = fmt.Sprintf("%s:%d:%d", r.Topic, r.Partition, r.Offset)
	}
	return m
}
