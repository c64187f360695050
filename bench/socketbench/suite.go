// Package socketbench measures package socket beside libzmq and grpc-go.
// Every client talks to a server in another process, over loopback TCP.
package socketbench

import (
	"bufio"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/baton-go/baton/bench/harness"
)

// A load is the size of each message, and how many are in flight.
type load struct{ size, inFlight int }

// A client measures a server at url.
type client func(ctx context.Context, url string, d time.Duration, l load) (harness.Sample, error)

// Suite returns the socket-* scenarios.
func Suite() harness.Suite {
	scenario := func(name, unit string, target float64, ours, baseline harness.Side) harness.Scenario {
		return harness.Scenario{
			Name: name, Unit: unit, Target: target, Duration: 2 * time.Second,
			LowerIsBetter: unit == "µs", Ours: ours, Baseline: baseline,
		}
	}
	pipelined := func(name string, target float64, l load) harness.Scenario {
		return scenario(name, "requests/s", target, against("socket-echo", requests, l), libzmq("echo", "requests", l))
	}
	single, crowd, callers := load{64, 1}, load{64, 1000}, load{64, 256}
	return harness.Suite{
		Scenarios: []harness.Scenario{
			scenario("socket-latency", "µs", 3, against("socket-echo", latency, single), libzmq("echo", "latency", single)),
			scenario("socket-latency-floor", "µs", 0, against("socket-echo", latency, single), against("bare-echo", bareLatency, single)),
			pipelined("socket-requests", 1.5, load{64, 256}),
			pipelined("socket-requests-1k", 2, load{1 << 10, 256}),
			pipelined("socket-requests-64k", 1, load{64 << 10, 32}),
			scenario("socket-one-way", "messages/s", 2, against("socket-sink", oneWay, single), libzmq("sink", "one-way", single)),
			scenario("socket-peers", "requests/s", 1.5, against("socket-echo", peers, crowd), libzmq("echo", "peers", crowd)),
			scenario("socket-peers-floor", "requests/s", 0, against("socket-echo", peers, crowd), against("bare-echo", barePeers, crowd)),
			scenario("socket-call", "calls/s", 20, against("socket-echo", calls, callers), against("grpc-echo", grpcCalls, callers)),
		},
		Roles: map[string]harness.Role{"socket-echo": echo, "socket-sink": sink, "grpc-echo": grpcEcho, "bare-echo": bareEcho},
	}
}

// against runs a client in this process, and its server as a role.
func against(role string, measure client, l load) harness.Side {
	return func(ctx context.Context, d time.Duration) (harness.Sample, error) {
		return withServer(ctx, func(ctx context.Context) *exec.Cmd { return harness.Command(ctx, role) }, measure, d, l)
	}
}

// withServer measures a server that prints its URL once it listens.
func withServer(ctx context.Context, command func(context.Context) *exec.Cmd, measure client, d time.Duration, l load) (harness.Sample, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	server := command(ctx)
	out, err := server.StdoutPipe()
	if err != nil {
		return harness.Sample{}, err
	}
	if err := server.Start(); err != nil {
		return harness.Sample{}, err
	}
	defer func() {
		stop()
		_ = server.Wait() // it ends by the signal
	}()
	url, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		return harness.Sample{}, fmt.Errorf("the server gave no URL: %w", err)
	}
	return measure(ctx, strings.TrimSpace(url), d, l)
}

func rate(count int64, since time.Time) harness.Sample {
	return harness.Sample{Value: float64(count) / time.Since(since).Seconds()}
}

// timeEach makes one call after another, and returns their median time.
func timeEach(d time.Duration, l load, call func(payload []byte) (int, error)) (harness.Sample, error) {
	payload, took := make([]byte, l.size), make([]time.Duration, 0, 1<<20)
	for start, end := time.Now(), time.Now().Add(d); start.Before(end); {
		if err := l.check(call(payload)); err != nil {
			return harness.Sample{}, err
		}
		finish := time.Now()
		took, start = append(took, finish.Sub(start)), finish
	}
	p50, p99 := harness.Percentiles(took)
	return harness.Sample{Value: harness.Micros(p50), P50: p50, P99: p99}, nil
}

// callFor has each of l.inFlight goroutines make one call after another. A call returns the size of its reply.
func callFor(d time.Duration, l load, call func(payload []byte) (int, error)) (harness.Sample, error) {
	var callers sync.WaitGroup
	var total atomic.Int64
	var stopped atomic.Bool
	failures := make(chan error, l.inFlight)
	start := time.Now()
	time.AfterFunc(d, func() { stopped.Store(true) })
	for range l.inFlight {
		callers.Go(func() {
			payload, count := make([]byte, l.size), int64(0)
			for ; !stopped.Load(); count++ {
				if err := l.check(call(payload)); err != nil {
					failures <- err
					return
				}
			}
			total.Add(count)
		})
	}
	callers.Wait()
	close(failures)
	return rate(total.Load(), start), <-failures
}

func (l load) check(replySize int, err error) error {
	if err == nil && replySize != l.size {
		return fmt.Errorf("a reply has %d bytes, not %d", replySize, l.size)
	}
	return err
}
