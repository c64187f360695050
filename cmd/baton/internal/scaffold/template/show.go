package main

import "github.com/baton-go/baton"

// A Show is an aggregate: the state that its commands are decided on.
type Show struct {
	FreeSeats int `json:"freeSeats"`
}

// Commands are what callers ask for. Their tags are checked before they are decided.
type (
	Schedule struct {
		Seats int `json:"seats" validate:"gt=0"`
	}
	Book struct {
		Seats int `json:"seats" validate:"gt=0,lte=10"`
	}
)

// Events are what happened. They are stored for good, under the names that newService gives them.
type (
	Scheduled struct {
		Seats int `json:"seats"`
	}
	Booked struct {
		Seats int `json:"seats"`
	}
)

// Sales is a view: a document for each show, kept up to date from its events.
type Sales struct {
	Bookings int `json:"bookings"`
	Seats    int `json:"seats"`
}

var errSoldOut = baton.Reject("show.sold-out", "there are not that many seats left")

type service struct {
	app      *baton.App
	shows    *baton.Aggregate[Show]
	schedule *baton.CommandType[Schedule]
	book     *baton.CommandType[Book]
	sales    *baton.View[Sales]
}

func newService() *service {
	// Nothing can be reached from outside unless it is exposed. To say by whom, replace Anyone
	// with a func(baton.Principal, Show) bool.
	public := baton.Expose(baton.Anyone[Show])

	s := &service{app: baton.NewApp("myservice")}
	s.shows = baton.NewAggregate[Show](s.app, "show", public)
	baton.DefineEvent(s.shows, "scheduled", func(show *Show, e Scheduled) { show.FreeSeats = e.Seats })
	baton.DefineEvent(s.shows, "booked", func(show *Show, e Booked) { show.FreeSeats -= e.Seats })
	s.schedule = baton.DefineCommand(s.shows, "schedule", schedule, public, baton.Creates())
	s.book = baton.DefineCommand(s.shows, "book", book, public)

	s.sales = baton.NewView[Sales](s.shows, "sales", baton.Expose(baton.Anyone[Sales]))
	baton.On(s.sales, func(doc *baton.Doc[Sales], e Booked) error {
		doc.Value.Bookings++
		doc.Value.Seats += e.Seats
		return nil
	})
	return s
}

func schedule(d *baton.Decision, _ Show, c Schedule) error {
	d.Emit(Scheduled(c))
	return nil
}

func book(d *baton.Decision, show Show, c Book) error {
	if c.Seats > show.FreeSeats {
		return errSoldOut
	}
	d.Emit(Booked(c))
	d.Result("freeSeats", show.FreeSeats-c.Seats)
	return nil
}
