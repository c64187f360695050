package schema

import (
	"encoding/json"
	"math/big"
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestTypesThatWouldLoseDataAreRefused(t *testing.T) {
	type (
		From struct{ ID string }
		To   struct{ ID string }
		Tree struct {
			From
			At       time.Time
			Amount   *big.Int
			Extra    json.RawMessage
			Children map[int][]*Tree
		}
		stamped struct {
			time.Time
			Amount int
		}
		colliding struct {
			From
			To
		}
	)
	if err := CheckStorable(reflect.TypeFor[Tree]()); err != nil {
		t.Error(err)
	}
	for goType, cause := range map[reflect.Type]string{
		reflect.TypeFor[stamped]():                     "embeds time.Time",
		reflect.TypeFor[struct{ Lines []stamped }]():   "embeds time.Time",
		reflect.TypeFor[colliding]():                   `two fields named "ID"`,
		reflect.TypeFor[map[string]any]():              "interface",
		reflect.TypeFor[struct{ Rate *big.Float }]():   "big.Float",
		reflect.TypeFor[struct{ Rate json.Number }]():  "json.Number",
		reflect.TypeFor[struct{ Seen map[From]int }](): "keys of",
		reflect.TypeFor[struct{ Then func() }]():       "func",
	} {
		if err := CheckStorable(goType); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want %q", goType, err, cause)
		}
	}
}
