package main

import "github.com/baton-go/baton"

// A Show is the state: the sum of its events.
type Show struct {
	Seats int `json:"seats"`
}

// Commands are requests, and may be refused.
type (
	Announce struct {
		Seats int `json:"seats" validate:"gt=0"`
	}
	Book struct {
		Guest string `json:"guest" validate:"required"`
		Seats int    `json:"seats" validate:"gt=0,lte=10"`
	}
)

// Events are facts, and are kept for good.
type (
	Announced struct {
		Seats int `json:"seats"`
	}
	Booked struct {
		Guest string `json:"guest"`
		Seats int    `json:"seats"`
	}
)

var (
	app    = baton.NewApp("tickets")
	public = baton.Expose(baton.Anyone[Show])
	shows  = baton.NewAggregate[Show](app, "show", public)
)

func init() {
	baton.DefineEvent(shows, "announced", func(s *Show, e Announced) { s.Seats = e.Seats })
	baton.DefineEvent(shows, "booked", func(s *Show, e Booked) { s.Seats -= e.Seats })
}

var announce = baton.DefineCommand(shows, "announce", func(d *baton.Decision, _ Show, c Announce) error {
	d.Emit(Announced(c))
	return nil
}, public, baton.Creates())

var errSoldOut = baton.Reject("show.sold-out", "there are not enough seats left")

var book = baton.DefineCommand(shows, "book", func(d *baton.Decision, s Show, c Book) error {
	if c.Seats > s.Seats {
		return errSoldOut
	}
	d.Emit(Booked(c))
	d.Result("left", s.Seats-c.Seats)
	return nil
}, public)
