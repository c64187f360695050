package kafka

import (
	"context"
	"crypto/rand"
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/baton-go/baton/broker"
	"github.com/baton-go/baton/broker/drivertest"
	"github.com/baton-go/baton/broker/internal/testserver"
	"github.com/baton-go/baton/scripts/servers"
)

func TestDriver(t *testing.T) {
	var server *servers.Server
	drivertest.Run(t, func(t *testing.T) (h drivertest.Harness) {
		if server, h = testserver.Start(t, "kafka"); server != nil {
			control(server, &h)
		}
		return h
	})
	if server != nil {
		t.Run("F31 an ack after its partition was revoked commits nothing", func(t *testing.T) { testLateAck(t, server) })
	}
}

func admin(t *testing.T, server *servers.Server) *kadm.Client {
	client, err := kadm.NewOptClient(kgo.SeedBrokers("127.0.0.1:" + server.File("internal.port")))
	testserver.Must(t, err)
	return client
}

func control(server *servers.Server, h *drivertest.Harness) {
	h.URL += "?session_timeout=6s"
	h.Proxy = func(*testing.T) (string, string, func(string) string) {
		return "127.0.0.1:" + server.File("proxy.port"), "127.0.0.1:" + server.File("behind-proxy.port"),
			func(listening string) string { return "kafka://" + listening }
	}
	setNewPassword := func(t *testing.T, user string) broker.Credentials {
		client, password := admin(t, server), rand.Text()
		defer client.Close()
		results, err := client.AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{{User: user, Mechanism: kadm.ScramSha256, Iterations: 4096, Password: password}})
		testserver.Must(t, errors.Join(err, results.Error()))
		return broker.Credentials{Username: user, Secret: password}
	}
	h.Issue = func(t *testing.T) broker.Credentials { return setNewPassword(t, rand.Text()) }
	// Not a deletion: this server, restarted after deletions, refuses the remaining users too.
	h.Revoke = func(t *testing.T, c broker.Credentials) { setNewPassword(t, c.Username) }
	h.Unroute = func(t *testing.T, topic, _ string) {
		client := admin(t, server)
		defer client.Close()
		_, err := client.DeleteTopic(t.Context(), topic)
		testserver.Must(t, err)
		for exists := true; exists; {
			fresh := admin(t, server) // a client caches what it has been told
			topics, err := fresh.ListTopics(t.Context())
			fresh.Close()
			testserver.Must(t, err)
			exists = topics.Has(topic)
		}
	}
}

// The first member's handlers outlast a rebalance, which gives one of its two partitions to a
// second member. That one never finishes its record, so only the other partition may advance.
func testLateAck(t *testing.T, server *servers.Server) {
	ctx, profile := t.Context(), broker.Profile{Name: "late-ack", Shards: 2}
	join := func(handler broker.Handler[int]) (*broker.Broker, *broker.Topic[int]) {
		b, err := broker.Open(ctx, server.URL+"?rebalance_timeout=4s", broker.Config{})
		testserver.Must(t, err)
		topic, err := broker.Declare[int](ctx, b, profile)
		testserver.Must(t, err)
		_, err = topic.Subscribe(ctx, broker.Group{Name: "g"}, handler)
		testserver.Must(t, err)
		return b, topic
	}
	started, finish, moved := make(chan int, 2), make(chan struct{}), make(chan int, 2)
	first, topic := join(func(_ context.Context, d broker.Delivery[int]) error {
		started <- d.Shard
		<-finish
		return nil
	})
	for _, key := range []string{"a", "d"} {
		testserver.Must(t, topic.Publish(ctx, broker.Message[int]{Key: key}))
	}
	if one, other := <-started, <-started; one == other {
		t.Fatal("the keys share a shard")
	}
	second, _ := join(func(_ context.Context, d broker.Delivery[int]) error {
		moved <- d.Shard
		return broker.Requeue(time.Hour)
	})
	revoked := int32(<-moved)
	close(finish)
	testserver.Must(t, errors.Join(first.Shutdown(ctx), second.Shutdown(ctx)))

	client := admin(t, server)
	defer client.Close()
	offsets, err := client.FetchOffsets(ctx, "late-ack:g")
	testserver.Must(t, err)
	late, _ := offsets.Lookup(profile.Name, revoked)
	kept, _ := offsets.Lookup(profile.Name, 1-revoked)
	if late.At > 0 || kept.At != 1 {
		t.Errorf("the revoked partition is committed at %d and the other at %d, want none and 1", late.At, kept.At)
	}
}
