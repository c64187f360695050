// Package codec is baton's one way to read and write JSON: with the rules of encoding/json/v2,
// so that invalid UTF-8 and repeated names are errors, and integers keep every digit.
package codec

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"

	jsonv1 "github.com/goccy/go-json"
	"github.com/goccy/go-json/jsontext"
	"github.com/goccy/go-json/v2"
)

// Raw is an encoded JSON value.
type Raw = jsontext.Value

var (
	plain   = json.JoinOptions(jsonv1.FormatDurationAsNano(true), jsonv1.OmitEmptyWithLegacySemantics(true), json.Deterministic(true))
	strict  = json.JoinOptions(plain, json.RejectUnknownMembers(true))
	input   = json.JoinOptions(strict, json.MatchCaseInsensitiveNames(true), jsonv1.MatchCaseSensitiveDelimiter(true))
	keepNil = json.JoinOptions(plain, json.FormatNilSliceAsNull(true), json.FormatNilMapAsNull(true))
	nonZero = json.JoinOptions(plain, json.OmitZeroStructFields(true))
)

// Marshal encodes a value.
func Marshal[T any](value T) ([]byte, error) { return json.MarshalOf(value, plain) }

// MarshalInput encodes a command's value, so that it decodes to the same: nil stays nil.
func MarshalInput[T any](value *T) ([]byte, error) { return json.MarshalOf(value, keepNil) }

// MarshalDynamic is Marshal for a value whose type is only known at run time, and is faster for that.
func MarshalDynamic(value any) ([]byte, error) { return json.Marshal(value, plain) }

// Write encodes a value to w.
func Write[T any](w io.Writer, value T) error { return json.MarshalWriteOf(w, value, plain) }

// Unmarshal decodes into what target points to, and ignores unknown fields.
func Unmarshal(data []byte, target any) error { return json.Unmarshal(data, target, plain) }

// UnmarshalInput decodes what a caller typed: names match in any case, and an unknown one
// is an error.
func UnmarshalInput[T any](data []byte, target *T) error {
	return json.UnmarshalOf(data, target, input)
}

// ErrUnknownField is in the chain of an error about a field that the Go type lacks.
var ErrUnknownField = json.ErrUnknownName

// UnmarshalWhole decodes what some build of the service wrote. It fails with ErrUnknownField
// rather than lose a value, but lets an unknown field pass if it is zero.
func UnmarshalWhole[T any](data []byte, target *T) error {
	err := json.UnmarshalOf(data, target, strict)
	if !errors.Is(err, ErrUnknownField) {
		return err
	}
	*target = *new(T)
	if json.UnmarshalOf(data, target, plain) != nil {
		return err
	}
	var written, kept any
	again, encodeErr := Marshal(target)
	if errors.Join(encodeErr, Unmarshal(data, &written), Unmarshal(again, &kept)) != nil || loses(written, kept) {
		return err
	}
	return nil
}

// loses reports whether written has a value, other than zero, where kept has nothing.
func loses(written, kept any) bool {
	switch written := written.(type) {
	case map[string]any:
		members, _ := kept.(map[string]any)
		for name, value := range written {
			if loses(value, members[name]) {
				return true
			}
		}
		return false
	case []any:
		items, _ := kept.([]any)
		for i, item := range written {
			if i >= len(items) || loses(item, items[i]) {
				return true
			}
		}
		return false
	}
	const zeroTime = "0001-01-01T00:00:00Z"
	return kept == nil && written != nil && written != zeroTime && !reflect.ValueOf(written).IsZero()
}

// Fingerprint hashes a value, so that neither the order of its fields nor a zero field counts.
// It is part of the stored format.
func Fingerprint[T any](value *T) ([16]byte, error) {
	data, err := json.MarshalOf(value, nonZero)
	if err == nil && bytes.IndexByte(data, ',') >= 0 { // without one, there is nothing to reorder
		err = (*Raw)(&data).Format(jsontext.ReorderRawObjects(true))
	}
	sum := sha256.Sum256(data)
	return [16]byte(sum[:16]), err
}

// A Member is a name and its value, in an object.
type Member struct {
	Name  string
	Value any
}

// Object encodes members, whose names must differ, in their order.
func Object(members []Member) ([]byte, error) {
	object := make([]byte, 0, 32*len(members))
	for i, member := range members {
		value, err := MarshalDynamic(member.Value)
		if err != nil {
			return nil, err
		}
		if object, err = jsontext.AppendQuote(append(object, "{,"[min(i, 1)]), member.Name); err != nil {
			return nil, err
		}
		object = append(append(object, ':'), value...)
	}
	return append(object, '}'), nil
}

// Explain puts a decoding error in a caller's terms: the field's path, if any, and what is wrong.
// It never repeats a value, which may be a secret.
func Explain(err error) (path, problem string) {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return pathOf(syntax.JSONPointer), fmt.Sprintf("is not valid JSON at byte %d: %v", syntax.ByteOffset, syntax.Err)
	}
	semantic, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return "", "is not valid JSON"
	case errors.Is(err, ErrUnknownField):
		return pathOf(semantic.JSONPointer), "is not a known field"
	}
	return pathOf(semantic.JSONPointer), "must be " + describe(semantic.GoType)
}

func pathOf(pointer jsontext.Pointer) string {
	var path strings.Builder
	for token := range pointer.Tokens() {
		switch {
		case token != "" && strings.Trim(token, "0123456789") == "":
			path.WriteString("[" + token + "]")
		case path.Len() > 0:
			path.WriteString("." + token)
		default:
			path.WriteString(token)
		}
	}
	return path.String()
}

func describe(t reflect.Type) string {
	if t == nil {
		return "of another type"
	}
	switch kind := t.Kind(); {
	case t.String() == "time.Time":
		return "an RFC 3339 time, such as 2030-01-31T09:00:00Z"
	case reflect.PointerTo(t).Implements(reflect.TypeFor[interface{ UnmarshalText([]byte) error }]()):
		return "a valid " + t.Name()
	case kind == reflect.Bool:
		return "true or false"
	case kind >= reflect.Int && kind <= reflect.Uintptr:
		return "a whole number that fits " + kind.String()
	case kind == reflect.Float32 || kind == reflect.Float64:
		return "a number"
	case kind == reflect.String:
		return "a string"
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return "a base64 string"
	case kind == reflect.Slice || kind == reflect.Array:
		return "an array"
	}
	return "an object"
}
