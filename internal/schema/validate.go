package schema

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/go-playground/validator/v10"

	"github.com/baton-go/baton/internal/codec"
	"github.com/baton-go/baton/internal/core"
)

const maxViolations = 100

var rules = newValidator()

func newValidator() *validator.Validate {
	v := validator.New(validator.WithRequiredStructEnabled())
	v.RegisterTagNameFunc(func(f reflect.StructField) string {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		return name
	})
	return v
}

// HasRules reports whether a type has validate tags, at any depth.
func HasRules(t reflect.Type) bool {
	return slices.ContainsFunc(fields(t), func(f field) bool { return f.Tag.Get("validate") != "" })
}

// CheckRules returns an error if a type's validate tags are wrong, or would be passed over.
func CheckRules(t reflect.Type) (err error) {
	if t.Kind() == reflect.Pointer {
		return fmt.Errorf("its type must be %s, not a pointer to that", t.Elem())
	}
	if HasRules(t) && t.Kind() != reflect.Struct {
		return fmt.Errorf("%s has validate tags inside, so it must be a struct", t)
	}
	defer core.Recover(&err) // the validator panics on a tag that it does not know
	for _, f := range fields(t) {
		kind := f.Type.Kind()
		if (kind == reflect.Slice || kind == reflect.Array || kind == reflect.Map) && HasRules(f.Type) && !strings.Contains(f.Tag.Get("validate"), "dive") {
			return fmt.Errorf(`the items of %s have validate tags, which are only checked if the field has validate:"dive"`, f)
		}
		_ = rules.Struct(reflect.New(f.owner).Interface())
	}
	return nil
}

// Validate checks a struct against its validate tags.
func Validate[T any](value *T) *core.Error {
	failures, _ := errors.AsType[validator.ValidationErrors](rules.Struct(value))
	if len(failures) == 0 {
		return nil
	}
	var violations []core.Violation
	for _, f := range failures[:min(len(failures), maxViolations)] {
		path := strings.TrimPrefix(f.Namespace(), reflect.TypeFor[T]().Name()+".")
		violations = append(violations, core.Violation{Path: path, Code: f.Tag(), Message: explain(f)})
	}
	err := core.ErrInvalidCommand.Withf("%s %s", violations[0].Path, violations[0].Message)
	err.Violations = violations
	return err
}

var comparisons = map[string]string{
	"gt": "more than", "gte": "at least", "min": "at least", "lt": "less than", "lte": "at most", "max": "at most", "len": "exactly",
}

func explain(f validator.FieldError) string {
	comparison := comparisons[f.Tag()]
	switch kind := f.Kind(); {
	case f.Tag() == "required":
		return "is required"
	case f.Tag() == "oneof":
		return "must be one of: " + f.Param()
	case comparison == "" || f.Param() == "":
		return fmt.Sprintf("must satisfy the rule %q", strings.TrimSuffix(f.Tag()+"="+f.Param(), "="))
	case kind == reflect.String:
		return fmt.Sprintf("must have %s %s characters", comparison, f.Param())
	case kind == reflect.Slice || kind == reflect.Map:
		return fmt.Sprintf("must have %s %s items", comparison, f.Param())
	}
	return fmt.Sprintf("must be %s %s", comparison, f.Param())
}

// Malformed names what is wrong with a body that did not decode.
func Malformed(cause error) *core.Error {
	path, problem := codec.Explain(cause)
	if path == "" {
		return core.ErrMalformedCommand.Withf("the body %s", problem)
	}
	err := core.ErrMalformedCommand.Withf("%s %s", path, problem)
	err.Violations = []core.Violation{{Path: path, Code: "malformed", Message: problem}}
	return err
}
