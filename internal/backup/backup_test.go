package backup

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/baton-go/baton/internal/digest"
	"github.com/baton-go/baton/internal/ledger"
	"github.com/baton-go/baton/internal/pgtest"
	"github.com/baton-go/baton/store"
	_ "github.com/baton-go/baton/store/pebble"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func quietly(_, _ uint64) {}

func open(t testing.TB, location string, partitions int) store.Store {
	t.Helper()
	s, err := store.Open(t.Context(), location, store.Options{Partitions: partitions})
	check(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// fill gives every field a value of its own, so that one that a backup lacks is noticed, even a new one.
func fill(v reflect.Value, n *int) {
	switch *n++; {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.UnixMicro(int64(-*n)).UTC()))
	case v.Type() == reflect.TypeFor[[]byte]():
		v.SetBytes(fmt.Appendf(nil, `{ "n": %d}`, *n))
	case v.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			fill(field, n)
		}
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fallthrough
	case v.Kind() == reflect.Array:
		for i := range v.Len() {
			fill(v.Index(i), n)
		}
	case v.Kind() == reflect.String:
		v.SetString(fmt.Sprint("é", *n))
	case v.CanInt():
		v.SetInt(int64(*n))
	default:
		v.SetUint(uint64(*n))
	}
}

// sample is a store with three partitions, one of them empty, and this many entries in each of the others.
func sample(t testing.TB, entries int) store.Store {
	s, ctx, n := open(t, "memory://", 3), t.Context(), 0
	_, err := ledger.Identify(ctx, s, "bank")
	check(t, err)
	for _, partition := range []int{0, 2} {
		var stream store.Stream
		for i := 0; stream == "" || stream.Partition(3) != partition; i++ {
			stream = store.NewStream("account", "north", fmt.Sprint(i))
		}
		lease, err := s.Claim(ctx, partition, "test")
		check(t, err)
		batch := store.Batch{Lease: lease, Records: []store.Record{
			{Key: "\x00\xff", Value: []byte{0}}, {Key: strings.Repeat("\xff", store.MaxKey), Value: []byte("last")}, {Key: "m/cluster/authority", Value: []byte("secret")},
		}}
		for i := range uint64(entries) {
			e := &store.Entry{RequestID: fmt.Sprint(i), Command: "bare", Time: time.Unix(1, 0).UTC()}
			if i%2 == 0 {
				fill(reflect.ValueOf(e).Elem(), &n)
			}
			e.Stream, e.Position, e.Version = stream, i+1, i/2+1
			batch.Entries = append(batch.Entries, e)
		}
		_, err = s.Commit(ctx, []store.Batch{batch})
		check(t, err)
	}
	return s
}

func backUp(t testing.TB, s store.Store) []byte {
	t.Helper()
	var file bytes.Buffer
	check(t, Write(t.Context(), s, &file))
	return file.Bytes()
}

func restore(ctx context.Context, s store.Store, data []byte) error {
	file, err := Check(ctx, bytes.NewReader(data), quietly)
	if err != nil {
		return err
	}
	return file.Restore(ctx, s, bytes.NewReader(data), quietly)
}

func contents(t testing.TB, s store.Store) (entries []*store.Entry, records []store.Record) {
	t.Helper()
	heads, err := s.Heads(t.Context())
	check(t, err)
	for partition, head := range heads {
		for some, err := range readLog(t.Context(), s, partition, head) {
			check(t, err)
			entries = append(entries, some...)
		}
	}
	records, err = s.Scan(t.Context(), store.Range{})
	check(t, err)
	return entries, records
}

func TestEverythingButTheClustersSecretsComesAlong(t *testing.T) {
	for name, location := range map[string]func(testing.TB) string{"folder": testing.TB.TempDir, "postgres": pgtest.URL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			original, there, back := sample(t, page+3), open(t, location(t), 3), open(t, "memory://", 3)
			check(t, restore(t.Context(), there, backUp(t, original)))
			check(t, restore(t.Context(), back, backUp(t, there)))

			wantEntries, wantRecords := contents(t, original)
			wantRecords = slices.DeleteFunc(wantRecords, func(r store.Record) bool { return string(r.Value) == "secret" })
			if entries, records := contents(t, back); !reflect.DeepEqual(entries, wantEntries) || !reflect.DeepEqual(records, wantRecords) {
				t.Fatalf("got %d entries such as %+v, and %q\nwant %d such as %+v, and %q", len(entries), entries[0], records, len(wantEntries), wantEntries[0], wantRecords)
			}
			if report, err := Verify(t.Context(), there, quietly); err != nil || len(report.Problems) > 0 || report.Entries != 2*(page+3) {
				t.Errorf("verifying the copy: %+v, %v", report, err)
			}
		})
	}
}

func TestVerifyFindsTheDigestOfAnotherLog(t *testing.T) {
	s := sample(t, 2*digest.Span)
	entries, err := s.ReadPartition(t.Context(), 2, 0, 0)
	check(t, err)
	entries[digest.Span].RequestID = "another"
	var batch store.Batch
	maker := digest.Maker{Partition: 2}
	for _, e := range entries {
		if made, ok := maker.Add(e); ok {
			batch.Records = append(batch.Records, made)
		}
	}
	batch.Lease, err = s.Claim(t.Context(), 2, "test")
	check(t, err)
	_, err = s.Commit(t.Context(), []store.Batch{batch})
	check(t, err)
	report, err := Verify(t.Context(), s, quietly)
	if want := []string{"the digest of partition 2 up to position 2048 does not match the log"}; err != nil || !slices.Equal(report.Problems, want) {
		t.Fatalf("got %q, %v", report.Problems, err)
	}
}

func TestEveryCutAndEveryChangedByteIsRefused(t *testing.T) {
	data := backUp(t, sample(t, 3))
	refused := func(file []byte, want ...error) {
		t.Helper()
		_, err := Check(t.Context(), bytes.NewReader(file), quietly)
		if !slices.ContainsFunc(want, func(want error) bool { return errors.Is(err, want) }) {
			t.Fatalf("got %v, want one of %v", err, want)
		}
	}
	for i := range data {
		refused(data[:i], ErrCut)
		changed := bytes.Clone(data)
		changed[i] ^= 1 << (i % 8)
		refused(changed, ErrDamaged, ErrCut, ErrForeign)
	}
	refused(append(bytes.Clone(data), '\n'), ErrDamaged)

	frames := split(data)
	for i := 1; i < len(frames)-1; i++ {
		refused(slices.Concat(slices.Delete(slices.Clone(frames), i, i+1)...), ErrDamaged)
		refused(slices.Concat(slices.Insert(slices.Clone(frames), i, frames[i])...), ErrDamaged)
	}
}

// split returns a file's first bytes, and then each frame.
func split(data []byte) (parts [][]byte) {
	for size := len(magic) + 2; ; size = 5 + int(binary.BigEndian.Uint32(data[1:])) + 8 {
		if parts, data = append(parts, data[:size]), data[size:]; len(data) == 0 {
			return parts
		}
	}
}

func TestALaterFormatIsNamed(t *testing.T) {
	var file bytes.Buffer
	w, err := newFrameWriter(&file)
	check(t, err)
	w.out[len(w.out)-1]++
	check(t, w.write(headerFrame, nil))
	if _, err := Check(t.Context(), &file, quietly); !errors.Is(err, ErrNewer) {
		t.Fatal(err)
	}
}

func TestOnlyAnEmptyStoreIsRestoredInto(t *testing.T) {
	used := sample(t, 1)
	data, other := backUp(t, used), backUp(t, used)
	half := open(t, "memory://", 3)
	file, err := Check(t.Context(), bytes.NewReader(other), quietly)
	check(t, err)
	if err := file.Restore(t.Context(), half, bytes.NewReader(other[:len(other)-1]), quietly); !errors.Is(err, ErrCut) {
		t.Fatal(err)
	}
	if err := Write(t.Context(), half, io.Discard); !errors.Is(err, ledger.ErrRestoring) {
		t.Errorf("backing up half a store: %v", err)
	}
	for name, s := range map[string]store.Store{"used": used, "half of another": half, "other partitions": open(t, "memory://", 4)} {
		_, before := contents(t, s)
		err := restore(t.Context(), s, data)
		if _, after := contents(t, s); !errors.Is(err, ErrNotEmpty) || !reflect.DeepEqual(before, after) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func FuzzFile(f *testing.F) {
	f.Add(backUp(f, sample(f, 3)))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := Check(t.Context(), bytes.NewReader(data), quietly); err == nil && !bytes.HasPrefix(data, []byte(magic)) {
			t.Fatal("a foreign file passed")
		}
	})
}

// FuzzFrames gets past the checksums. What passes the check must be what a store takes.
func FuzzFrames(f *testing.F) {
	r, err := newFrameReader(bytes.NewReader(backUp(f, sample(f, 2))))
	check(f, err)
	var seed [4][]byte
	for i := range seed {
		_, seed[i], err = r.read()
		check(f, err)
	}
	f.Add(seed[0], seed[1], seed[2], seed[3])
	template, err := newFrameWriter(nil)
	check(f, err)
	f.Fuzz(func(t *testing.T, header, first, second, records []byte) {
		var file bytes.Buffer
		template.hash.Reset()
		w := &frameWriter{&file, template.hash, template.packer, bytes.Clone(template.out)}
		check(t, errors.Join(w.write(headerFrame, header), w.write(entriesFrame, first), w.write(entriesFrame, second), w.write(recordsFrame, records), w.write(endFrame, nil)))
		checked, err := Check(t.Context(), bytes.NewReader(file.Bytes()), quietly)
		if err == nil {
			check(t, checked.Restore(t.Context(), open(t, "memory://", checked.Partitions), &file, quietly))
		}
	})
}
