package broker

import (
	"bytes"
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/baton-go/baton/broker/driver"
)

// buryForeign publishes a body as another program would, unchecked, and fails its handler.
func buryForeign(t *testing.T, b *Broker, body []byte) <-chan Delivery[[]byte] {
	t.Helper()
	ctx := t.Context()
	topic, err := declare(ctx, b, numbers(t, b, "t").destination.Profile, rawCodec)
	must(t, err)
	dead, err := topic.DeadLetters(ctx)
	must(t, err)
	letters := make(chan Delivery[[]byte], 1)
	_, err = dead.Subscribe(ctx, Group{Name: DeadLetterGroup}, func(_ context.Context, d Delivery[[]byte]) error {
		letters <- d
		return nil
	})
	must(t, err)
	_, err = topic.Subscribe(ctx, Group{Name: "g"}, func(context.Context, Delivery[[]byte]) error {
		return DeadLetter(errors.New(strings.Repeat("x", maxReasonSize)))
	})
	must(t, err)
	must(t, b.publisher.send(ctx, topic.destination, driver.Message{ID: "big", Key: "k", Body: body}).Wait(ctx))
	return letters
}

func TestADeadLetterThatIsRefusedForItsSizeIsCut(t *testing.T) {
	b := newFake("embedded", t.TempDir()).open(t, Config{})
	body := bytes.Repeat([]byte("a"), b.generations.state().current.conn.Capabilities().MaxSize-maxReasonSize/2)
	select {
	case d := <-buryForeign(t, b, body):
		if d.ID != "big" || d.Headers[CutHeader] != strconv.Itoa(len(body)) || len(d.Value) < DefaultMaxSize/2 || !bytes.HasPrefix(body, d.Value) {
			t.Errorf("got %s, with %d bytes and %v", d.ID, len(d.Value), d.Headers)
		}
	case <-time.After(time.Minute):
		t.Error("no dead letter came")
	}
}

func TestADeadLetterThatIsRefusedOtherwiseStaysWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake("mem", "")
		f.refusedTopic.Store(new("t.dead"))
		body := make([]byte, 2*DefaultMaxSize)
		letters := buryForeign(t, f.open(t, Config{}), body)
		time.Sleep(time.Second)
		f.refusedTopic.Store(nil)
		if d := <-letters; len(d.Value) != len(body) || d.Headers[CutHeader] != "" {
			t.Errorf("got %d bytes, and %v", len(d.Value), d.Headers)
		}
	})
}
