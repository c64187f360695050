package messaging

import (
	"fmt"
	"strings"
	"testing"

	"github.com/baton-go/baton"
)

func cloudEvent(n int, aggregate, name, id string) string {
	return fmt.Sprintf(`{"id":"%d","source":"/a/%s","type":"a.%[2]s.%s","subject":%q,"data":{"number":%[1]d}}`, n, aggregate, name, id)
}

// hearing has the list "heard" take the numbers of a's event "grew" and, in a newer build, "doubled".
func hearing(newer bool) func(*service) {
	type doubled Add
	return func(s *service) {
		a, saga := baton.NewRemote(s.app, "a"), baton.NewSaga(s.app, "hears", baton.ParkOnRejection())
		hear := func(step *baton.Step, c Add) error {
			step.Send(s.private.To("heard", c))
			return nil
		}
		baton.RemoteEvent[Heard](a, "list", "grew")
		baton.On(saga, func(step *baton.Step, e Heard) error { return hear(step, Add(e)) })
		if newer {
			baton.RemoteEvent[doubled](a, "list", "doubled")
			baton.On(saga, func(step *baton.Step, e doubled) error { return hear(step, Add(e)) })
		}
	}
}

// G11: an old build holds another service's event that a newer one takes, with its successors.
// One that no build takes is passed over.
func TestAnOldBuildHoldsAnEventThatANewOneTakes(t *testing.T) {
	url := memBroker()
	topic := newTap(t, url, "baton.a.events")
	b := newService("b", "a", hearing(true)).open(t, baton.Config{Broker: url})
	b.stop()

	b = newService("b", "a", hearing(false)).open(t, b.config)
	topic.write("a.list/x", cloudEvent(1, "list", "shrank", "x"))
	topic.write("a.list/x", cloudEvent(2, "list", "doubled", "x"))
	topic.write("a.list/x", cloudEvent(3, "list", "grew", "x"))
	topic.write("a.list/x", cloudEvent(4, "list", "grew", "y")) // the key puts it after those
	b.gets("heard", 4)
	p := b.parks(1)[0]
	if !strings.Contains(p.Error, `"doubled"`) {
		t.Fatalf("parked: %+v", p)
	}
	must(t, b.Retry(t.Context(), baton.Intake, p.Ref))
	eventually(t, "the old build has tried it again", func() bool { return b.parks(1)[0].Retries > 0 })
	b.stop()

	b = newService("b", "a", hearing(true)).open(t, b.config)
	b.gets("heard", 4, 2, 3)
	b.parks(0)
}

// G10: an event is no way to the commands of an aggregate that is only named like an inbox.
func TestAnEventRunsNoCommandOfTheService(t *testing.T) {
	url := memBroker()
	topic := newTap(t, url, "baton.a.events")
	var audits *baton.Aggregate[List]
	b := newService("b", "a", hearing(false), func(s *service) {
		type audited Add
		audits = baton.NewAggregate[List](s.app, "a.audit")
		baton.DefineEvent[List, audited](audits, "audited", nil)
		baton.DefineCommand(audits, "hidden", func(d *baton.Decision, _ List, c Add) error {
			d.Emit(audited(c))
			return nil
		}, baton.MayCreate())
	}).open(t, baton.Config{Broker: url})
	topic.write("a.list/x", cloudEvent(1, "audit", "hidden", "x"))
	topic.write("a.list/x", cloudEvent(2, "list", "grew", "x"))
	b.gets("heard", 2)
	if audit, err := audits.Get(t.Context(), b.Node, "x"); err == nil {
		t.Fatalf("the event made %+v", audit)
	}
}
