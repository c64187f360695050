// Package jsonschema describes a Go type's JSON, with the rules of its validate tags.
package jsonschema

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/invopop/jsonschema"
)

// For returns the JSON Schema (2020-12) of a type as input. It has no references, so it can be
// put anywhere; where a type contains itself, the inner one may be any value.
func For(t reflect.Type) json.RawMessage { return encode(walker{input: true}.describe(t)) }

// ForOutput is For without the rules: a reader must expect fields that a later build adds.
func ForOutput(t reflect.Type) json.RawMessage { return encode(walker{}.describe(t)) }

func encode(s *jsonschema.Schema) json.RawMessage {
	data, err := json.Marshal(s)
	if err != nil || string(data) == "true" {
		return json.RawMessage("{}")
	}
	return data
}

// A walker gives the library one named type at a time, to see each struct beside its schema.
type walker struct {
	input  bool
	within []reflect.Type
}

func (w walker) describe(t reflect.Type) *jsonschema.Schema {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch pointer := reflect.PointerTo(t); {
	case t == reflect.TypeFor[time.Time]():
		return &jsonschema.Schema{Type: "string", Format: "date-time"}
	case slices.Contains(w.within, t), pointer.Implements(reflect.TypeFor[json.Marshaler]()), slices.Contains(unwritable, t.Kind()):
		return &jsonschema.Schema{}
	case pointer.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return &jsonschema.Schema{Type: "string"}
	case t.Kind() == reflect.Array && t.Elem().Kind() == reflect.Uint8:
		return &jsonschema.Schema{Type: "string", ContentEncoding: "base64"}
	}
	w.within = append(slices.Clip(w.within), t)
	entered := false
	reflector := jsonschema.Reflector{
		Anonymous: true, DoNotReference: true, RequiredFromJSONSchemaTags: true, AllowAdditionalProperties: !w.input,
		Mapper: func(inner reflect.Type) *jsonschema.Schema {
			if entered {
				return w.describe(inner)
			}
			entered = true
			return nil
		},
	}
	s := reflector.ReflectFromType(t)
	s.Version, s.Definitions = "", nil
	if t.Kind() == reflect.Struct {
		w.addFields(s, t)
	}
	return s
}

var unwritable = []reflect.Kind{reflect.Func, reflect.Chan, reflect.Complex64, reflect.Complex128, reflect.Uintptr, reflect.UnsafePointer}

func (w walker) addFields(object *jsonschema.Schema, t reflect.Type) {
	for _, f := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		name = cmp.Or(name, f.Name)
		property, ok := object.Properties.Get(name)
		if !ok {
			continue
		}
		required := w.input && constrain(property, f.Type, strings.Split(f.Tag.Get("validate"), ","))
		switch {
		case required:
			object.Required = append(object.Required, name)
		case !w.input && f.Type.Kind() == reflect.Pointer && property.Type != "":
			object.Properties.Set(name, &jsonschema.Schema{AnyOf: []*jsonschema.Schema{property, {Type: "null"}}})
		}
	}
}
