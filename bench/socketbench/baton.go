package socketbench

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/baton-go/baton/bench/harness"
	"github.com/baton-go/baton/socket"
)

func serve(ctx context.Context, handler func(*socket.Router) func(socket.Message)) error {
	router, err := socket.NewRouter(socket.Options{})
	if err != nil {
		return err
	}
	defer router.Close()
	url, err := router.Bind("tcp://127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Println(url)
	return router.Serve(ctx, handler(router))
}

func echo(ctx context.Context, _ []string) error {
	return serve(ctx, func(router *socket.Router) func(socket.Message) {
		return func(m socket.Message) {
			_ = router.Respond(m.Token, m.Parts...) // a failure shows at the client
			m.Release()
		}
	})
}

// sink counts the data of its one peer, and answers a request with the count.
func sink(ctx context.Context, _ []string) error {
	return serve(ctx, func(router *socket.Router) func(socket.Message) {
		var count uint64
		return func(m socket.Message) {
			if m.Token == 0 {
				count++
			} else {
				_ = router.Respond(m.Token, binary.BigEndian.AppendUint64(nil, count)) // a failure shows at the client
			}
			m.Release()
		}
	})
}

// dial returns a Dealer, with default options, that has made one round trip. It closes when ctx ends.
func dial(ctx context.Context, url string) (*socket.Dealer, error) {
	dealer, err := socket.NewDealer(socket.Options{})
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { dealer.Close() })
	if err := dealer.Connect(url); err != nil {
		return nil, err
	}
	_, err = dealer.Call(ctx, nil)
	return dealer, err
}

// sizeOf releases a reply.
func sizeOf(reply socket.Message, err error) (int, error) {
	if err != nil {
		return 0, err
	}
	defer reply.Release()
	return len(reply.Parts[0]), nil
}

func latency(ctx context.Context, url string, d time.Duration, l load) (harness.Sample, error) {
	dealer, err := dial(ctx, url)
	if err != nil {
		return harness.Sample{}, err
	}
	return timeEach(d, l, func(payload []byte) (int, error) { return sizeOf(dealer.Call(ctx, payload)) })
}

func calls(ctx context.Context, url string, d time.Duration, l load) (harness.Sample, error) {
	dealer, err := dial(ctx, url)
	if err != nil {
		return harness.Sample{}, err
	}
	return callFor(d, l, func(payload []byte) (int, error) { return sizeOf(dealer.Call(ctx, payload)) })
}

func requests(ctx context.Context, url string, d time.Duration, l load) (harness.Sample, error) {
	return pipeline(ctx, url, d, l, 1)
}

func peers(ctx context.Context, url string, d time.Duration, l load) (harness.Sample, error) {
	return pipeline(ctx, url, d, l, l.inFlight)
}

// pipeline spreads l.inFlight requests over so many Dealers. Each completion sends the next.
func pipeline(ctx context.Context, url string, d time.Duration, l load, dealers int) (harness.Sample, error) {
	var completed atomic.Int64
	var stopped atomic.Bool
	payload, ended := make([]byte, l.size), make(chan error, l.inFlight)
	senders := make([]func(), dealers)
	for i := range senders {
		dealer, err := dial(ctx, url)
		if err != nil {
			return harness.Sample{}, err
		}
		var options socket.RequestOptions
		senders[i] = func() {
			if _, err := dealer.TryRequest(options, payload); err != nil {
				ended <- err
			}
		}
		options.Done = func(c socket.Completion) {
			completed.Add(1)
			if err := l.check(sizeOf(c.Reply, c.Err)); err != nil || stopped.Load() {
				ended <- err
			} else {
				senders[i]()
			}
		}
	}

	start := time.Now()
	time.AfterFunc(d, func() { stopped.Store(true) })
	for i := range l.inFlight {
		senders[i%dealers]()
	}
	var err error
	for range l.inFlight {
		err = cmp.Or(err, <-ended)
	}
	return rate(completed.Load(), start), err
}

func oneWay(ctx context.Context, url string, d time.Duration, l load) (harness.Sample, error) {
	dealer, err := dial(ctx, url)
	if err != nil {
		return harness.Sample{}, err
	}
	payload, start, sent := make([]byte, l.size), time.Now(), uint64(0)
	for ; sent%1024 != 0 || time.Since(start) < d; sent++ {
		if err := dealer.Send(ctx, payload); err != nil {
			return harness.Sample{}, err
		}
	}
	reply, err := dealer.Call(ctx, nil)
	if err != nil {
		return harness.Sample{}, err
	}
	if received := binary.BigEndian.Uint64(reply.Parts[0]); received != sent {
		return harness.Sample{}, fmt.Errorf("%d of %d messages arrived", received, sent)
	}
	return rate(int64(sent), start), nil
}
