package broker

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func expectCloses(t *testing.T, f *fake, want ...int) {
	t.Helper()
	synctest.Wait()
	if got := f.closes(); !slices.Equal(got, want) {
		t.Fatalf("the connections were closed %v times, want %v", got, want)
	}
}

func leaseAndRotate(t *testing.T, b *Broker) *lease {
	t.Helper()
	held, err := b.generations.acquire(t.Context(), canPublish)
	must(t, err)
	_, err = b.connect(t.Context())
	must(t, err)
	return held
}

func TestEachRetiredGenerationHasItsOwnDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake("mem", "")
		b := f.open(t, Config{DrainTimeout: 10 * time.Second})
		first := leaseAndRotate(t, b)
		time.Sleep(6 * time.Second)
		leaseAndRotate(t, b)
		time.Sleep(5 * time.Second)
		expectCloses(t, f, 1, 0, 0)
		if retiring := b.Health().Retiring; retiring != 1 {
			t.Errorf("%d are retiring, want 1", retiring)
		}
		first.release()
		time.Sleep(5 * time.Second)
		expectCloses(t, f, 1, 1, 0)
		if retiring := b.Health().Retiring; retiring != 0 {
			t.Errorf("%d are retiring, want none", retiring)
		}
	})
}

func TestReleasingTwiceEndsNoOtherLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake("mem", "")
		b := f.open(t, Config{})
		other, err := b.generations.acquire(t.Context(), canPublish)
		must(t, err)
		held := leaseAndRotate(t, b)
		held.release()
		held.release()
		expectCloses(t, f, 0, 0)
		other.release()
		expectCloses(t, f, 1, 0)
	})
}

func TestAShutdownClosesEveryGenerationAndAnyThatComesLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake("mem", "")
		b := f.open(t, Config{})
		held := leaseAndRotate(t, b)
		late, _, err := b.dial(t.Context())
		must(t, err)
		must(t, b.Shutdown(t.Context()))
		expectCloses(t, f, 1, 1, 0)

		if _, err := b.generations.install(late, time.Hour); !errors.Is(err, ErrClosed) {
			t.Errorf("a late install gave %v", err)
		}
		held.release()
		expectCloses(t, f, 1, 1, 1)
	})
}

// F34: the old generation closes only after its work, and the new one does not overtake it.
func TestARotationKeepsTheOrderOfPublishes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake("mem", "")
		b := f.open(t, Config{})
		topic := numbers(t, b, "t")
		f.lag.Store(int64(time.Second))
		slow := topic.Send(t.Context(), Message[int]{Key: "k", Value: 0})
		synctest.Wait()
		f.lag.Store(0)
		_, err := b.connect(t.Context())
		must(t, err)
		expectCloses(t, f, 0, 0)

		must(t, topic.Publish(t.Context(), Message[int]{Key: "k", Value: 1}))
		must(t, slow.Wait(t.Context()))
		expectCloses(t, f, 1, 0)
		if got := unhandled(t, topic, "k"); !slices.Equal(got, []int{0, 1}) {
			t.Errorf("stored %v", got)
		}
	})
}

func TestAHandlerThatOutlastsARotationKeepsItsKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newFake("mem", "").open(t, Config{DrainTimeout: time.Second})
		topic, finish := numbers(t, b, "t"), make(chan struct{})
		started := make(chan int, 10)
		listen(t, topic, func(_ context.Context, d Delivery[int]) error {
			started <- d.Value
			if d.Key == "stuck" {
				<-finish
			}
			return nil
		})
		must(t, topic.Publish(t.Context(), Message[int]{Key: "stuck", Value: 0}))
		must(t, topic.Publish(t.Context(), Message[int]{Key: "stuck", Value: 1}))
		synctest.Wait()
		must(t, b.Rotate(t.Context()))
		must(t, topic.Publish(t.Context(), Message[int]{Key: "other", Value: 9}))
		time.Sleep(time.Second)
		close(finish)
		if got := []int{<-started, <-started, <-started, <-started}; !slices.Equal(got, []int{0, 9, 0, 1}) {
			t.Errorf("handlers started on %v", got)
		}
	})
}
