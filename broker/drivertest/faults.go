package drivertest

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/baton-go/baton/broker"
)

// lateness is how far past a deadline a call may return, on a busy machine.
const lateness = 2 * time.Second

// timesOut requires a publish to end as unknown by its deadline.
func (f *fixture) timesOut(topic *broker.Topic[int], m broker.Message[int]) {
	f.Helper()
	const limit = 500 * time.Millisecond
	ctx, cancel := context.WithTimeout(f.ctx, limit)
	defer cancel()
	began := time.Now()
	if err := topic.Publish(ctx, m); !errors.Is(err, broker.ErrUnknown) || time.Since(began) > limit+lateness {
		f.Fatalf("got %v after %v, want unknown after %v", err, time.Since(began), limit)
	}
}

// A lossyWriter drops what it is given while its switch is on.
type lossyWriter struct {
	io.Writer
	dropping *atomic.Bool
}

func (w lossyWriter) Write(data []byte) (int, error) {
	if w.dropping.Load() {
		return len(data), nil
	}
	return w.Writer.Write(data)
}

func (f *fixture) proxy(dropReplies *atomic.Bool) string {
	listen, target, url := f.Proxy(f.T)
	listener, err := net.Listen("tcp", listen)
	f.must(err)
	f.Cleanup(func() { _ = listener.Close() })
	pipe := func(to io.Writer, from, other net.Conn) {
		_, _ = io.Copy(to, from)
		_, _ = from.Close(), other.Close()
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", target)
			if err != nil {
				_ = client.Close()
				continue
			}
			go pipe(server, client, server)
			go pipe(lossyWriter{client, dropReplies}, server, client)
		}
	}()
	return url(listener.Addr().String())
}

func testDiscardedConfirm(f *fixture) {
	var dropping atomic.Bool
	profile := newProfile(1)
	direct := declare[int](f, f.open(), profile)
	ids := make(chan string, 10)
	subscribe(f, direct, func(_ context.Context, d broker.Delivery[int]) error {
		ids <- d.ID
		return nil
	})
	topic := declare[int](f, f.openWith(f.proxy(&dropping), broker.Config{DrainTimeout: time.Second}), profile)
	f.publish(topic, []string{"k"}, 0)
	receive(f, ids)

	m := broker.Message[int]{ID: "payment-7", Key: "k", Value: 1}
	dropping.Store(true)
	f.timesOut(topic, m)
	stored := receive(f, ids)
	dropping.Store(false)
	f.must(direct.Publish(f.ctx, m))
	if again := receive(f, ids); stored != m.ID || again != m.ID {
		f.Errorf("the two copies have the ids %q and %q, want %q", stored, again, m.ID)
	}
}

func testNowhereToGo(f *fixture) {
	b, goodProfile, badProfile := f.open(), newProfile(1), newProfile(1)
	good, bad := declare[int](f, b, goodProfile), declare[int](f, b, badProfile)
	f.Unroute(f.T, badProfile.Name, group)

	var receipts []*broker.Receipt
	var stray *broker.Receipt
	for n := range 40 {
		if n == 20 {
			stray = bad.Send(f.ctx, broker.Message[int]{Key: "k"})
		}
		receipts = append(receipts, good.Send(f.ctx, broker.Message[int]{Key: "k", Value: n}))
	}
	for _, r := range receipts {
		f.must(r.Wait(f.ctx))
	}
	if err := stray.Wait(f.ctx); err == nil || errors.Is(err, broker.ErrUnknown) {
		f.Errorf("got %v, want a failure", err)
	}
	f.expect(f.remainder(goodProfile, newJournal(), []string{"k"}), []string{"k"}, upTo(40))
}

func testCancelled(f *fixture) {
	b, profile, j := f.open(), newProfile(1), newJournal()
	topic := declare[int](f, b, profile)
	subscribe(f, topic, j.handle)
	f.finish(topic, j, []string{"before"})

	var wasDown atomic.Bool
	watching, stop := context.WithCancel(f.ctx)
	defer stop()
	go func() {
		for ; watching.Err() == nil && !wasDown.Load(); time.Sleep(time.Millisecond) {
			wasDown.Store(b.Health().Subscriptions[0].Err != nil)
		}
	}()
	f.Cancel(f.T, profile.Name, group)
	f.eventually("health shows the subscription down", wasDown.Load)
	f.eventually("it is up again", func() bool { return b.Health().Err() == nil })
	f.finish(topic, j, []string{"after"})
}

func testStalled(f *fixture, stall func(*testing.T) func()) {
	profile, j := newProfile(1), newJournal()
	patient, leaving := f.open(), f.open()
	topic, abandoned := declare[int](f, patient, profile), declare[int](f, leaving, newProfile(1))
	subscribe(f, topic, j.handle)
	subscribe(f, abandoned, newJournal().handle)
	f.publish(abandoned, []string{"k"}, 0)
	f.publish(topic, []string{"k"}, 0)
	f.awaitCount(j, 1)

	undo := stall(f.T)
	defer func() { undo() }()
	f.timesOut(topic, broker.Message[int]{Key: "k", Value: 1})
	waiting := topic.Send(f.ctx, broker.Message[int]{Key: "k", Value: 2})

	unanswered := abandoned.Send(f.ctx, broker.Message[int]{Key: "k", Value: 1})
	ctx, cancel := context.WithTimeout(f.ctx, time.Second)
	defer cancel()
	began := time.Now()
	report, ok := errors.AsType[*broker.ShutdownError](leaving.Shutdown(ctx))
	if took := time.Since(began); !ok || report.Publishes != 1 || took > time.Second+lateness {
		f.Errorf("the shutdown gave %v after %v, want one publish left after 1s", report, took)
	}
	if unanswered.Wait(f.ctx) == nil {
		f.Error("a publish was confirmed by a broker that is not answering")
	}
	f.eventually("health shows the trouble", func() bool { return patient.Health().Err() != nil })

	undo()
	undo = func() {}
	f.eventually("health is restored", func() bool { return patient.Health().Err() == nil })
	result := waiting.Wait(f.ctx)
	f.publish(topic, []string{"k"}, 3)
	f.finish(topic, j, []string{"k"})
	// An unknown publish may or may not be there. On a connection that lasted, both must be.
	got := slices.Compact(j.of("k"))
	if patient.Health().Generation == 1 && (result != nil || !slices.Equal(got, upTo(4))) || result == nil && !slices.Contains(got, 2) || !slices.Contains(got, 3) {
		f.Errorf("handled %v, and the publish of 2 gave %v", got, result)
	}
}
