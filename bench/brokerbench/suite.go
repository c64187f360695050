// Package brokerbench measures package broker beside each broker's own client, used directly.
package brokerbench

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/baton-go/baton/bench/harness"
	"github.com/baton-go/baton/scripts/servers"
)

const (
	roundTime      = 4 * time.Second
	roundsPerStart = 3 // after one that warms the server up
	turnsPerRound  = 8
)

// A client is one way to use a broker: through baton, or directly.
type client struct {
	// publisher returns a pipelined publisher to a topic that has been declared.
	publisher func(ctx context.Context, url, topic string) (publisher, error)
	// consume calls handled for each message and settles it. Once the backlog is done, it waits
	// until the broker has the settlements, calls settled, and disconnects.
	consume func(ctx context.Context, url, topic string, b *backlog) error
}

var adapters = []struct {
	server string
	direct client
}{
	{"kafka", client{kafkaPublisher, kafkaConsume}},
	{"rabbitmq", client{rabbitPublisher, rabbitConsume}},
	{"nats", client{natsPublisher, natsConsume}},
	{"pulsar", client{pulsarPublisher, pulsarConsume}},
}

// A workload returns a client's messages per second.
type workload func(ctx context.Context, c client, url string, d time.Duration) (float64, error)

// Suite has a scenario for each workload on each broker, and one for the worst of the brokers.
// The latter shares its measurements with the former.
func Suite() harness.Suite {
	return harness.Suite{Scenarios: slices.Concat(
		scenarios("broker-publish", 0.9, publishRate),
		scenarios("broker-consume", 0.8, consumeRate),
	)}
}

func scenarios(name string, target float64, measure workload) (all []harness.Scenario) {
	var contests []*contest
	for _, adapter := range adapters {
		c := &contest{server: adapter.server, direct: adapter.direct, measure: measure}
		contests = append(contests, c)
		all = append(all, worstOf(name+"-"+adapter.server, target, c))
	}
	return append(all, worstOf(name, target, contests...))
}

// worstOf reports the rounds of the contest in which baton does worst.
func worstOf(name string, target float64, contests ...*contest) harness.Scenario {
	var worst *contest
	round := -1
	return harness.Scenario{
		Name: name, Unit: "messages/s", Target: target, Duration: roundTime,
		Ours: func(ctx context.Context, d time.Duration) (harness.Sample, error) {
			if round++; worst == nil {
				for _, c := range contests {
					if err := c.reach(ctx, round, d); err != nil {
						return harness.Sample{}, err
					}
				}
				worst = slices.MinFunc(contests, func(a, b *contest) int { return cmp.Compare(a.ratio(), b.ratio()) })
			}
			if err := worst.reach(ctx, round, d); err != nil {
				return harness.Sample{}, err
			}
			return harness.Sample{Value: worst.ours[round]}, nil
		},
		Baseline: func(context.Context, time.Duration) (harness.Sample, error) {
			return harness.Sample{Value: worst.theirs[round]}, nil
		},
	}
}

// A contest runs several rounds, the sides in turn, on one warm server.
type contest struct {
	server       string
	direct       client
	measure      workload
	ours, theirs []float64
}

func (c *contest) ratio() float64 {
	median := func(rates []float64) float64 { return slices.Sorted(slices.Values(rates))[len(rates)/2] }
	return median(c.ours) / median(c.theirs)
}

// reach measures up to the given round, if that has not been done.
func (c *contest) reach(ctx context.Context, round int, d time.Duration) error {
	if round < len(c.ours) {
		return nil
	}
	url := servers.Given(c.server)
	if url == "" {
		folder, err := os.MkdirTemp("", "baton-bench-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(folder)
		server, err := servers.Start(c.server, folder, "BATON_JAVA_FLAGS=-Xms2g -Xmx2g -XX:+UseParallelGC")
		if err != nil {
			return err
		}
		defer server.Kill()
		url = server.URL
	}
	for i := range 1 + roundsPerStart {
		ours, theirs, err := c.round(ctx, url, d)
		if err != nil {
			return fmt.Errorf("%s: %w", c.server, err)
		}
		if i > 0 {
			c.ours, c.theirs = append(c.ours, ours), append(c.theirs, theirs)
		}
	}
	return nil
}

// round averages short turns, and alternates who goes first: a server's pace drifts within seconds.
func (c *contest) round(ctx context.Context, url string, d time.Duration) (ours, theirs float64, err error) {
	sides, means := [2]client{baton, c.direct}, [2]float64{}
	names := [2]string{harness.Baton, harness.Baseline}
	for turn := range turnsPerRound {
		for _, side := range []int{turn % 2, 1 - turn%2} {
			rate, err := c.measure(harness.As(ctx, names[side]), sides[side], url, d/turnsPerRound)
			if err != nil {
				return 0, 0, err
			}
			means[side] += rate / turnsPerRound
		}
	}
	return means[0], means[1], nil
}
