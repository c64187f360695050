package broker

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// harmDone shuts a busy service down by the given steps, and lists what went wrong as a result.
// One handler is running with another message behind it, and an outbox has a publish in flight.
func harmDone(t *testing.T, f *fake, steps []step) (harm []string) {
	const busy = 300 * time.Millisecond
	ctx := t.Context()
	witness := f.open(t, Config{})
	b := f.open(t, Config{})
	input, output, outbox := numbers(t, b, "input"), numbers(t, b, "output"), numbers(t, b, "outbox")
	must(t, input.Publish(ctx, Message[int]{Key: "k", Value: 0}))
	must(t, input.Publish(ctx, Message[int]{Key: "k", Value: 1}))

	started, stopping, results := make(chan struct{}), make(chan struct{}), make(chan error, 2)
	listen(t, input, func(ctx context.Context, d Delivery[int]) error {
		if d.Value == 0 {
			close(started)
			<-stopping
			time.Sleep(busy)
		}
		err := output.Publish(ctx, d.Message)
		f.lag.Store(int64(2 * busy))
		outbox.Send(ctx, Message[int]{Key: "k", Value: 7})
		results <- err
		return err
	})
	<-started
	b.HoldOutboxLease(func(context.Context) error {
		if b.Health().Publishing > 0 || len(results) == 0 {
			harm = append(harm, "the outbox lease was released with publishes to come")
		}
		return nil
	})
	close(stopping)
	_ = b.shutDown(ctx, steps)

	if <-results != nil {
		harm = append(harm, "a running handler could not publish")
	}
	f.lag.Store(0)
	if left := unhandled(t, numbers(t, witness, "input"), "k"); slices.Contains(left, 0) {
		harm = append(harm, "a finished message came again")
	} else if !slices.Contains(left, 1) {
		harm = append(harm, "a handler started during the shutdown")
	}
	if len(unhandled(t, numbers(t, witness, "outbox"), "k")) == 0 {
		harm = append(harm, "an admitted publish was dropped")
	}
	return harm
}

// F26 and F27, against a real server: the order of the phases is what prevents each harm.
func TestSwappingDependentPhasesDoesHarm(t *testing.T) {
	for _, c := range []struct {
		a, b Phase
		want string
	}{
		{DrainHandlers, DrainHandlers, ""},
		{DrainHandlers, FlushSettlements, "a finished message came again"},
		{DrainHandlers, AwaitConfirms, "a running handler could not publish"},
		{FlushSettlements, CloseConnections, "a finished message came again"},
		{AwaitConfirms, ReleaseOutboxLeases, "the outbox lease was released with publishes to come"},
		{AwaitConfirms, CloseConnections, "an admitted publish was dropped"},
	} {
		t.Run(c.a.String()+" and "+c.b.String(), func(t *testing.T) {
			t.Parallel()
			steps := slices.Clone(shutdownSteps)
			steps[c.a-1], steps[c.b-1] = steps[c.b-1], steps[c.a-1]
			harm := harmDone(t, newFake("embedded", t.TempDir()), steps)
			if c.want == "" && harm != nil || c.want != "" && !slices.Contains(harm, c.want) {
				t.Errorf("got %q, want %q", harm, c.want)
			}
		})
	}
}

func TestNoRetryStartsWhileDraining(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newFake("mem", "").open(t, Config{})
		topic, attempts := numbers(t, b, "t"), 0
		listen(t, topic, func(_ context.Context, d Delivery[int]) error {
			if d.Key == "slow" {
				time.Sleep(10 * time.Second)
				return nil
			}
			attempts++
			return errors.New("no")
		})
		must(t, topic.Publish(t.Context(), Message[int]{Key: "slow"}))
		must(t, topic.Publish(t.Context(), Message[int]{Key: "failing"}))
		synctest.Wait()
		must(t, b.Shutdown(t.Context()))
		if attempts != 1 {
			t.Errorf("%d attempts, want 1", attempts)
		}
	})
}

func TestAShutdownSaysWhereItsDeadlineStruck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake("mem", "")
		b := f.open(t, Config{})
		topic := numbers(t, b, "t")
		f.lag.Store(int64(time.Hour))
		receipt := topic.Send(t.Context(), Message[int]{})
		b.HoldOutboxLease(func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() })
		b.HoldOutboxLease(func(ctx context.Context) error { return ctx.Err() })
		b.HoldOutboxLease(func(context.Context) error { panic("forgotten") })()

		began := time.Now()
		err := b.Shutdown(t.Context())
		want := ShutdownError{Phase: AwaitConfirms, Err: context.DeadlineExceeded, Publishes: 1, Leases: 1}
		if got, ok := errors.AsType[*ShutdownError](err); !ok || *got != want {
			t.Errorf("got %v, want %v", err, &want)
		}
		if took := time.Since(began); took > DefaultDrainTimeout || took < DefaultDrainTimeout-time.Second {
			t.Errorf("it took %v, want just under %v", took, DefaultDrainTimeout)
		}
		if result := receipt.Wait(t.Context()); !errors.Is(result, ErrUnknown) {
			t.Errorf("the publish gave %v", result)
		}
		if again := b.Shutdown(t.Context()); !errors.Is(again, err) || !slices.Equal(f.closes(), []int{1}) {
			t.Errorf("a second shutdown gave %v, and the closes are %v", again, f.closes())
		}
	})
}

func TestNothingStartsAfterAShutdown(t *testing.T) {
	b := newFake("mem", "").open(t, Config{})
	topic := numbers(t, b, "t")
	subscription := listen(t, topic, func(context.Context, Delivery[int]) error { return nil })
	must(t, b.Shutdown(t.Context()))
	must(t, subscription.Stop(t.Context()))

	_, declared := Declare[int](t.Context(), b, Profile{Name: "other"})
	_, subscribed := topic.Subscribe(t.Context(), Group{Name: "g"}, func(context.Context, Delivery[int]) error { return nil })
	for i, err := range []error{declared, subscribed, topic.Publish(t.Context(), Message[int]{}), b.Rotate(t.Context()), b.Health().Err()} {
		if !errors.Is(err, ErrClosed) {
			t.Errorf("call %d gave %v", i, err)
		}
	}
}
