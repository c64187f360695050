package jsonschema

import (
	"cmp"
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-playground/validator/v10"
	"github.com/invopop/jsonschema"
)

var (
	formats = map[string]string{"email": "email", "url": "uri", "uri": "uri", "uuid": "uuid", "ipv4": "ipv4", "ipv6": "ipv6"}
	choice  = regexp.MustCompile(`'[^']*'|\S+`)
	checker = validator.New(validator.WithRequiredStructEnabled())
)

// constrain adds the rules that a schema can state, and reports whether the value must be given.
// It leaves out the rest, so a schema never refuses what the service would take.
func constrain(s *jsonschema.Schema, t reflect.Type, rules []string) (required bool) {
	zero, pointer := reflect.Zero(t).Interface(), t.Kind() == reflect.Pointer
	if pointer {
		t = t.Elem()
	}
	if dive := slices.Index(rules, "dive"); dive >= 0 {
		if items := cmp.Or(s.Items, s.AdditionalProperties); items != nil && !slices.Contains(rules, "keys") {
			constrain(items, t.Elem(), rules[dive+1:])
		}
		rules = rules[:dive]
	}
	optional := slices.ContainsFunc(rules, func(rule string) bool { return strings.HasPrefix(rule, "omit") })
	if optional && !pointer {
		return false // the zero value passes, whatever the other rules say
	}
	for _, rule := range rules {
		if !strings.Contains(rule, "|") && state(s, t, pointer, rule) && !optional {
			// A field that is left out is zero.
			required = required || checker.Var(zero, rule) != nil
		}
	}
	return required
}

// state puts one rule in a schema, and reports whether it knew how.
func state(s *jsonschema.Schema, t reflect.Type, pointer bool, rule string) bool {
	name, argument, _ := strings.Cut(rule, "=")
	text, number := t.Kind() == reflect.String, s.Type == "integer" || s.Type == "number"
	switch {
	case name == "required":
		if text && !pointer && s.MinLength == nil {
			s.MinLength = new(uint64(1))
		}
		return true
	case formats[name] != "" && text:
		s.Format = formats[name]
		return true
	case name == "oneof" && (text || number):
		for _, value := range choice.FindAllString(argument, -1) {
			if value = strings.Trim(value, "'"); text {
				s.Enum = append(s.Enum, value)
			} else {
				s.Enum = append(s.Enum, json.Number(value))
			}
		}
		return true
	case number:
		return boundNumber(s, name, argument)
	case text:
		return boundSize(&s.MinLength, &s.MaxLength, name, argument)
	case s.Type == "array":
		return boundSize(&s.MinItems, &s.MaxItems, name, argument)
	case t.Kind() == reflect.Map:
		return boundSize(&s.MinProperties, &s.MaxProperties, name, argument)
	}
	return false
}

func boundNumber(s *jsonschema.Schema, rule, argument string) bool {
	bound := map[string]*json.Number{
		"min": &s.Minimum, "gte": &s.Minimum, "gt": &s.ExclusiveMinimum,
		"max": &s.Maximum, "lte": &s.Maximum, "lt": &s.ExclusiveMaximum,
	}[rule]
	if bound == nil || !json.Valid([]byte(argument)) {
		return false
	}
	*bound = json.Number(argument)
	return true
}

func boundSize(least, most **uint64, rule, argument string) bool {
	n, err := strconv.ParseUint(argument, 10, 64)
	switch {
	case err != nil:
		return false
	case rule == "min" || rule == "gte":
		*least = &n
	case rule == "max" || rule == "lte":
		*most = &n
	case rule == "gt":
		*least = new(n + 1)
	case rule == "lt" && n > 0:
		*most = new(n - 1)
	case rule == "len":
		*least, *most = &n, &n
	default:
		return false
	}
	return true
}
