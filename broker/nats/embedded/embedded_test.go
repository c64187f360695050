package embedded_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gofrs/flock"

	"github.com/baton-go/baton/broker"
	"github.com/baton-go/baton/broker/drivertest"
	"github.com/baton-go/baton/broker/internal/testserver"
	"github.com/baton-go/baton/broker/nats/embedded"
)

func TestDriver(t *testing.T) {
	drivertest.Run(t, func(t *testing.T) drivertest.Harness {
		return drivertest.Harness{URL: embedded.URL(t.TempDir()), InProcess: true}
	})
}

func TestMessagesOutliveTheServer(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "50% of a?b#c @home")
	start := func() (*broker.Broker, *broker.Topic[string]) {
		b, err := broker.Open(t.Context(), embedded.URL(folder), broker.Config{})
		testserver.Must(t, err)
		topic, err := broker.Declare[string](t.Context(), b, broker.Profile{Name: "notes"})
		testserver.Must(t, err)
		return b, topic
	}
	for _, note := range []string{"first", "second"} {
		b, topic := start()
		testserver.Must(t, topic.Publish(t.Context(), broker.Message[string]{Key: "k", Value: note}))
		testserver.Must(t, b.Shutdown(t.Context()))

		b, topic = start()
		arrivals := make(chan string, 2)
		_, err := topic.Subscribe(t.Context(), broker.Group{Name: "readers"}, func(_ context.Context, d broker.Delivery[string]) error {
			arrivals <- d.Value
			return nil
		})
		testserver.Must(t, err)
		if got := <-arrivals; got != note {
			t.Errorf("got %q, want %q", got, note)
		}
		testserver.Must(t, b.Shutdown(t.Context()))
	}
	if _, err := os.Stat(filepath.Join(folder, "jetstream")); err != nil {
		t.Error(err)
	}
}

func TestAFolderInUseIsRefused(t *testing.T) {
	folder := t.TempDir()
	other := flock.New(filepath.Join(folder, "LOCK"))
	testserver.Must(t, other.Lock())
	defer other.Close()
	if _, err := broker.Open(t.Context(), embedded.URL(folder), broker.Config{}); err == nil || !strings.Contains(err.Error(), "another process") {
		t.Errorf("got %v", err)
	}
}
