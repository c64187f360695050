package metrics

import (
	"testing"
	"time"

	"github.com/baton-go/baton/internal/core"
)

func TestADurationIsCountedInEveryBucketThatItFits(t *testing.T) {
	for _, d := range []time.Duration{0, firstBound, firstBound + 1, time.Millisecond, time.Millisecond + 1, 3 * time.Second, 65536 * time.Millisecond, time.Hour} {
		var h histogram
		h.observe(d)
		l := h.read(core.Committed)
		for _, b := range l.Buckets {
			if fits := float64(d)/1e9 <= b.Seconds; fits != (b.Count == 1) {
				t.Errorf("%v: the bucket up to %g s has %d", d, b.Seconds, b.Count)
			}
		}
		if off := l.Seconds - d.Seconds(); l.Count != 1 || max(off, -off) > 1e-6 {
			t.Errorf("%v: counted %d, of %g s", d, l.Count, l.Seconds)
		}
	}
}

var deposit = Name{"account", "deposit"}

func TestRefusalsForLoadDoNotFlatterTheLatency(t *testing.T) {
	calls := NewCalls([]Name{deposit})
	for _, refusal := range []*core.Error{core.ErrBusy, core.ErrBusy, core.ErrTimeout} {
		call, result := Begin(), core.Result{}
		calls.Admit(&call, deposit, core.Accepted)
		core.Fail(&result, refusal)
		call.End(&result)
	}
	counts := map[string]uint64{}
	for _, c := range calls.Counts() {
		counts[c.Outcome] += c.Count
	}
	if timed := calls.Latencies()[0].Count; counts["busy"] != 2 || counts["timeout"] != 1 || timed != 1 {
		t.Fatalf("counted %v, and timed %d", counts, timed)
	}
}

// BenchmarkCall is all that metrics add to one command, with every processor on the same counters.
func BenchmarkCall(b *testing.B) {
	calls := NewCalls([]Name{deposit, {"account", "open"}, {"account", "withdraw"}})
	b.ReportAllocs()
	b.RunParallel(func(pb *testing.PB) {
		for result := new(core.Result); pb.Next(); {
			call := Begin()
			calls.Admit(&call, deposit, core.Committed)
			call.End(result)
		}
	})
}
