package console

import (
	"context"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/baton-go/baton/internal/adminapi"
)

// metrics serves the node's, and those of the default registry: Go's, and the service's own.
func (c *console) metrics() (http.Handler, error) {
	registry := prometheus.NewRegistry()
	if err := registry.Register(collector{c}); err != nil {
		return nil, err
	}
	return promhttp.HandlerFor(prometheus.Gatherers{registry, prometheus.DefaultGatherer}, promhttp.HandlerOpts{}), nil
}

// A collector turns a status into metrics at each scrape.
type collector struct{ *console }

// Describe sends nothing, which tells the registry to take whatever Collect sends.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	s := adminapi.Look(context.Background(), c.node)
	describe := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc("baton_"+name, help, labels, prometheus.Labels{"context": s.Context})
	}
	counter := func(desc *prometheus.Desc, value uint64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), labels...)
	}
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}

	commands := describe("commands_total", "Callers' commands that this node has answered.", "aggregate", "command", "outcome")
	for _, c := range s.Metrics.Commands {
		counter(commands, c.Count, c.Aggregate, c.Command, c.Outcome)
	}
	durations := describe("command_duration_seconds", "Time from a command's arrival to its last result, by the last stage of its plan.", "stage")
	for _, l := range s.Metrics.Latencies {
		buckets := map[float64]uint64{}
		for _, b := range l.Buckets {
			buckets[b.Seconds] = b.Count
		}
		out <- prometheus.MustNewConstHistogram(durations, l.Count, l.Seconds, buckets, string(l.Stage))
	}
	counter(describe("commits_total", "Commits that this node has made to the store."), s.Commits)
	counter(describe("entries_total", "Entries that this node has written to the log."), s.Metrics.Entries)
	gauge(describe("waits", "Callers who are waiting on this node."), float64(s.Waits))
	gauge(describe("commands_in_flight", "Commands that this node has admitted, and that have no outcome yet."), float64(s.Commands))
	gauge(describe("ready", "Whether this node takes commands."), truth(s.NotReady == ""))
	gauge(describe("healthy", "Whether this node is ready, the store and any broker answer, and no subscription has stalled."), truth(s.Healthy))
	gauge(describe("nodes", "Living nodes of the service."), float64(len(s.Members)))

	held := 0
	for _, member := range s.Members {
		if member.Node == s.Node {
			held = len(member.Partitions)
		}
	}
	gauge(describe("partitions_held", "Partitions that this node holds."), float64(held))
	gauge(describe("partitions", "Partitions of the store."), float64(s.Partitions))

	gauge(describe("broker_failing", "Whether this node has a broker, and cannot use it."), truth(s.Broker != ""))
	gauge(describe("parked", "Aggregates that the subscriptions and the intake have set aside."), float64(s.Parked))

	for _, sub := range s.Subscriptions {
		of := func(name, help string, value float64) {
			gauge(describe("subscription_"+name, help, "subscription", "kind"), value, sub.Name, sub.Kind)
		}
		progress := s.Progress(sub.Name)
		of("lag_entries", "Entries after the subscription's checkpoints, over all nodes.", float64(sub.Lag))
		of("lag_seconds", "Age of the oldest entry after the subscription's checkpoints.", progress.LagSeconds)
		of("parked", "Aggregates that the subscription has set aside, up to 10,000.", float64(sub.Parked))
		of("stalled", "Whether the subscription has had work for 30 s on some partition, and has not moved.", truth(progress.Stalled && !sub.Unrun))
		of("rebuilding", "Whether the subscription is being rebuilt.", truth(sub.Rebuilding))
	}
}

func truth(is bool) float64 {
	if is {
		return 1
	}
	return 0
}
