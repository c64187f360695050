package backup

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/baton-go/baton/internal/codec"
	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/digest"
	"github.com/baton-go/baton/store"
)

const (
	// MaxProblems is where a verification stops listing them.
	MaxProblems = 100
	// Every request is looked for among the index's hashes, and one in this many is also looked up.
	lookUpEvery = 100
)

// A Report is what a verification found.
type Report struct {
	Summary
	Problems []string `json:"problems"`
}

// Verify checks a store's log, its indexes, and the records that point into it, as they are at one
// instant. Its error is only for a check that could not be made. Progress counts entries.
func Verify(ctx context.Context, s store.Store, progress Progress) (report Report, err error) {
	err = s.Snapshot(ctx, func(r store.Reader) error {
		h, err := headerOf(ctx, r)
		if err != nil {
			return err
		}
		v := &verifier{Summary: h.summary(), ctx: ctx, store: r, heads: h.Heads, versions: map[uint64]uint64{}, progress: progress}
		for partition := range h.Heads {
			if err := v.partition(partition); errors.Is(err, core.ErrGap) {
				v.problem("%v", err)
			} else if err != nil {
				return fmt.Errorf("reading partition %d: %w", partition, err)
			}
		}
		err = v.records()
		report = v.Report
		return err
	})
	return report, err
}

type verifier struct {
	Report
	ctx      context.Context
	store    store.Reader
	heads    []uint64
	versions map[uint64]uint64 // each stream's last, by its hash
	done     uint64
	progress Progress
}

func (v *verifier) problem(format string, args ...any) {
	if len(v.Problems) < MaxProblems {
		v.Problems = append(v.Problems, fmt.Sprintf(format, args...))
	}
}

func (v *verifier) name(stream store.Stream) string {
	return fmt.Sprintf("%q", core.RefOf(v.Context, stream))
}

// A trail sums up the entries of a stream that have events.
type trail struct{ version, count, positions uint64 }

func (t *trail) add(e *store.Entry) {
	const mixer = 0x9e3779b97f4a7c15
	t.version, t.count, t.positions = e.Version, t.count+1, t.positions*mixer+e.Position
}

func (v *verifier) partition(partition int) error {
	indexed, err := v.store.RequestHashes(v.ctx, partition)
	if err != nil {
		return err
	}
	slices.Sort(indexed)
	seenAt, trails := make([]uint64, len(indexed)), map[store.Stream]trail{}
	digests := digest.Maker{Partition: partition}

	for entries, err := range readLog(v.ctx, v.store, partition, v.heads[partition]) {
		if err != nil {
			return err
		}
		for _, e := range entries {
			v.entry(partition, e, trails)
			if err := v.digest(&digests, e); err != nil {
				return err
			}
			i, found := slices.BinarySearch(indexed, e.Stream.RequestHash(e.RequestID))
			if !found {
				v.problem("the index of requests lacks %q of %s", e.RequestID, v.name(e.Stream))
				continue
			}
			if seenAt[i] != 0 || e.Position%lookUpEvery == 1 {
				if err := v.request(partition, e, seenAt[i]); err != nil {
					return err
				}
			}
			seenAt[i] = e.Position
		}
		v.done += uint64(len(entries))
		v.progress(v.done, v.Entries)
	}
	if beyond, err := v.store.ReadPartition(v.ctx, partition, v.heads[partition], 1); err != nil {
		return err
	} else if len(beyond) > 0 {
		v.problem("partition %d has entries past its last position, %d", partition, v.heads[partition])
	}
	for stream, want := range trails {
		if err := v.stream(stream, want); err != nil {
			return err
		}
	}
	return nil
}

func (v *verifier) entry(partition int, e *store.Entry, trails map[store.Stream]trail) {
	if e.Stream.Partition(len(v.heads)) != partition {
		v.problem("%s has an entry in partition %d, which is not its own", v.name(e.Stream), partition)
	}
	t := trails[e.Stream]
	if want := t.version + uint64(min(len(e.Events), 1)); e.Version != want {
		v.problem("%s has version %d where %d comes next, at position %d of partition %d", v.name(e.Stream), e.Version, want, e.Position, partition)
	}
	if len(e.Events) > 0 {
		t.add(e)
		trails[store.Stream(strings.Clone(string(e.Stream)))] = t // or the map would keep whole entries alive
	}
	invalid := func(event store.Event) bool { return !codec.Raw(event.Data).IsValid() }
	if slices.ContainsFunc(e.Events, invalid) || e.Results != nil && !codec.Raw(e.Results).IsValid() {
		v.problem("%s has an event or results that are not JSON, at version %d", v.name(e.Stream), e.Version)
	}
}

// digest checks the one that an entry completes. If that is absent or damaged, a start makes it again.
func (v *verifier) digest(digests *digest.Maker, e *store.Entry) error {
	made, ok := digests.Add(e)
	if !ok {
		return nil
	}
	stored, err := v.store.Get(v.ctx, made.Key)
	if err == nil && digest.Contradicts(stored[0], made) {
		v.problem("the digest of partition %d up to position %d does not match the log", digests.Partition, e.Position)
	}
	return err
}

// request looks an entry up. Twin is the position of an earlier one with the same hash, or zero.
func (v *verifier) request(partition int, e *store.Entry, twin uint64) error {
	if twin != 0 {
		earlier, err := v.store.ReadPartition(v.ctx, partition, twin-1, 1)
		if len(earlier) == 1 && earlier[0].Stream == e.Stream && earlier[0].RequestID == e.RequestID {
			v.problem("the request %q of %s has two outcomes", e.RequestID, v.name(e.Stream))
		}
		return err
	}
	found, err := v.store.FindRequest(v.ctx, e.Stream, e.RequestID)
	if err == nil && found == nil {
		v.problem("the index of requests does not lead to %q of %s", e.RequestID, v.name(e.Stream))
	}
	return err
}

func (v *verifier) stream(stream store.Stream, want trail) error {
	v.versions[stream.Hash()] = max(v.versions[stream.Hash()], want.version)
	var got trail
	for got.version < want.version {
		entries, err := v.store.ReadStream(v.ctx, stream, got.version, math.MaxInt32)
		if err != nil {
			return err
		}
		if len(entries) == 0 || entries[len(entries)-1].Version <= got.version {
			break
		}
		for _, e := range entries {
			got.add(e)
		}
	}
	if got != want {
		v.problem("the index of %s does not match the log: it gives %d entries, and the log has %d", v.name(stream), got.count, want.count)
	}
	return nil
}
