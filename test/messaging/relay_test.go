package messaging

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/broker"
	"github.com/baton-go/baton/internal/pgtest"
)

// pair starts a service that relays to another.
func pair(t *testing.T, command string) (a, b *running) {
	config := baton.Config{Broker: memBroker()}
	return newService("a", "b", relaying("b", command)).open(t, config), newService("b", "a").open(t, config)
}

// W62: a result for each hop. W63: accepted is durable. W64: the target's commit comes back.
// W65: the results name the command.
func TestRelayReportsEachHop(t *testing.T) {
	a, b := pair(t, "add")
	hops, results := a.hops(a.remoteAdd.To("x", Add{1}), "accepted > committed(b)")
	if hops != "b:accepted b:committed" || !results[0].Durable || results[1].Version != 1 || results[1].Results.String() != `{"length":1}` {
		t.Fatalf("got %s: %+v", hops, results)
	}
	for _, r := range results {
		if r.Command != "add" || r.Ref != b.lists.Ref("x") {
			t.Fatalf("a result names %s to %s", r.Command, r.Ref)
		}
	}
	a.send(a.remoteAdd.To("x", Add{-1}), "", errNegative)
	a.send(a.remoteAdd.To("x", Add{2}), "", nil, baton.RequestID("two"))
	if r := a.send(a.remoteAdd.To("x", Add{2}), "", nil, baton.RequestID("two")); !r.Duplicate {
		t.Fatalf("a repeat is not marked: %+v", r)
	}
	b.has("x", 1, 2)

	acme := baton.Principal{Subject: "bob", Tenant: "acme"}
	_, err := a.As(acme).Execute(t.Context(), a.remoteAdd.To("x", Add{7}))
	must(t, err)
	if list, err := b.lists.Get(t.Context(), b.As(acme), "x"); err != nil || fmt.Sprint(list.Value.Numbers) != "[7]" {
		t.Fatalf("the tenant's list is %v, %v", list, err)
	}
}

// W49, W63: an accepted command waits with the broker for a service that has never run.
func TestRelayIsAcceptedWhileTheTargetIsDown(t *testing.T) {
	config := baton.Config{Broker: memBroker()}
	a := newService("a", "b", relaying("b", "add")).open(t, config)
	for n := range 3 {
		if r, err := a.Accept(t.Context(), a.remoteAdd.To("x", Add{n + 1})); err != nil || !r.Durable || r.Hop.Stage != baton.Accepted {
			t.Fatalf("accept gave %+v, %v", r, err)
		}
	}
	a.stop()
	newService("b", "a").open(t, config).gets("x", 1, 2, 3)
}

// W66: a relayed plan has only accepted and committed, of the command's context.
func TestRelayRefusesWhatItCannotSend(t *testing.T) {
	a, b := pair(t, "add")
	for _, plan := range []string{"snapshot", "settled", "handled(forwards)", "committed > handled(a/forwards)", "committed(a)"} {
		a.send(a.remoteAdd.To("x", Add{1}), plan, baton.ErrInvalidWait)
	}
	raw := func(context, body string) baton.Command {
		return baton.Command{Context: context, Aggregate: "list", ID: "x", Name: "add", Body: []byte(body)}
	}
	a.send(raw("c", `{}`), "", baton.ErrUnhandled)
	a.send(raw("B", `{"number":`), "", baton.ErrMalformedCommand)
	a.send(raw("b", `{"number":"one"}`), "", baton.ErrMalformedCommand)
	if r := a.send(raw("b", `"`+strings.Repeat("x", 1_000_000)+`"`), "", baton.ErrTooLarge); r.Committed != baton.CommittedNo {
		t.Fatalf("a command that was never sent says committed: %s", r.Committed)
	}
	if _, err := a.Outside(baton.Principal{Subject: "alice"}).Execute(t.Context(), raw("b", `{"number":1}`)); !errors.Is(err, baton.ErrUnhandled) {
		t.Fatalf("an outside caller reached another service: %v", err)
	}
	a.send(raw("B", `{"number":5}`), "", nil)
	b.has("x", 5)
}

// G10: a command is taken only from the services that it is exposed to.
func TestOnlyExposedCommandsAreTaken(t *testing.T) {
	a, b := pair(t, "private")
	a.send(a.remoteAdd.To("x", Add{1}), "", baton.ErrUnhandled)
	c := newService("c", "b", relaying("b", "add")).open(t, baton.Config{Broker: a.config.Broker})
	c.send(c.remoteAdd.To("x", Add{1}), "", baton.ErrUnhandled)
	b.has("x")
}

// G10: a service that has learnt a command's id cannot ask for its results.
func TestAReceiptHasNoResultsOfAnUnexposedCommand(t *testing.T) {
	url := memBroker()
	a, topic := newService("a", "b").open(t, baton.Config{Broker: url}), newTap(t, url, "baton.a.commands")
	receipts := newTapOf(t, url, broker.Profile{Name: "baton.b.receipts", Shards: 4, Unordered: true})
	private := a.send(a.private.To("x", Add{1}), "committed", nil)
	topic.write("a.list/x", fmt.Sprintf(
		`{"format":1,"id":%q,"from":"b","ref":{"context":"a","aggregate":"list","id":"x"},"command":"add","wait":{"id":1}}`, private.CommandID))
	if receipt := string(receipts.through("", private.CommandID.String())[0].Value); strings.Contains(receipt, "length") {
		t.Fatalf("the receipt is %s", receipt)
	}
}

func TestASagaGetsAnotherServicesAnswer(t *testing.T) {
	a, b := pair(t, "add")
	if hops, _ := a.hops(a.forward.To("x", Forward{"y", 1}), "committed > handled(forwards) > committed(b)"); hops != "a:committed a:handled(forwards) b:committed" {
		t.Fatalf("got %s", hops)
	}
	b.has("y", 1)

	a.send(a.forward.To("x", Forward{"y", -2}), "settled", errNegative, baton.RequestID("refused"))
	a.has("x", 2)
	if _, err := a.Follow(t.Context(), a.lists.Ref("x"), "refused", baton.Wait("settled")); !errors.Is(err, errNegative) {
		t.Fatalf("following it: %v", err)
	}
	a.send(a.later.To("z", Forward{"y", 3}), "", nil)
	b.gets("y", 1, 3)
}

// G6: a step's command takes effect once, and its rejection is compensated once, though the sender
// is down when the receipts come, and sends again after its restart.
func TestASagaSurvivesRestartsOnBothSides(t *testing.T) {
	a, b := pair(t, "add")
	topic := newTap(t, a.config.Broker, "baton.b.commands")
	b.stop()
	a.send(a.forward.To("good", Forward{"y", 1}), "committed", nil)
	a.send(a.forward.To("bad", Forward{"z", -2}), "committed", nil)
	topic.through("b.list/y", `"number":1`)
	topic.through("b.list/z", `"number":-2`)
	a.stop()

	b = newService("b", "a").open(t, b.config)
	b.gets("y", 1)
	b.stop()
	a = newService("a", "b", relaying("b", "add")).open(t, a.config)
	b = newService("b", "a").open(t, b.config)
	must(t, a.CatchUp(t.Context()))
	a.has("bad", 2)
	a.has("good")
	b.has("y", 1)
}

func TestSkippingARelayedCommandHasItCompensated(t *testing.T) {
	a, b := pair(t, "fragile")
	b.broken.Store(true)
	a.send(a.forward.To("x", Forward{"y", 1}), "committed", nil)
	p := b.parks(1)[0]
	must(t, b.Skip(t.Context(), baton.Intake, p.Ref, p.RequestID))
	a.gets("x", 1)
	b.has("y")
}

// W38, W39, W64: in a cluster, a shard's consumer, the aggregate's owner and the waiting node may
// all differ, and a receipt may reach any node.
func TestAClusterSharesItsTopics(t *testing.T) {
	config := routed(memBroker())
	b := newService("b", "a").open(t, config)
	config.Store = pgtest.URL(t)
	nodes := []*running{newService("a", "b", relaying("b", "add")).open(t, config), newService("a", "b", relaying("b", "add")).open(t, config)}
	eventually(t, "both nodes hold partitions", func() bool {
		status, err := nodes[0].Status(t.Context())
		return err == nil && len(status.Members) == 2 && len(status.Members[0].Partitions) == 2 && len(status.Members[1].Partitions) == 2
	})
	var all sync.WaitGroup
	for i := range 16 {
		all.Go(func() {
			a, id := nodes[i%2], fmt.Sprint(i)
			_, saga := a.Execute(t.Context(), a.forward.To(id, Forward{id, 1}), baton.Wait("settled"))
			_, caller := a.Execute(t.Context(), a.remoteAdd.To(id, Add{2}))
			if err := errors.Join(saga, caller); err != nil {
				t.Error(err)
			}
			if _, err := a.Outside(baton.Principal{Subject: "mallory"}).Execute(t.Context(), a.add.To(id, Add{3})); !errors.Is(err, baton.ErrForbidden) {
				t.Errorf("a policy was lost on the way to the owner: %v", err)
			}
			hidden := baton.Command{Context: "a", Aggregate: "list", ID: id, Name: "private"}
			if r, err := a.Execute(t.Context(), hidden); err != nil || r.Version != 2 {
				t.Errorf("trusted code got %+v, %v", r, err)
			}
		})
	}
	all.Wait()
	for i := range 16 {
		b.has(fmt.Sprint(i), 1, 2)
	}
	nodes[0].stop()
	nodes[1].send(nodes[1].forward.To("0", Forward{"0", 3}), "settled", nil)
	b.has("0", 1, 2, 3)
}
