package jsonschema

import (
	"net/netip"
	"reflect"
	"testing"
	"time"
)

type tree struct {
	Children []tree `json:"children"`
}

type Named struct {
	Name string `json:"name" validate:"required,max=3"`
}

func TestSchemasStateTheValidateTags(t *testing.T) {
	object := func(properties, required string) string {
		if required != "" {
			required = `,"required":[` + required + `]`
		}
		return `{"properties":{` + properties + `},"additionalProperties":false,"type":"object"` + required + `}`
	}
	for _, c := range []struct {
		value any
		want  string
	}{
		{struct {
			N int64 `json:"n" validate:"gt=0,lte=9007199254740993"`
		}{}, object(`"n":{"type":"integer","maximum":9007199254740993,"exclusiveMinimum":0}`, `"n"`)},
		{struct {
			N int64 `json:"n" validate:"gte=0"`
		}{}, object(`"n":{"type":"integer","minimum":0}`, "")},
		{struct{ Named }{}, object(`"name":{"type":"string","maxLength":3,"minLength":1}`, `"name"`)},
		{struct {
			Tags []string `validate:"min=1,dive,oneof=a 'b c'"`
		}{}, object(`"Tags":{"items":{"type":"string","enum":["a","b c"]},"type":"array","minItems":1}`, `"Tags"`)},
		{struct {
			A string  `validate:"omitempty,email"`
			B *string `validate:"omitempty,email"`
			C string  `validate:"email|url"`
		}{}, object(`"A":{"type":"string"},"B":{"type":"string","format":"email"},"C":{"type":"string"}`, "")},
		{struct {
			At   time.Time     `validate:"required"`
			For  time.Duration `validate:"min=1s"`
			From netip.Addr
		}{}, object(`"At":{"type":"string","format":"date-time"},"For":{"type":"integer"},"From":{"type":"string"}`, `"At"`)},
		{tree{}, object(`"children":{"items":true,"type":"array"}`, "")},
	} {
		if got := string(For(reflect.TypeOf(c.value))); got != c.want {
			t.Errorf("%T:\n got %s\nwant %s", c.value, got, c.want)
		}
	}
}
