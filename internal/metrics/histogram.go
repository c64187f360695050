package metrics

import (
	"math/bits"
	"sync/atomic"
	"time"

	"github.com/baton-go/baton/internal/core"
)

// The buckets' bounds double, from 62.5 µs through 1 ms to 65.536 s.
const (
	firstBound = time.Millisecond / 16
	bounds     = 21
)

// A Latency is how long the calls took whose plans end at one stage.
type Latency struct {
	Stage   core.Stage `json:"stage"`
	Count   uint64     `json:"count"`
	Seconds float64    `json:"seconds"` // of all the calls together
	Buckets []Bucket   `json:"buckets"`
}

// A Bucket counts all the calls that took no more than a time.
type Bucket struct {
	Seconds float64 `json:"seconds"`
	Count   uint64  `json:"count"`
}

type histogram struct {
	microseconds atomic.Uint64 // nanoseconds would overflow in days, with thousands waiting at once
	buckets      [bounds + 1]atomic.Uint64
}

func (h *histogram) observe(d time.Duration) {
	d = max(d, 1)
	h.buckets[min(bits.Len64(uint64((d-1)/firstBound)), bounds)].Add(1)
	h.microseconds.Add(uint64((d + time.Microsecond/2) / time.Microsecond))
}

func (h *histogram) read(stage core.Stage) Latency {
	l := Latency{Stage: stage, Seconds: float64(h.microseconds.Load()) / 1e6}
	for i := range h.buckets {
		if l.Count += h.buckets[i].Load(); i < bounds {
			l.Buckets = append(l.Buckets, Bucket{float64(firstBound<<i) / float64(time.Second), l.Count})
		}
	}
	return l
}
