package batontest

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	types "github.com/baton-go/baton/internal/schema"
)

// A shape is a type's stored form: what is at each path, such as "payments[].amount".
// The value itself is at the empty path, unless it is an object.
type shape map[string]string

// shapeOf also returns a JSON value of the type, in which every field that can be made up is not zero.
func shapeOf(t reflect.Type) (s shape, example any) {
	s = shape{}
	example = s.add("", t, nil)
	if s[""] == "object" {
		delete(s, "")
	}
	return s, example
}

// add describes a type at a path, and returns an example of it or nil.
func (s shape) add(path string, t reflect.Type, within []reflect.Type) any {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if slices.Contains(within, t) {
		s[path] = "recursive"
		return nil
	}
	within = append(within, t)

	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Time]():
		s[path] = "time"
		return Epoch
	case types.EncodesItself(t):
		s[path] = ownForm + t.String()
	case kind == reflect.Struct:
		s[path] = "object"
		members := map[string]any{}
		s.addFields(path, t, within, members)
		maps.DeleteFunc(members, func(_ string, example any) bool { return example == nil })
		return members
	case kind == reflect.Slice && t.Elem() == reflect.TypeFor[byte]():
		s[path] = "bytes"
		return []byte{1}
	case kind == reflect.Array && t.Elem() == reflect.TypeFor[byte]():
		s[path] = fmt.Sprintf("%d bytes", t.Len())
		return slices.Repeat([]byte{1}, t.Len())
	case kind == reflect.Slice:
		s[path] = "list"
		return []any{s.add(path+"[]", t.Elem(), within)}
	case kind == reflect.Array:
		s[path] = fmt.Sprintf("list of %d", t.Len())
		return slices.Repeat([]any{s.add(path+"[]", t.Elem(), within)}, t.Len())
	case kind == reflect.Map:
		s[path] = "map"
		key, value := s.add(path+"{key}", t.Key(), within), s.add(path+"{}", t.Elem(), within)
		if key == 1 || key == "1" {
			return map[string]any{"1": value}
		}
	case kind == reflect.Interface:
		s[path] = "any"
	default:
		s[path] = kind.String()
		return scalarExample(kind)
	}
	return nil
}

func scalarExample(kind reflect.Kind) any {
	switch kind {
	case reflect.Bool:
		return true
	case reflect.String:
		return "1"
	case reflect.Float32, reflect.Float64:
		return 1.5
	}
	return 1
}

func (s shape) addFields(path string, t reflect.Type, within []reflect.Type, members map[string]any) {
	var embedded []reflect.Type
	for f := range t.Fields() {
		options := strings.Split(f.Tag.Get("json"), ",")
		name, inner := strings.Trim(options[0], "'"), f.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		if inner.Kind() == reflect.Struct && (f.Anonymous && name == "" || slices.Contains(options[1:], "inline") || slices.Contains(options[1:], "embed")) {
			embedded = append(embedded, inner)
			continue
		}
		if name == "" {
			name = f.Name
		}
		if _, shadowed := members[name]; shadowed || f.Name == "_" {
			continue
		}
		at := strings.TrimPrefix(path+"."+name, ".")
		members[name] = s.add(at, f.Type, within)
		for _, option := range options[1:] {
			if option == "string" || strings.HasPrefix(option, "format:") {
				s[at], members[name] = s[at]+","+option, nil
			}
		}
	}
	for _, inner := range embedded {
		if !slices.Contains(within, inner) {
			s.addFields(path, inner, append(within, inner), members)
		}
	}
}

// ownForm begins the description of a type that has its own stored form.
const ownForm = "as "

// misfits says why a value that was stored in the old shape may not be read in this one.
func (s shape) misfits(old shape) (problems []string) {
	var settled []string // paths whose insides no longer matter
	for _, path := range slices.Sorted(maps.Keys(old)) {
		inside := func(outer string) bool {
			rest, ok := strings.CutPrefix(path, outer)
			return ok && strings.IndexAny(rest, ".[{") == 0
		}
		was, now := old[path], s[path]
		switch {
		case was == now || slices.ContainsFunc(settled, inside):
			continue
		case now == "":
			problems = append(problems, fmt.Sprintf("the field %q is gone", path))
		case !holds(now, was):
			problems = append(problems, fmt.Sprintf("the field %q was %s and is now %s", path, was, now))
		}
		settled = append(settled, path)
	}
	return problems
}

// holds reports whether every value of one type can be read as another.
func holds(now, was string) bool {
	nowKind, nowBits := splitNumber(now)
	wasKind, wasBits := splitNumber(was)
	switch {
	case now == "any" || nowBits == 0 || wasBits == 0:
		return now == "any"
	case nowKind == wasKind:
		return nowBits >= wasBits
	}
	return wasKind != "float" && nowKind != "uint" && nowBits > wasBits
}

// splitNumber takes a type such as "uint16" apart. Any other has zero bits.
func splitNumber(name string) (kind string, bits int) {
	kind = strings.TrimRight(name, "0123456789")
	if kind != "int" && kind != "uint" && kind != "float" {
		return "", 0
	}
	if bits, _ = strconv.Atoi(name[len(kind):]); bits == 0 {
		return kind, 64
	}
	return kind, bits
}
