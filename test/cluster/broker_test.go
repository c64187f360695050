package cluster

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/baton-go/baton/broker"
	"github.com/baton-go/baton/scripts/servers"
)

// Every password begins with this, so that one in a log can be found.
const passwordPrefix = "password-"

// A natsBroker is a private NATS server, and the file from which nodes take its credentials.
type natsBroker struct {
	*servers.Server
	t       *testing.T
	address string // has no credentials
	file    string
	current broker.Credentials
}

// useBroker gives nodes that have not started a broker, and aggregates to route by it.
func (c *cluster) useBroker(routed ...string) {
	b := &natsBroker{Server: servers.Own(c.t, "nats"), t: c.t, file: filepath.Join(c.t.TempDir(), "credentials")}
	u, err := url.Parse(b.URL)
	check(c.t, err)
	b.address = "nats://" + u.Host + "?ack_wait=2s" // a dead node's shards move about when its partitions do
	b.issue()

	c.broker = b
	for _, n := range c.nodes {
		n.Broker, n.BrokerCredentialsFile, n.TopicRoute = b.address, b.file, routed
	}
	c.t.Cleanup(func() {
		if c.logged(passwordPrefix) > 0 {
			c.t.Error("a node logged the broker's password")
		}
	})
}

// rotate gives the nodes new credentials, and revokes the old ones after a grace.
func (b *natsBroker) rotate(grace time.Duration) {
	old := b.current
	b.issue(old)
	time.Sleep(grace)
	b.admit(b.current)
	eventually(b.t, "the old credentials are refused", func() bool {
		err := b.try(old)
		return err != nil && strings.Contains(err.Error(), "Authorization Violation")
	})
}

// issue creates a user beside those that are kept, and gives it to the nodes once it works.
func (b *natsBroker) issue(kept ...broker.Credentials) {
	b.current = broker.Credentials{Username: rand.Text(), Secret: passwordPrefix + rand.Text()}
	b.admit(append(kept, b.current)...)
	eventually(b.t, "the new credentials work", func() bool { return b.try(b.current) == nil })
	b.replace(b.file, b.current.Username+":"+b.current.Secret+"\n")
}

// admit has the server know just these users. It drops the connections of any other.
func (b *natsBroker) admit(users ...broker.Credentials) {
	var list strings.Builder
	for _, u := range users {
		fmt.Fprintf(&list, "{user: %q, password: %q}\n", u.Username, u.Secret)
	}
	b.replace(filepath.Join(b.Dir, "users.conf"), "users: [\n"+list.String()+"]\n")
	b.Signal(syscall.SIGHUP)
}

func (b *natsBroker) replace(path, text string) {
	check(b.t, os.WriteFile(path+".new", []byte(text), 0o600))
	check(b.t, os.Rename(path+".new", path))
}

func (b *natsBroker) try(credentials broker.Credentials) error {
	connection, err := broker.Open(b.t.Context(), b.address, broker.Config{
		Credentials: func(context.Context) (broker.Credentials, error) { return credentials, nil },
		Logger:      slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return err
	}
	return connection.Shutdown(b.t.Context())
}
