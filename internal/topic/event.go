package topic

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/baton-go/baton/broker"
	"github.com/baton-go/baton/internal/codec"
	"github.com/baton-go/baton/internal/core"
)

// An Event is one that is to be published.
type Event struct {
	ID          string
	Ref         core.Ref
	Name        string
	Version     uint64
	Index       int
	Time        time.Time
	Correlation core.ID
	Trace       string
	Data        []byte
}

// A cloudEvent is CloudEvents 1.0 in structured mode. The fields after Data are extensions.
type cloudEvent struct {
	SpecVersion string    `json:"specversion"`
	ID          string    `json:"id"`
	Source      string    `json:"source"`
	Type        string    `json:"type"`
	Subject     string    `json:"subject"`
	Time        time.Time `json:"time"`
	ContentType string    `json:"datacontenttype"`
	Data        codec.Raw `json:"data"`

	PartitionKey string  `json:"partitionkey"`
	Sequence     string  `json:"sequence"`
	Tenant       string  `json:"tenant,omitempty"`
	Correlation  core.ID `json:"correlationid,omitzero"`
	Trace        string  `json:"traceparent,omitempty"`
}

var eventHeaders = map[string]string{"content-type": "application/cloudevents+json"}

// Publish returns once the broker has confirmed an event. If the error is [broker.ErrInvalid], it
// never will.
func (b *Bus) Publish(ctx context.Context, e *Event) error {
	key := e.Ref.String()
	data, err := codec.Marshal(&cloudEvent{
		SpecVersion: "1.0", ID: e.ID, Source: "/" + e.Ref.Context + "/" + e.Ref.Aggregate,
		Type: e.Ref.Context + "." + e.Ref.Aggregate + "." + e.Name, Subject: e.Ref.ID, Time: e.Time,
		ContentType: "application/json", Data: e.Data,
		PartitionKey: key, Sequence: fmt.Sprintf("%020d.%07d", e.Version, e.Index), Tenant: e.Ref.Tenant,
		Correlation: e.Correlation, Trace: e.Trace,
	})
	if err != nil {
		return fmt.Errorf("%w: %w", broker.ErrInvalid, err)
	}
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	return b.events.Publish(ctx, broker.Message[[]byte]{ID: e.ID, Key: key, Headers: eventHeaders, Value: data})
}

// readEvent makes another service's event the command that records it here. Its id comes from the
// event's, so the log takes each event once.
func (b *Bus) readEvent(ctx context.Context, m *message) (*job, error) {
	var e cloudEvent
	if err := codec.Unmarshal(m.Body, &e); err != nil {
		return nil, unreadable(err)
	}
	service, aggregate, _ := strings.Cut(strings.TrimPrefix(e.Source, "/"), "/")
	inbox := Inbox(service, aggregate)
	name, typed := strings.CutPrefix(e.Type, inbox+".")
	switch {
	case e.ID == "" || len(e.Data) == 0:
		return nil, errors.New("it needs an id and data")
	case !typed || topicName(service, "events") != m.Topic:
		return nil, errors.New("its source must be /service/aggregate, and its type service.aggregate.event")
	}
	followed, err := b.findFollowed(ctx, Followed{service, inbox, name})
	if followed == nil {
		return nil, err
	}
	id := core.DeriveID(core.ID{}, b.Context+" "+e.Source+" "+e.ID, 0)
	return &job{command: core.Command{
		ID: id, RequestID: core.DerivedPrefix + id.String(), Name: followed.Name, Body: e.Data, Source: core.Derived,
		Ref:       core.Ref{Context: b.Context, Aggregate: followed.Inbox, Tenant: e.Tenant, ID: e.Subject},
		Principal: core.Principal{Tenant: e.Tenant}, Correlation: e.Correlation, Cause: publishedBy + service, Trace: e.Trace,
	}}, nil
}
