package storetest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/baton-go/baton/store"
)

func lastWriteWins(f *fixture) {
	longest := make([]byte, store.MaxKey) // random, so that it cannot be compressed to fit
	_, _ = rand.NewChaCha8([32]byte{}).Read(longest)
	f.write(nil, record("kept", "old"), record("deleted", "old"))
	f.write(nil,
		record("twice", "1"), record("twice", "2"),
		record("set, deleted", "1"), store.Record{Key: "set, deleted"},
		store.Record{Key: "kept"}, record("kept", "new"),
		store.Record{Key: "deleted"}, store.Record{Key: "absent"},
		record(string(longest), "\x00"), record("", "no key"))
	equal(f, "values",
		must(f.Store.Get(f.Context(), "twice", "set, deleted", "kept", "deleted", "absent", string(longest), "", "twice"))(f),
		[][]byte{[]byte("2"), nil, []byte("new"), nil, nil, {0}, []byte("no key"), []byte("2")})
	equalLists(f, "no keys", must(f.Store.Get(f.Context()))(f), nil)
}

func scansAreOrdered(f *fixture) {
	keys := []string{"\x00", "A", "a", "a\x00", "a\x00\x00", "a%", "ab", "a\x7f", "a\x80", "a\xff", "a\xff\xff", "b", "\xff", "\xff\xff"}
	var records []store.Record
	for _, key := range keys {
		records = append(records, record(key, "of "+key))
	}
	f.write(nil, records...)
	for _, prefix := range []string{"", "a", "a\x00", "a%", "a\x7f", "a\xff", "c", "\xff"} {
		for _, after := range []string{"", "A", "a\x00", "aa", "z"} {
			for _, reverse := range []bool{false, true} {
				want := slices.DeleteFunc(slices.Clone(records), func(r store.Record) bool {
					passed := after != "" && (r.Key == after || (r.Key > after) == reverse)
					return passed || !strings.HasPrefix(r.Key, prefix)
				})
				if reverse {
					slices.Reverse(want)
				}
				span := store.Range{Prefix: prefix, After: after, Limit: 4, Reverse: reverse}
				equalLists(f, fmt.Sprintf("%#v", span), scanAll(f, f.Store, span), want)
			}
		}
	}
}

func swapCompares(f *fixture) {
	one, two := []byte("1"), []byte("2")
	for i, step := range []struct {
		old, value []byte
		swapped    bool
		then       []byte
	}{
		{one, two, false, nil}, {one, nil, false, nil}, {nil, nil, true, nil},
		{nil, one, true, one}, {nil, two, false, one}, {nil, nil, false, one},
		{two, two, false, one}, {one, one, true, one}, {one, two, true, two},
		{one, nil, false, two}, {two, nil, true, nil},
	} {
		equal(f, fmt.Sprint("swap ", i), must(f.Store.Swap(f.Context(), "key", step.old, step.value))(f), step.swapped)
		equal(f, fmt.Sprint("value after swap ", i), must(f.Store.Get(f.Context(), "key"))(f)[0], step.then)
	}
}

func swapsAreAtomic(f *fixture) {
	const rivals, each = 4, 10
	f.together(rivals, func(int) error {
		for done := 0; done < each; {
			values, err := f.Store.Get(f.Context(), "tally")
			if err != nil {
				return err
			}
			swapped, err := f.Store.Swap(f.Context(), "tally", values[0], []byte(string(values[0])+"|"))
			if err != nil {
				return err
			}
			if swapped {
				done++
			}
		}
		return nil
	})
	equal(f, "tally", len(must(f.Store.Get(f.Context(), "tally"))(f)[0]), rivals*each)
}

func dropDeletesPrefix(f *fixture) {
	kept := []store.Record{record("view", "1"), record("view.", "1"), record("view0", "1")}
	records := append(slices.Clone(kept), record("view/", "1"), record("view/\xff\xff", "1"))
	for i := range 6000 { // more than a store would delete in one step
		records = append(records, record(fmt.Sprint("view/", i), "1"))
	}
	entries := deposits(Account(1), "r", 1)
	f.write(entries, records...)
	f.ok(f.Store.Drop(f.Context(), "view/"))
	if f.Store.Drop(f.Context(), "") == nil {
		f.Error("an empty prefix was dropped")
	}
	f.write(nil, record("view/1", "again"))
	Model{}.With(entries, append(kept, record("view/1", "again"))).Check(f, f.Store)
}
