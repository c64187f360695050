package messaging

import (
	"fmt"
	"sync"
	"testing"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/scripts/servers"
)

// One server runs at a time. The options only shorten the wait for a killed member's shards.
func TestEachBroker(t *testing.T) {
	for _, c := range []struct {
		name, options string
		killed        bool
	}{
		{"nats", "?ack_wait=2s", true},
		{"kafka", "?session_timeout=6s", true},
		{"rabbitmq", "", false},
		{"pulsar", "", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			server := servers.Own(t, c.name)
			t.Run("W36-W39 W62-W64 the topic route, relays and events keep order", func(t *testing.T) { testEverything(t, server.URL) })
			if c.killed {
				t.Run("the shop agrees with itself after kills", func(t *testing.T) { testShopKills(t, server, server.URL+c.options) })
			}
		})
	}
}

func testEverything(t *testing.T, url string) {
	a := newService("a", "b", relaying("b", "add"), publishing).open(t, routed(url))
	b := newService("b", "a", mirroring("a")).open(t, baton.Config{Broker: url})

	const lists, length = 6, 10
	var all sync.WaitGroup
	for i := range lists {
		all.Go(func() {
			for _, n := range upTo(length) {
				for _, c := range []baton.Command{a.add.To(fmt.Sprint(i), Add{n}), a.forward.To(fmt.Sprint(i), Forward{fmt.Sprint(i), n})} {
					if r, err := a.Accept(t.Context(), c); err != nil || !r.Durable {
						t.Errorf("accept gave %+v, %v", r, err)
						return
					}
				}
			}
		})
	}
	all.Wait()
	for i := range lists {
		id := fmt.Sprint(i)
		a.gets(id, upTo(length)...)
		b.gets(id, upTo(length)...)
		b.gets("mirror-"+id, upTo(length)...)
	}
	a.send(a.remoteAdd.To("x", Add{-1}), "committed", errNegative)
	a.send(a.forward.To("x", Forward{"y", -2}), "settled", errNegative)
	a.has("x", 2)
}
