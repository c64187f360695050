package main

import (
	"testing"

	"github.com/baton-go/baton/batontest"
)

func TestBookingTakesSeatsUntilTheyRunOut(t *testing.T) {
	s := newService()
	batontest.Aggregate(t, s.app, s.shows).
		Given(Scheduled{Seats: 3}).
		When(s.book.To("jazz", Book{Seats: 2})).
		Then(Booked{Seats: 2}).
		ThenResult("freeSeats", 1).
		When(s.book.To("jazz", Book{Seats: 2})).
		ThenRejected(errSoldOut)
}

func TestSalesAddUp(t *testing.T) {
	s := newService()
	running := batontest.Start(t, s.app)
	running.Send(s.schedule.To("jazz", Schedule{Seats: 100}))
	running.Send(s.book.To("jazz", Book{Seats: 2}))
	running.Send(s.book.To("jazz", Book{Seats: 3}))
	batontest.Equal(t, batontest.Document(running, s.sales, "jazz"), Sales{Bookings: 2, Seats: 5})
}
