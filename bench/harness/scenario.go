// Package harness runs scenarios: baton and a baseline in turn, compared by their medians.
package harness

import (
	"cmp"
	"context"
	"fmt"
	"runtime/pprof"
	"slices"
	"time"
)

// A Sample is one side's figure from one round.
type Sample struct {
	Value    float64
	P50, P99 time.Duration // zero where they do not apply
}

// A Side measures for about the given time. It starts and stops all that it needs.
type Side func(ctx context.Context, d time.Duration) (Sample, error)

// The names of the sides in a CPU profile.
const (
	Baton    = "baton"
	Baseline = "baseline"
)

// As has a CPU profile count this goroutine, and those that it starts from now on, to the named side.
func As(ctx context.Context, side string) context.Context {
	ctx = pprof.WithLabels(ctx, pprof.Labels("side", side))
	pprof.SetGoroutineLabels(ctx)
	return ctx
}

// A Scenario compares baton with a peer or a floor.
type Scenario struct {
	Name           string
	Unit           string
	Target         float64       // the ratio to reach
	Duration       time.Duration // of one side in one round
	LowerIsBetter  bool
	Ours, Baseline Side
}

// A Report is a scenario's outcome. A ratio over 1 means that baton is better.
type Report struct {
	Scenario string  `json:"scenario"`
	Ours     float64 `json:"ours"`
	Baseline float64 `json:"baseline"`
	Unit     string  `json:"unit"`
	Ratio    float64 `json:"ratio"`
	Target   float64 `json:"target"`
	P50      float64 `json:"p50,omitempty"` // baton's, in microseconds
	P99      float64 `json:"p99,omitempty"`
}

// Run measures the two sides in turn, so that a drifting machine slows both alike.
func (s Scenario) Run(ctx context.Context, rounds int) (Report, error) {
	var ours, baseline []Sample
	for range rounds {
		o, err := s.Ours(As(ctx, Baton), s.Duration)
		if err != nil {
			return Report{}, fmt.Errorf("%s: %w", s.Name, err)
		}
		b, err := s.Baseline(As(ctx, Baseline), s.Duration)
		if err != nil {
			return Report{}, fmt.Errorf("%s, baseline: %w", s.Name, err)
		}
		ours, baseline = append(ours, o), append(baseline, b)
	}
	o, b := median(ours), median(baseline)
	ratio := o.Value / b.Value
	if s.LowerIsBetter {
		ratio = 1 / ratio
	}
	return Report{s.Name, o.Value, b.Value, s.Unit, ratio, s.Target, Micros(o.P50), Micros(o.P99)}, nil
}

func median(samples []Sample) Sample {
	slices.SortFunc(samples, func(a, b Sample) int { return cmp.Compare(a.Value, b.Value) })
	return samples[len(samples)/2]
}

// Percentiles sorts latencies and returns their median and 99th percentile.
func Percentiles(latencies []time.Duration) (p50, p99 time.Duration) {
	if len(latencies) == 0 {
		return 0, 0
	}
	slices.Sort(latencies)
	return latencies[len(latencies)/2], latencies[len(latencies)*99/100]
}

// Micros is d in microseconds.
func Micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
