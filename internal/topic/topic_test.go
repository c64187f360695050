package topic

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/baton-go/baton/broker"
	_ "github.com/baton-go/baton/broker/mem"
	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/store"
	_ "github.com/baton-go/baton/store/pebble"
)

// Whatever is written to a topic, it never passes for one of the service's own commands.
func FuzzRead(f *testing.F) {
	const ref = `"id":"000000000000000000000000000000aa","ref":{"context":"a","aggregate":"list","id":"x"},"command":"add"`
	f.Add([]byte(`{"format":1,"from":"b",` + ref + `,"outside":true,"wait":{"node":"n","id":1,"route":"*"}}`))
	f.Add([]byte(`{"format":2,"from":"A",` + ref + `}`))
	f.Add([]byte(`{"id":"1","source":"/b/list","type":"b.list.grew","subject":"x","data":{}}`))
	s, err := store.Open(f.Context(), "memory://", store.Options{Partitions: 1})
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { _ = s.Close() })
	b := &Bus{seal: newSeal([]byte("secret")), Config: Config{
		Context: "a", Store: s, Check: func(*core.Command) *core.Error { return nil }, Followed: []Followed{{"b", "b.list", "grew"}},
	}}
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, topic := range []string{"baton.a.commands", "baton.b.events"} {
			j, _ := b.read(t.Context(), &message{Topic: topic, Body: body})
			if j == nil {
				continue
			}
			if c := &j.command; c.Cause == "" || IsSkipped(c) || c.Wait != (store.Wait{}) || c.Ref.Context != "a" || c.ID == (core.ID{}) {
				t.Fatalf("on %s, it became %+v", topic, c)
			}
		}
	})
}

func TestARelayDoesNotFloodAServiceThatIsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		b, err := Open(ctx, Config{URL: "mem://" + rand.Text(), Context: "a", Remotes: []string{"b"}, Logger: slog.New(slog.DiscardHandler)})
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = b.Shutdown(ctx) }()
		var copies atomic.Int32
		_, err = b.commands["b"].Subscribe(ctx, broker.Group{Name: "tap"}, func(context.Context, broker.Delivery[[]byte]) error {
			copies.Add(1)
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}

		id := core.NewID()
		ask := func() core.Result {
			replied := make(reply, 1)
			c := &core.Command{ID: id, Ref: core.Ref{Context: "b", Aggregate: "list", ID: "x"}, Reply: replied, Deadline: time.Now().Add(10 * time.Second)}
			if err := b.Relay(c); err != nil {
				t.Fatal(err)
			}
			return <-replied
		}
		for range time.Hour / (10 * time.Second) {
			if r := ask(); !errors.Is(r.Err(), core.ErrTimeout) {
				t.Fatalf("with no receipt, the answer is %+v", r)
			}
		}
		if n := copies.Load(); n < 2 || n > 12 {
			t.Fatalf("an hour of asking published %d copies, want a few", n)
		}

		b.Receive(&core.Result{CommandID: id, Status: core.Succeeded, Version: 7})
		if r := ask(); r.Version != 7 {
			t.Fatalf("a receipt that came between two attempts was lost: %+v", r)
		}
	})
}
