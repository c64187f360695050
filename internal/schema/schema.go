// Package schema looks at users' types: whether they survive being stored, and whether a
// command's values are valid.
package schema

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
)

// EncodesItself reports whether a type has its own stored form, so that its fields do not matter.
func EncodesItself(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	_, streams := p.MethodByName("UnmarshalJSONFrom")
	return streams || p.Implements(reflect.TypeFor[json.Unmarshaler]()) || p.Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// inner is the type at the bottom of pointers, slices, arrays and maps.
func inner(t reflect.Type) reflect.Type {
	for depth := 0; depth < 16 && !EncodesItself(t) && slices.Contains(containers, t.Kind()); depth++ {
		t = t.Elem()
	}
	return t
}

var containers = []reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map}

// fields returns every struct field that is reachable from a type, once, in a stable order.
func fields(t reflect.Type) (all []field) {
	seen := map[reflect.Type]bool{}
	var visit func(reflect.Type)
	visit = func(t reflect.Type) {
		if t = inner(t); t.Kind() != reflect.Struct || EncodesItself(t) || seen[t] {
			return
		}
		seen[t] = true
		for f := range t.Fields() {
			all = append(all, field{f, t})
			visit(f.Type)
		}
	}
	visit(t)
	return all
}

type field struct {
	reflect.StructField
	owner reflect.Type
}

func (f field) String() string { return f.owner.Name() + "." + f.Name }

// Shape is a hash of a version and of a type's stored form.
func Shape(t reflect.Type, version int) uint32 {
	var text strings.Builder
	fmt.Fprintln(&text, version, t.Kind())
	for _, f := range fields(t) {
		fmt.Fprintln(&text, f.Name, f.Tag.Get("json"), f.Type.Kind(), inner(f.Type).Kind())
	}
	return uint32(xxh3.HashString(text.String()))
}
