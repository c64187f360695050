package drivertest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/baton-go/baton/broker"
)

const (
	childURL   = "DRIVERTEST_CHILD_URL"
	childTopic = "DRIVERTEST_CHILD_TOPIC"
)

var childKeys = keyNames(12)

func childProfiles(name string) (input, output broker.Profile) {
	input, output = newProfile(2), newProfile(1)
	input.Name, output.Name = name, name+".out"
	return input, output
}

// runChild is a service under load. It publishes numbers, and its handlers pass them on to a
// second topic. It prints each thing that it does, and shuts down on SIGTERM.
func runChild(t *testing.T, url, name string) {
	signalled, cancel := signal.NotifyContext(t.Context(), syscall.SIGTERM)
	defer cancel()
	f := newFixture(t, Harness{URL: url}, "")
	b := f.open()
	inputProfile, outputProfile := childProfiles(name)
	input, output := declare[int](f, b, inputProfile), declare[int](f, b, outputProfile)

	subscribe(f, input, func(ctx context.Context, d broker.Delivery[int]) error {
		time.Sleep(time.Duration(1+int(d.Key[len(d.Key)-1])%4*5) * time.Millisecond)
		if err := output.Publish(ctx, d.Message); err != nil {
			t.Errorf("a running handler could not publish: %v", err)
			return err
		}
		fmt.Println("handled", d.Key, d.Value)
		return nil
	})
	var publishers sync.WaitGroup
	for _, key := range childKeys {
		publishers.Go(func() {
			for n := range 500 {
				if err := input.Publish(f.ctx, broker.Message[int]{Key: key, Value: n}); err != nil {
					if !errors.Is(err, broker.ErrClosed) || errors.Is(err, broker.ErrUnknown) {
						t.Error(err)
					}
					return
				}
				fmt.Println("confirmed", key, n)
				time.Sleep(3 * time.Millisecond)
			}
		})
	}
	<-signalled.Done()
	f.must(b.Shutdown(context.Background()))
	publishers.Wait()
}

// interruptChild signals the child once it is busy, and returns what it had done by its end.
func (f *fixture) interruptChild(name string, signal syscall.Signal) (confirmed, handled *journal, exit error) {
	ctx, cancel := context.WithTimeout(f.ctx, patience)
	defer cancel()
	child := exec.CommandContext(ctx, os.Args[0], "-test.run=^"+regexp.QuoteMeta(f.suite)+"$")
	child.Env = append(os.Environ(), childURL+"="+f.URL, childTopic+"="+name)
	child.Stderr = os.Stderr
	output, err := child.StdoutPipe()
	f.must(err)
	f.must(child.Start())

	confirmed, handled = newJournal(), newJournal()
	for lines := bufio.NewScanner(output); lines.Scan(); {
		var key string
		var n int
		if _, err := fmt.Sscanf(lines.Text(), "confirmed %s %d", &key, &n); err == nil {
			confirmed.add(key, n)
		} else if _, err := fmt.Sscanf(lines.Text(), "handled %s %d", &key, &n); err != nil {
			f.Log(lines.Text())
		} else if handled.add(key, n); handled.len() == 300 {
			f.must(child.Process.Signal(signal))
		}
	}
	exit = child.Wait()
	if handled.len() < 300 || confirmed.len() <= handled.len() {
		f.Fatalf("the child was not under load: %d confirmed, %d handled, exit %v", confirmed.len(), handled.len(), exit)
	}
	return confirmed, handled, exit
}

func testSigterm(f *fixture) {
	input, output := childProfiles(newProfile(1).Name)
	confirmed, handled, exit := f.interruptChild(input.Name, syscall.SIGTERM)
	f.must(exit)

	passedOn := f.remainder(output, newJournal(), childKeys)
	for _, key := range childKeys {
		f.expect(passedOn, []string{key}, handled.of(key))
	}
	f.remainder(input, handled, childKeys)
	for _, key := range childKeys {
		f.expect(handled, []string{key}, confirmed.of(key))
	}
}

// After a crash there are repeats, but each key resumes no later than where it was, and in order.
func testKill(f *fixture) {
	input, _ := childProfiles(newProfile(1).Name)
	confirmed, handled, _ := f.interruptChild(input.Name, syscall.SIGKILL)
	rest := f.remainder(input, newJournal(), childKeys)
	for _, key := range childKeys {
		got, reached := rest.of(key), len(handled.of(key))
		for i, n := range got {
			if n > reached || i > 0 && n <= got[i-1] {
				f.Fatalf("%s: after %d were handled came %v", key, len(handled.of(key)), got)
			}
			reached = max(reached, n+1)
		}
		if reached < len(confirmed.of(key)) {
			f.Errorf("%s: %d were confirmed, and only %d handled", key, len(confirmed.of(key)), reached)
		}
	}
}

// The stuck message is the first of its shard, so all that finishes does so out of order.
func testStuckHandler(f *fixture) {
	b, profile, keys := f.open(), newProfile(1), keyNames(3)
	topic := declare[int](f, b, profile)
	f.publish(topic, []string{"stuck"}, 0, 1)
	f.publish(topic, keys, upTo(20)...)
	j, cancelled := newJournal(), make(chan time.Time, 1)
	subscribe(f, topic, func(ctx context.Context, d broker.Delivery[int]) error {
		if d.Key == "stuck" {
			<-ctx.Done()
			cancelled <- time.Now()
			return nil // too late to count
		}
		return j.handle(ctx, d)
	})
	f.awaitCount(j, 60)

	began := time.Now()
	ctx, cancel := context.WithTimeout(f.ctx, 10*time.Second)
	defer cancel()
	err := b.Shutdown(ctx)
	report, ok := errors.AsType[*broker.ShutdownError](err)
	if !ok || report.Phase != broker.DrainHandlers || report.Handlers != 1 || report.Unflushed != 0 || !errors.Is(err, context.DeadlineExceeded) {
		f.Fatalf("got %v, want one handler left at the deadline", err)
	}
	if live := receive(f, cancelled).Sub(began); live < 8*time.Second {
		f.Errorf("the handler's context ended after %v", live)
	}
	f.remainder(profile, j, append(keys, "stuck"))
	f.expect(j, keys, upTo(20))
	f.expect(j, []string{"stuck"}, upTo(2))
}

func testCloseInFlight(f *fixture) {
	for _, limit := range []time.Duration{patience, 5 * time.Millisecond} {
		b, profile := f.open(), newProfile(1)
		topic := declare[int](f, b, profile)
		var receipts []*broker.Receipt
		for n := range 1000 {
			receipts = append(receipts, topic.Send(f.ctx, broker.Message[int]{Key: "k", Value: n}))
		}
		ctx, cancel := context.WithTimeout(f.ctx, limit)
		err := b.Shutdown(ctx)
		cancel()
		receipts = append(receipts, topic.Send(f.ctx, broker.Message[int]{Key: "k", Value: 1000}))
		var results []error
		for _, r := range receipts {
			results = append(results, r.Wait(f.ctx))
		}
		if limit == patience {
			f.must(errors.Join(err, errors.Join(results[:1000]...)))
		}

		stored := f.remainder(profile, newJournal(), []string{"k"}).of("k")
		for n, result := range results {
			if again := receipts[n].Wait(f.ctx); !errors.Is(again, result) {
				f.Fatalf("%d: the result changed from %v to %v", n, result, again)
			}
			if !errors.Is(result, broker.ErrUnknown) && slices.Contains(stored, n) != (result == nil) {
				f.Fatalf("%d: the result is %v, but stored is %v", n, result, slices.Contains(stored, n))
			}
		}
		if !errors.Is(results[1000], broker.ErrClosed) {
			f.Errorf("a publish after the shutdown gave %v", results[1000])
		}
	}
}
