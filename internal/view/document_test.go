package view

import (
	"encoding/binary"
	"reflect"
	"testing"

	"github.com/zeebo/xxh3"

	"github.com/baton-go/baton/store"
)

func FuzzDecode(f *testing.F) {
	stored := (&Document{Schema: 7, Version: 300, Rows: []string{"a", "b"}, Value: []byte("{}")}).encode()
	f.Add(stored[:len(stored)-4])
	f.Fuzz(func(t *testing.T, data []byte) {
		d, err := Decode(binary.BigEndian.AppendUint32(data, uint32(xxh3.Hash(data))))
		if err != nil {
			return
		}
		if again, err := Decode(d.encode()); err != nil || !reflect.DeepEqual(again, d) {
			t.Fatalf("%+v came back as %+v: %v", d, again, err)
		}
	})
}

func FuzzRowsSortByKeyThenSort(f *testing.F) {
	f.Add("a", "\x00", "a\x00", "")
	f.Add("a\x01", "z", "a\x01\x01", "a")
	f.Fuzz(func(t *testing.T, key1, sort1, key2, sort2 string) {
		stream := store.NewStream("a", "", "id")
		row1, err1 := Row("i", stream, key1, sort1)
		row2, err2 := Row("i", stream, key2, sort2)
		if err1 != nil || err2 != nil || key1 == "" || key2 == "" {
			return
		}
		if want := key1 < key2 || key1 == key2 && sort1 < sort2; row1 < row2 != want {
			t.Fatalf("%q and %q are out of order", row1, row2)
		}
	})
}
