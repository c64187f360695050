package kafka

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/baton-go/baton/broker/driver"
	"github.com/baton-go/baton/broker/internal/gate"
)

type collector struct {
	driver.Sink
	held []driver.Delivery
}

func (c *collector) Deliver(batch []driver.Delivery) { c.held = append(c.held, batch...) }

// F31: whatever finishes, in whatever order, and however often the partition changes hands, no
// commit passes an unfinished record and no finished one comes again. The log has gaps.
func TestEachRecordIsFinishedOnceAcrossOwners(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		var log []*kgo.Record
		unfinished := map[int64]bool{}
		for offset := int64(0); len(log) < 100; offset += 1 + random.Int64N(3) {
			log, unfinished[offset] = append(log, &kgo.Record{Offset: offset}), true
		}
		committed, metadata := int64(-1), ""
		for owners := 0; len(unfinished) > 0; owners++ {
			sink := &collector{}
			spec := driver.ConsumerSpec{Topic: driver.Topic{Shards: 1}, Prefetch: 1 + random.IntN(30)}
			p := newPartition(gate.New(spec, sink)[0], decodeCheckpoint(committed, metadata))
			from := slices.IndexFunc(log, func(r *kgo.Record) bool { return r.Offset >= committed })
			if owners > 1000 || from < 0 {
				t.Fatalf("seed %d: %v never came", seed, unfinished)
			}
			p.admit(log[from:min(len(log), from+1+random.IntN(60))])
			for n := random.IntN(20); n > 0 && len(sink.held) > 0; n-- {
				i := random.IntN(len(sink.held))
				r := sink.held[i].Settlement.(*record)
				if !unfinished[r.offset] {
					t.Fatalf("seed %d: %d came again", seed, r.offset)
				}
				sink.held = slices.Delete(sink.held, i, i+1)
				delete(unfinished, r.offset)
				r.Acknowledge()
			}
			if progress, changes := p.checkpoint(); changes > 0 {
				committed, metadata = progress.encode()
			}
			for offset := range unfinished {
				if offset < committed {
					t.Fatalf("seed %d: the commit of %d passed %d", seed, committed, offset)
				}
			}
		}
	}
}

func TestALongCheckpointIsCutWithoutLoss(t *testing.T) {
	long := checkpoint{horizon: 1 << 40}
	for i := range int64(10_000) {
		long.unfinished = append(long.unfinished, 1000+i*500)
	}
	offset, metadata := long.encode()
	cut := decodeCheckpoint(offset, metadata)
	n := len(cut.unfinished)
	if len(metadata) > 4096 || n < 1000 || !slices.Equal(cut.unfinished, long.unfinished[:n]) || cut.horizon != long.unfinished[n] {
		t.Errorf("%d bytes list %d records, up to %d", len(metadata), n, cut.horizon)
	}
}

func FuzzDecodeCheckpoint(f *testing.F) {
	offset, metadata := checkpoint{unfinished: []int64{3, 5}, horizon: 9}.encode()
	f.Add(offset, metadata)
	f.Add(int64(4), "another program's")
	f.Fuzz(func(t *testing.T, offset int64, metadata string) {
		c := decodeCheckpoint(offset, metadata)
		if c.start() != offset || !slices.IsSorted(append(c.unfinished, c.horizon)) || !c.take(offset) {
			t.Errorf("got %+v", c)
		}
	})
}
