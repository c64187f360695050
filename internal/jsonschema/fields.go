package jsonschema

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/invopop/jsonschema"
)

// A Field is one row of a schema's table, for people to read.
type Field struct{ Path, Type, Rules string }

// Fields lists a schema's properties, at every depth.
func Fields(schema json.RawMessage) ([]Field, error) {
	var s jsonschema.Schema
	err := json.Unmarshal(schema, &s)
	return appendFields(nil, "", &s), err
}

func appendFields(fields []Field, prefix string, s *jsonschema.Schema) []Field {
	if s.Items != nil {
		return appendFields(fields, strings.TrimSuffix(prefix, ".")+"[].", s.Items)
	}
	for pair := s.Properties.Oldest(); pair != nil; pair = pair.Next() {
		property := pair.Value
		if len(property.AnyOf) > 0 {
			property = property.AnyOf[0] // the other is null
		}
		rules := rulesOf(property, slices.Contains(s.Required, pair.Key))
		fields = append(fields, Field{prefix + pair.Key, cmp.Or(property.Format, property.Type, "any"), rules})
		fields = appendFields(fields, prefix+pair.Key+".", property)
	}
	return fields
}

func rulesOf(s *jsonschema.Schema, required bool) string {
	var rules []string
	add := func(applies bool, rule string) {
		if applies {
			rules = append(rules, rule)
		}
	}
	add(s.Description != "", s.Description)
	add(required, "required")
	add(s.Minimum != "", "at least "+s.Minimum.String())
	add(s.ExclusiveMinimum != "", "more than "+s.ExclusiveMinimum.String())
	add(s.Maximum != "", "at most "+s.Maximum.String())
	add(s.ExclusiveMaximum != "", "less than "+s.ExclusiveMaximum.String())
	add(len(s.Enum) > 0, fmt.Sprint("one of ", s.Enum))
	if least := cmp.Or(s.MinLength, s.MinItems, s.MinProperties); least != nil {
		add(*least == 1, "not empty")
		add(*least > 1, fmt.Sprint("length at least ", *least))
	}
	if most := cmp.Or(s.MaxLength, s.MaxItems, s.MaxProperties); most != nil {
		add(true, fmt.Sprint("length at most ", *most))
	}
	return strings.Join(rules, ", ")
}
