package cluster

import (
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/examples/bank"
)

// A service is the bank, and a post office for what a bank does not show.
type service struct {
	*bank.Bank
	parcels *baton.Aggregate[parcel]
	trails  *baton.View[trail]

	ship   *baton.CommandType[shipment]
	scan   *baton.CommandType[scanning]
	insure *baton.CommandType[insurance] // only in the second build

	// held names a subscription that gets stuck at the parcels whose ids begin with "slow".
	held atomic.Value
}

type (
	parcel struct {
		Events int `json:"events"`
	}
	// A trail lists what has happened to a parcel.
	trail struct {
		Steps []string `json:"steps"`
	}
	shipment struct {
		To string `json:"to"`
	}
	scanning struct {
		By string `json:"by"`
	}
	insurance struct{}
)

// shipChain follows a shipment through both of its sagas.
const shipChain = "committed > handled(billing, delivery) > committed > handled(trail)"

// newService defines the first build or the second. That has a new command and event, a new
// version of the state and of the view, a new saga, and other commands from an old one.
func newService(build int) *service {
	s := &service{Bank: bank.New()}
	public := baton.Expose(baton.Anyone[parcel])
	s.parcels = baton.NewAggregate[parcel](s.App, "parcel", public, baton.Version(build))
	s.trails = baton.NewView[trail](s.parcels, "trail", baton.Expose(baton.Anyone[trail]), baton.Version(build))

	baton.DefineEvent(s.parcels, "shipped", func(p *parcel, _ shipment) { p.Events++ })
	baton.DefineEvent(s.parcels, "scanned", func(p *parcel, _ scanning) { p.Events++ })
	s.ship = baton.DefineCommand(s.parcels, "ship", emit[shipment], public, baton.MayCreate())
	s.scan = baton.DefineCommand(s.parcels, "scan", func(d *baton.Decision, p parcel, c scanning) error {
		if d.Ref.ID == "nowhere" {
			return errNowhere
		}
		return emit(d, p, c)
	}, public, baton.MayCreate())

	baton.On(s.trails, func(d *baton.Doc[trail], _ shipment) error {
		d.Value.Steps = append(d.Value.Steps, "shipped")
		return nil
	})
	baton.On(s.trails, func(d *baton.Doc[trail], e scanning) error {
		s.obeyHold("trail", d.Ref)
		d.Value.Steps = append(d.Value.Steps, e.By)
		return nil
	})
	baton.On(baton.NewSaga(s.App, "billing", baton.IgnoreRejections()), func(step *baton.Step, _ shipment) error {
		step.Send(s.scan.To(step.Ref.ID, scanning{By: strings.Repeat("re", build-1) + "billing"}))
		return nil
	})
	baton.On(baton.NewSaga(s.App, "delivery", baton.IgnoreRejections()), func(step *baton.Step, e shipment) error {
		s.obeyHold("delivery", step.Ref)
		step.Send(s.scan.To(e.To, scanning{By: "delivery"}))
		return nil
	})
	baton.On(baton.NewReactor(s.App, "mail"), func(step *baton.Step, _ shipment) error {
		slog.Info("mailed " + step.Ref.ID + ".")
		return nil
	})

	if build == 2 {
		baton.DefineEvent(s.parcels, "insured", func(p *parcel, _ insurance) { p.Events++ })
		s.insure = baton.DefineCommand(s.parcels, "insure", emit[insurance], public, baton.MayCreate())
		baton.On(baton.NewSaga(s.App, "customs", baton.IgnoreRejections()), func(step *baton.Step, e shipment) error {
			step.Send(s.scan.To(e.To, scanning{By: "customs"}))
			return nil
		})
	}
	return s
}

var errNowhere = baton.Reject("parcel.nowhere", "there is no such place")

func emit[E any](d *baton.Decision, _ parcel, event E) error {
	d.Emit(event)
	return nil
}

func (s *service) obeyHold(subscription string, ref baton.Ref) {
	if s.held.Load() == subscription && strings.HasPrefix(ref.ID, "slow") {
		slog.Info("stuck in " + subscription)
		for s.held.Load() == subscription {
			time.Sleep(10 * time.Millisecond)
		}
	}
}

// app is how the tests name commands and reads.
var app = newService(2)
