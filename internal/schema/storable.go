package schema

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"strings"
)

// CheckStorable returns an error if a value of the type would not come back whole from JSON.
func CheckStorable(t reflect.Type) error {
	if err := checkValue(t); err != nil {
		return fmt.Errorf("%s %w", t, err)
	}
	for _, f := range fields(t) {
		var err error
		switch {
		case f.Name == "_":
		case !f.IsExported() && (!f.Anonymous || f.Type.Kind() != reflect.Struct):
			err = errors.New("is unexported, so it would be lost when stored")
		case f.Tag.Get("json") == "-":
			err = errors.New(`is tagged json:"-", so it would be lost when stored`)
		default:
			err = checkValue(f.Type)
		}
		if err != nil {
			return fmt.Errorf("the field %s %w", f, err)
		}
	}
	return nil
}

// checkValue looks at a type and its containers, but not inside its fields.
func checkValue(t reflect.Type) error {
	bottom := inner(t)
	for ; t != bottom; t = t.Elem() {
		if t.Kind() == reflect.Map && !isKey(t.Key()) {
			return fmt.Errorf("has keys of %s, but JSON's are strings or numbers", t.Key())
		}
	}
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[big.Float](), t == reflect.TypeFor[json.Number]():
		return fmt.Errorf("holds a %s, which would not be read back exactly; use an integer, a string or a decimal type", t)
	case kind == reflect.Interface:
		return errors.New("holds an interface, whose type and digits JSON would lose; use a concrete type, or json.RawMessage")
	case slices.Contains([]reflect.Kind{reflect.Func, reflect.Chan, reflect.Complex64, reflect.Complex128}, kind):
		return fmt.Errorf("holds a %s, which JSON cannot", kind)
	case kind != reflect.Struct:
		return nil
	case !EncodesItself(t):
		return checkNames(t, map[string]bool{}, 0)
	}
	for f := range t.Fields() {
		if f.Anonymous && f.IsExported() && t.NumField() > 1 && EncodesItself(inner(f.Type)) {
			return fmt.Errorf("embeds %s, whose JSON form would stand for all of its fields; give that field a name", f.Type)
		}
	}
	return nil
}

func isKey(t reflect.Type) bool {
	return t.Kind() == reflect.String || t.Kind() >= reflect.Int && t.Kind() <= reflect.Float64 || EncodesItself(t)
}

// checkNames refuses two fields that share a name once embedded structs are flattened.
func checkNames(t reflect.Type, seen map[string]bool, depth int) error {
	for f := range t.Fields() {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		embedded := f.Type
		if embedded.Kind() == reflect.Pointer {
			embedded = embedded.Elem()
		}
		if f.Anonymous && name == "" && embedded.Kind() == reflect.Struct && depth < 16 {
			if err := checkNames(embedded, seen, depth+1); err != nil {
				return err
			}
			continue
		}
		if name = cmp.Or(name, f.Name); seen[name] && name != "_" && name != "-" {
			return fmt.Errorf("has two fields named %q in JSON, so they would be lost when stored", name)
		}
		seen[name] = true
	}
	return nil
}
