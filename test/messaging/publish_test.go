package messaging

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/broker"
	"github.com/baton-go/baton/broker/driver"
	"github.com/baton-go/baton/scripts/servers"
)

func TestEventsGoOutAsCloudEvents(t *testing.T) {
	url := memBroker()
	a, topic := newService("a", "b", publishing).open(t, baton.Config{Broker: url}), newTap(t, url, "baton.a.events")
	const trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	a.send(a.forward.To("x", Forward{"y", 1}), "handled(published)", nil)
	r := a.send(a.add.To("x", Add{7}), "committed", nil, baton.TraceParent(trace))

	messages := topic.through("a.list/x", `"number":7`)
	if len(messages) != 1 {
		t.Fatalf("%d events were published, want only the chosen one", len(messages))
	}
	m := messages[0]
	want := fmt.Sprintf(`{"specversion":"1.0","id":%q,"source":"/a/list","type":"a.list.grew","subject":"x","time":%q,`+
		`"datacontenttype":"application/json","data":{"number":7,"version":2},"partitionkey":"a.list/x",`+
		`"sequence":"00000000000000000002.0000000","correlationid":%q,"traceparent":%q}`,
		m.ID, r.Time.Format(time.RFC3339Nano), r.CommandID, trace)
	if string(m.Value) != want || m.Headers["content-type"] != "application/cloudevents+json" {
		t.Fatalf("got  %s %v\nwant %s", m.Value, m.Headers, want)
	}
}

func TestASagaActsOnceOnEachEventOfAnotherService(t *testing.T) {
	config := baton.Config{Broker: memBroker()}
	a, topic := newService("a", "b", publishing).open(t, config), newTap(t, config.Broker, "baton.a.events")
	b := newService("b", "a", mirroring("a")).open(t, config)
	for _, n := range upTo(20) {
		a.send(a.add.To("x", Add{n}), "committed", nil)
	}
	b.gets("mirror-x", upTo(20)...)

	b.stop()
	events := topic.through("a.list/x", `"number":20`)
	for _, m := range events {
		must(t, topic.Publish(t.Context(), m))
	}
	first := string(events[0].Value)
	topic.write("a.list/x", strings.Replace(first, "a.list.grew", "a.list.shrank", 1))
	topic.write("a.list/x", "not an event")
	a.send(a.add.To("x", Add{21}), "committed", nil)
	b = newService("b", "a", mirroring("a")).open(t, b.config)
	b.gets("mirror-x", upTo(21)...)
	if p := b.parks(1)[0]; !strings.Contains(p.Error, "baton.a.events") {
		t.Fatalf("parked: %+v", p)
	}
}

// F15: a rebuild, a restart and a new publisher send nothing again, and new events get theirs.
func TestReplayPublishesAndRelaysNothing(t *testing.T) {
	counting := func(s *service) {
		baton.On(baton.NewView[int](s.lists, "count"), func(d *baton.Doc[int], _ Added) error {
			d.Value++
			return nil
		})
	}
	second := func(s *service) {
		baton.Publish(baton.NewPublisher(s.app, "second"), "added", func(_ *baton.Meta, e Added) Added { return e })
	}
	config := baton.Config{Broker: memBroker()}
	events, commands := newTap(t, config.Broker, "baton.a.events"), newTap(t, config.Broker, "baton.b.commands")
	a, b := newService("a", "b", publishing, counting, relaying("b", "add")).open(t, config), newService("b", "a").open(t, config)
	act := func(n int) {
		a.send(a.forward.To("x", Forward{"y", n}), "settled", nil)
		a.send(a.later.To("x", Forward{"y", n + 1}), "settled", nil)
		must(t, a.CatchUp(t.Context()))
	}
	act(1)
	a.stop()
	a = newService("a", "b", publishing, counting, relaying("b", "add"), second).open(t, a.config)
	must(t, a.Rebuild(t.Context(), "count"))
	must(t, a.CatchUp(t.Context()))
	act(3)

	b.has("y", 1, 2, 3, 4)
	if got := commands.through("b.list/y", `"number":4`); len(got) != 4 {
		t.Errorf("%d commands were relayed, want 4", len(got))
	}
	events.through("a.list/x", `"data":{"number":4}`)
	if got := events.through("a.list/x", `"number":4,`); len(got) != 3 {
		t.Errorf("%d events were published, want 2 by the first publisher and 1 by the second", len(got))
	}
}

// A forgetful connection has a real broker store each event, and loses its first confirm.
type forgetful struct {
	driver.Conn
	seen sync.Map
}

type lostConfirm struct{ driver.Reporter }

func (l lostConfirm) Report(error) { l.Reporter.Report(errors.New("the confirm was lost")) }

func (f *forgetful) Publish(batch []*driver.Publication) {
	for _, p := range batch {
		if _, again := f.seen.LoadOrStore(p.ID, true); !again {
			p.Reporter = lostConfirm{p.Reporter}
		}
	}
	f.Conn.Publish(batch)
}

// F28: what the broker stored without saying so is sent again under its id, and applied once.
func TestALostConfirmRepeatsTheMessageAndNotItsEffect(t *testing.T) {
	nats, _ := driver.Lookup("nats")
	lossy := nats
	lossy.Dial = func(ctx context.Context, config driver.Config) (driver.Conn, error) {
		conn, err := nats.Dial(ctx, config)
		return &forgetful{Conn: conn}, err
	}
	driver.Register("forgetful", lossy)

	url := servers.Own(t, "nats").URL
	topic := newTap(t, url, "baton.a.events")
	a := newService("a", "b", publishing).open(t, routed(strings.Replace(url, "nats", "forgetful", 1)))
	b := newService("b", "a", mirroring("a")).open(t, baton.Config{Broker: url})
	for _, n := range upTo(4) {
		a.send(a.add.To("x", Add{n}), "handled(published)", nil)
	}
	b.gets("mirror-x", upTo(4)...)
	a.has("x", upTo(4)...)

	messages := topic.through("a.list/x", `"number":4`)
	for i, m := range messages[:6] {
		var e struct{ Data Added }
		if must(t, json.Unmarshal(m.Value, &e)); e.Data.Number != i/2+1 || m.ID != messages[i&^1].ID {
			t.Fatalf("message %d is %s, want the number %d, twice under one id", i, m.Value, i/2+1)
		}
	}
}

// W40, W50: with no confirm by the deadline, the wait fails at accepted. The outage stops no start,
// commit or stop, and the events that it delayed follow in order.
func TestAnOutageDelaysOnlyWhatNeedsTheBroker(t *testing.T) {
	server := servers.Own(t, "nats")
	a := newService("a", "b", relaying("b", "add")).open(t, routed(server.URL))
	a.send(a.add.To("x", Add{1}), "committed", nil)
	server.Kill()
	for _, c := range []baton.Command{a.add.To("x", Add{2}), a.remoteAdd.To("x", Add{2})} {
		for _, plan := range []string{"accepted", "committed"} {
			r := a.send(c, plan, baton.ErrTimeout, baton.Timeout(100*time.Millisecond))
			if r.Status != baton.Failed || r.Hop.Stage != baton.Accepted || r.Committed != baton.CommittedUnknown || r.Durable {
				t.Fatalf("waiting for %s in an outage: %+v", plan, r)
			}
		}
	}
	a.stop()

	c := newService("c", "b", publishing).open(t, baton.Config{Broker: server.URL})
	for _, n := range upTo(5) {
		c.send(c.add.To("x", Add{n}), "snapshot", nil)
	}
	if status, err := c.Status(t.Context()); err != nil || c.Ready() != nil || status.Broker == "" {
		t.Fatalf("in an outage, the status is %+v, %v", status, err)
	}
	must(t, server.Restart())
	newService("b", "c", mirroring("c")).open(t, baton.Config{Broker: server.URL}).gets("mirror-x", upTo(5)...)
}

// F30, G9: a stop ends though the broker is frozen, and the event that got no confirm goes out later.
func TestAFrozenBrokerCannotHoldUpAStop(t *testing.T) {
	server := servers.Own(t, "nats")
	config := baton.Config{Store: t.TempDir(), Broker: server.URL, Logger: logger(), StopTimeout: time.Second}
	a := newService("a", "b", publishing)
	node, err := baton.Open(t.Context(), a.app, config)
	must(t, err)
	_, err = node.Execute(t.Context(), a.add.To("x", Add{1}), baton.Wait("handled(published)"), baton.Timeout(patience))
	must(t, err)
	server.Signal(syscall.SIGSTOP)
	_, err = node.Execute(t.Context(), a.add.To("x", Add{2}))
	must(t, err)
	if err := node.Stop(t.Context()); err != nil && !errors.As(err, new(*broker.ShutdownError)) {
		t.Fatalf("the stop does not name the broker: %v", err)
	}
	server.Signal(syscall.SIGCONT)

	config.StopTimeout = 0
	newService("a", "b", publishing).open(t, config)
	newService("b", "a", mirroring("a")).open(t, baton.Config{Broker: server.URL}).gets("mirror-x", 1, 2)
}
