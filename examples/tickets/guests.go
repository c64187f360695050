package main

import "github.com/baton-go/baton"

// A GuestList has the seats of each guest of one show.
type GuestList map[string]int

var guestLists = baton.NewView[GuestList](shows, "guests", baton.Expose(baton.Anyone[GuestList]))

func init() {
	baton.On(guestLists, func(d *baton.Doc[GuestList], e Booked) error {
		if d.Value == nil {
			d.Value = GuestList{}
		}
		d.Value[e.Guest] += e.Seats
		return nil
	})
}
