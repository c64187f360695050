//go:build !race

// The race detector makes sync.Pool drop values at random, so allocations are counted only without it.

package socket_test

import "testing"

func TestSteadyTrafficAllocatesNothing(t *testing.T) {
	onEach(t, []string{"inproc", "tcp"}, func(t *rig) {
		r, d := t.routerAndDealer()
		t.echo(r)
		allocations := testing.AllocsPerRun(2000, func() {
			if err := r.Send(t.ctx, "d", hi, hi); err != nil {
				t.Fatal(err)
			}
			data, err := d.Receive(t.ctx)
			if err != nil {
				t.Fatal(err)
			}
			reply, err := d.Call(t.ctx, data.Parts...)
			if err != nil {
				t.Fatal(err)
			}
			data.Release()
			reply.Release()
		})
		equal(t, "allocations for each round", allocations, 0)
	})
}
