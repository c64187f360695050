package pebble

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/baton-go/baton/store"
	"github.com/baton-go/baton/store/storetest"
)

// These bytes are in users' stores. Every later version must read them.
func TestTheStoredFormatIsStable(t *testing.T) {
	e := storetest.FullEntry()
	for _, c := range []struct {
		got  []byte
		want string
	}{
		{appendEntry(nil, e), "" +
			"010f527b226e223a3132333435363738393031323334353637383930313233343536373839307d207b227a223a225c753030" +
			"3030222c202261223a225c7564383030222c2261223a31653939393939397d2022ff22216f726465721f74656e27616e741f" +
			"c3bc2f22e697a5e69cac22205c7820f09f99820a61202262222c207b637d0002ffbfdfd993a0d701ff000000000000000000" +
			"0000000000010000000000000007000000000000000005706c6163652406706c61636564ffffffff0f2b044e554c4c00030a" +
			"6f726465722e6c6174650974776f0a6c696e657305616c696365030561646d696e0003612c62000000030000000000000000" +
			"0000000006736167612f313730302d30616637363531393136636434336464383434386562323131633830333139632d6237" +
			"61643662373136393230333333312d3031066e6f64652d310973746174656d656e74ffffffffffffffffff01ffffffffffff" +
			"ffffff01"},
		{logKey(nil, 1, 2), "6c00010000000000000002"},
		{requestKey(nil, 1, request{e.Stream.RequestHash("r"), 2}), "620001a426c17e5180224d0000000000000002"},
		{streamKey(nil, e.Stream.Partition(1000), storetest.Account(1), 2), "6302e16163636f756e741f1f637573746f6d65722d31000000000000000002"},
		{appendPlaces(nil, []place{{1, 200}, {2, 201}}), "01c8010101"},
	} {
		if got := hex.EncodeToString(c.got); got != c.want {
			t.Errorf("%s is now %s", c.want, got)
		}
	}
}

func TestACutOrNewerEntryIsRefused(t *testing.T) {
	raw := appendEntry(nil, storetest.FullEntry())
	for size := range len(raw) {
		if _, err := decodeEntry(raw[:size], 1); !errors.Is(err, errDamaged) {
			t.Fatalf("the first %d bytes gave error %v", size, err)
		}
	}
	raw[0]++
	if _, err := decodeEntry(raw, 1); !errors.Is(err, store.ErrFormat) {
		t.Fatalf("a newer entry gave error %v", err)
	}
}

// survives checks that whatever decode accepts comes back the same from encode.
func survives[T any](f *testing.F, encode func(T) []byte, decode func([]byte) (T, error), seeds ...T) {
	for _, seed := range seeds {
		f.Add(encode(seed))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		first, err := decode(raw)
		if err != nil {
			return
		}
		if second, err := decode(encode(first)); err != nil || !reflect.DeepEqual(first, second) {
			t.Fatalf("%+v came back as %+v, %v", first, second, err)
		}
	})
}

func FuzzEntry(f *testing.F) {
	survives(f, func(e *store.Entry) []byte { return appendEntry(nil, e) },
		func(raw []byte) (*store.Entry, error) { return decodeEntry(raw, 1) },
		storetest.FullEntry(), storetest.Deposit(storetest.Account(1), "r"), &store.Entry{})
}

func FuzzChunk(f *testing.F) {
	survives(f, func(raws [][]byte) (chunk []byte) {
		for _, raw := range raws {
			chunk = append(binary.AppendUvarint(chunk, uint64(len(raw))), raw...)
		}
		return chunk
	}, func(chunk []byte) ([][]byte, error) { return splitChunk(nil, chunk) },
		[][]byte{{1}, slices.Repeat([]byte{2}, 200)})
}

func FuzzPlaces(f *testing.F) {
	survives(f, func(places []place) []byte { return appendPlaces(nil, places) },
		func(value []byte) ([]place, error) { return decodePlaces(nil, value) },
		[]place{{1, 5}, {2, 1 << 40}})
}

func FuzzNumbers(f *testing.F) {
	survives(f, func(numbers [2]uint64) []byte { return encodeNumbers(numbers[:]...) },
		func(value []byte) (numbers [2]uint64, err error) {
			err = decodeNumbers(numbers[:], value)
			return numbers, err
		}, [2]uint64{1, 1 << 63})
}
