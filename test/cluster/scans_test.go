package cluster

import (
	"context"
	"math/rand/v2"
	"slices"

	"github.com/baton-go/baton"
)

// A caller goes on to a new parcel after this many calls, so that no trail grows without end.
const callsPerParcel = 100

// scan sends a command by the topic route. Mostly it waits only until the broker has it, and then
// nobody sends it again: whatever is killed, it must take effect.
func (w *workload) scan(random *rand.Rand, id, requestID string) {
	w.quiet.RLock()
	defer w.quiet.RUnlock()
	plan := "accepted"
	if random.IntN(4) == 0 {
		plan = "handled(trail)"
	}
	var r baton.Result
	answered := w.persist(func(ctx context.Context) (err error) {
		r, err = w.service.Execute(ctx, app.scan.To(id, scanning{By: requestID}), baton.Wait(plan), baton.RequestID(requestID))
		return err
	})
	if !answered {
		return
	}
	if r.Err() != nil || plan == "accepted" && !r.Durable {
		w.t.Errorf("%s was not durably accepted: %+v", requestID, r)
	}
	w.mu.Lock()
	w.scans[id] = append(w.scans[id], requestID)
	accepted := w.scans[id]
	w.mu.Unlock()
	if r.Hop.Subscription == "trail" {
		w.checkTrail(id, accepted)
	}
}

// checkTrail is for when the last of a parcel's accepted scans has been handled.
func (w *workload) checkTrail(id string, accepted []string) {
	var got baton.Item[trail]
	answered := w.persist(func(ctx context.Context) (err error) {
		got, err = app.trails.Get(ctx, w.service, id)
		return err
	})
	if answered && !slices.Equal(got.Value.Steps, accepted) {
		w.t.Errorf("the trail of %s is %q, but these were accepted (W37, G7): %q", id, got.Value.Steps, accepted)
	}
}

// auditScans checks that each accepted scan took effect once, in the order of acceptance.
func (w *workload) auditScans() {
	total := 0
	for id, accepted := range w.scans {
		total += len(accepted)
		eventually(w.t, "the accepted scans of "+id+" have run (W37)", func() bool {
			got, err := app.trails.Get(w.t.Context(), w.service, id)
			return err == nil && len(got.Value.Steps) >= len(accepted)
		})
		w.checkTrail(id, accepted)
	}
	w.t.Logf("%d scans of %d parcels went by the topic route", total, len(w.scans))
	if total == 0 || !w.routed.Load() {
		w.t.Error("the topic route was not tried with both scans and money")
	}
}
