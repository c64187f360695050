package main

import "github.com/baton-go/baton"

// A Member collects a point for each seat.
type Member struct {
	Points int `json:"points"`
}

// Award gives a member points. Only the saga can send it, since it is not exposed.
type Award struct {
	Points int `json:"points"`
}

// Awarded is its event.
type Awarded Award

var members = baton.NewAggregate[Member](app, "member", baton.Expose(baton.Anyone[Member]))

var award = baton.DefineCommand(members, "award", func(d *baton.Decision, _ Member, c Award) error {
	d.Emit(Awarded(c))
	return nil
}, baton.MayCreate())

func init() {
	baton.DefineEvent(members, "awarded", func(m *Member, e Awarded) { m.Points += e.Points })

	loyalty := baton.NewSaga(app, "loyalty", baton.IgnoreRejections())
	baton.On(loyalty, func(s *baton.Step, e Booked) error {
		s.Send(award.To(e.Guest, Award{Points: e.Seats}))
		return nil
	})
}
