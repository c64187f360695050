// Package spans describes a chain to OpenTelemetry.
//
// A caller's command has a span, whose traceparent is stored on its entry and on every entry
// derived from it. Whichever node commits or handles one of those adds a child span. So a chain
// is one trace, with nothing passed between nodes but the commands themselves.
package spans

import (
	"context"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/store"
)

// A Tracer makes one node's spans.
type Tracer struct {
	tracer  trace.Tracer
	context string
	node    attribute.KeyValue
	now     func() time.Time
}

// New returns a tracer of the global provider, or nil if none is set.
func New(boundedContext, node string, now func() time.Time) *Tracer {
	t := &Tracer{otel.Tracer("github.com/baton-go/baton"), boundedContext, attribute.String("baton.node", node), now}
	// The API cannot be asked whether it has a provider, but only a real one gives a span an id.
	_, span := t.tracer.Start(context.Background(), "open "+boundedContext, trace.WithAttributes(t.node))
	defer span.End()
	if !span.SpanContext().IsValid() {
		return nil
	}
	return t
}

// within returns ctx with a traceparent's span as the current one, if it is well formed.
func within(ctx context.Context, traceparent string) context.Context {
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": traceparent})
}

func (t *Tracer) describe(ref core.Ref, command, requestID string) []attribute.KeyValue {
	return []attribute.KeyValue{
		t.node, attribute.String("baton.ref", ref.String()), attribute.String("baton.command", command), attribute.String("baton.request_id", requestID),
	}
}

// A Call is the span of a caller's command, from its admission to its last result.
type Call struct{ span trace.Span }

// Begin starts a command's span, and has the command carry it. Its parent is the traceparent that
// the caller gave, unless ctx has a span of that same trace, such as a middleware's.
func (t *Tracer) Begin(ctx context.Context, c *core.Command, end core.Stage) *Call {
	if given := within(ctx, c.Trace); trace.SpanContextFromContext(given).TraceID() != trace.SpanContextFromContext(ctx).TraceID() {
		ctx = given
	}
	attributes := append(t.describe(c.Ref, c.Name, c.RequestID), attribute.String("baton.wait", string(end)))
	ctx, span := t.tracer.Start(ctx, "send "+c.Ref.Aggregate+"."+c.Name, trace.WithAttributes(attributes...))
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	c.Trace = carrier["traceparent"]
	return &Call{span}
}

// End ends the span. A rejection is an answer, so only a failure marks it as an error.
func (c *Call) End(last *core.Result) {
	c.span.SetAttributes(attribute.String("baton.status", string(last.Status)), attribute.Bool("baton.duplicate", last.Duplicate))
	if last.Error != nil {
		c.span.SetAttributes(attribute.String("baton.code", last.Error.Code))
	}
	if last.Status == core.Failed {
		c.span.SetStatus(codes.Error, last.Error.Message)
	}
	c.span.End()
}

// start begins a span about an entry. It returns nil if the entry belongs to no sampled trace.
func (t *Tracer) start(ctx context.Context, verb, name string, e *store.Entry, options ...trace.SpanStartOption) (context.Context, trace.Span) {
	if e.Trace == "" {
		return ctx, nil
	}
	if ctx = within(ctx, e.Trace); !trace.SpanContextFromContext(ctx).IsSampled() {
		return ctx, nil
	}
	attributes := append(t.describe(core.RefOf(t.context, e.Stream), e.Command, e.RequestID), attribute.Int64("baton.version", int64(e.Version)))
	return t.tracer.Start(ctx, verb+" "+name, append(options, trace.WithAttributes(attributes...))...)
}

// Committed gives each entry of a durable batch a span that began with its decision.
func (t *Tracer) Committed(batch *store.Batch) {
	for _, e := range batch.Entries {
		_, span := t.start(context.Background(), "commit", e.Stream.Aggregate()+"."+e.Command, e, trace.WithTimestamp(e.Time))
		if span == nil {
			continue
		}
		if e.Cause != "" {
			span.SetAttributes(attribute.String("baton.cause", e.Cause))
		}
		if e.Code != "" {
			span.SetAttributes(attribute.String("baton.code", e.Code))
		}
		span.End(trace.WithTimestamp(t.now()))
	}
}
