package baton

import (
	"context"
	"sync/atomic"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/kernel"
	"github.com/baton-go/baton/internal/metrics"
	"github.com/baton-go/baton/internal/metrics/spans"
	"github.com/baton-go/baton/internal/subscription"
	"github.com/baton-go/baton/internal/wait"
	"github.com/baton-go/baton/store"
)

// Metrics are a node's counts since its start, and how its service's subscriptions keep up.
// Package console serves them to Prometheus.
type Metrics = metrics.Snapshot

// Metrics reads the node's counters. If the store cannot be read, it returns them with the error.
func (n *Node) Metrics(ctx context.Context) (m Metrics, err error) {
	t := &n.telemetry
	m = Metrics{Commands: t.calls.Counts(), Latencies: t.calls.Latencies(), Entries: t.entries.Load()}
	if m.Subscriptions, err = t.watcher.Look(ctx); err != nil {
		return m, unavailable(err)
	}
	parked, err := n.parkedMessages(ctx)
	if m.ParkedMessages = len(parked); err != nil {
		return m, unavailable(err)
	}
	return m, nil
}

// telemetry is where a node's metrics and traces attach.
type telemetry struct {
	calls   *metrics.Calls
	entries atomic.Uint64
	watcher *metrics.Watcher
	tracer  *spans.Tracer // nil unless an OpenTelemetry provider was set before Open
}

func (t *telemetry) start(n *Node) {
	var names []metrics.Name
	for _, a := range n.app.aggregates.all {
		for _, c := range a.commands.all {
			names = append(names, metrics.Name{Aggregate: a.name, Command: c.name})
		}
	}
	t.calls = metrics.NewCalls(names)
	t.watcher = metrics.NewWatcher(n.store, n.config.Now)
	t.tracer = spans.New(n.app.context, n.id, n.config.Now)
}

func (t *telemetry) instrument(d *subscription.Definition) {
	if t.tracer != nil {
		t.tracer.Instrument(d)
	}
}

func (t *telemetry) watch(p *kernel.Partition) {
	p.Observe(func(batch *store.Batch) {
		if t.entries.Add(uint64(len(batch.Entries))); t.tracer != nil {
			t.tracer.Committed(batch)
		}
	})
}

// A measure follows one caller's command to its last result. The zero value records nothing.
type measure struct {
	call metrics.Call
	span *spans.Call
}

// admitted names the command that a measure is of. A refused one has no plan.
func (t *telemetry) admitted(ctx context.Context, m *measure, c *core.Command, plan *wait.Plan) {
	var end Stage
	if plan != nil {
		end = plan.End()
	}
	t.calls.Admit(&m.call, metrics.Name{Aggregate: c.Ref.Aggregate, Command: c.Name}, end)
	if t.tracer != nil && plan != nil {
		m.span = t.tracer.Begin(ctx, c, end)
	}
}

func (m *measure) end(last *Result) {
	if m.call.End(last); m.span != nil {
		m.span.End(last)
	}
}
