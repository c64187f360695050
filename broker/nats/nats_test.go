package nats

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/baton-go/baton/broker"
	"github.com/baton-go/baton/broker/drivertest"
	"github.com/baton-go/baton/broker/internal/testserver"
)

func TestDriver(t *testing.T) { drivertest.Run(t, harness) }

func harness(t *testing.T) drivertest.Harness {
	server, h := testserver.Start(t, "nats")
	if server == nil {
		return h
	}
	h.URL, h.AckWait = h.URL+"?ack_wait=3s", 3*time.Second
	h.Proxy = testserver.Proxy(h.URL)

	var mu sync.Mutex
	users := map[string]string{"baton": "secret"}
	change := func(t *testing.T, edit func()) {
		mu.Lock()
		defer mu.Unlock()
		edit()
		text := "users: [\n"
		for user, password := range users {
			text += fmt.Sprintf("{user: %q, password: %q}\n", user, password)
		}
		path := filepath.Join(server.Dir, "users.conf")
		testserver.Must(t, os.WriteFile(path+".new", []byte(text+"]\n"), 0o600))
		testserver.Must(t, os.Rename(path+".new", path))

		// A reload drops any client that has connected and not yet given its password.
		const reloaded = "Reloaded server configuration"
		before := strings.Count(server.File("log"), reloaded)
		server.Signal(syscall.SIGHUP)
		_, err := server.Await("log", func(log string) bool { return strings.Count(log, reloaded) > before })
		testserver.Must(t, err)
	}
	h.Issue = func(t *testing.T) broker.Credentials {
		c := broker.Credentials{Username: rand.Text(), Secret: rand.Text()}
		change(t, func() { users[c.Username] = c.Secret })
		return c
	}
	h.Revoke = func(t *testing.T, c broker.Credentials) { change(t, func() { delete(users, c.Username) }) }

	admin := func(t *testing.T) jetstream.JetStream {
		nc, err := nats.Connect(server.URL)
		testserver.Must(t, err)
		t.Cleanup(nc.Close)
		js, err := jetstream.New(nc)
		testserver.Must(t, err)
		return js
	}
	h.Unroute = func(t *testing.T, topic, _ string) {
		testserver.Must(t, admin(t).DeleteStream(t.Context(), streamName(topic, 0)))
	}
	h.Cancel = func(t *testing.T, topic, group string) {
		testserver.Must(t, admin(t).DeleteConsumer(t.Context(), streamName(topic, 0), group))
	}
	return h
}
