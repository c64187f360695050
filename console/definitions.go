package console

import (
	"encoding/json"
	"net/http"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/internal/jsonschema"
)

type definitions struct {
	baton.Description
	// Schemas has the JSON Schema of each command's body, by aggregate and then by command.
	Schemas map[string]map[string]json.RawMessage `json:"schemas"`
}

func (c *console) definitions(*http.Request) (definitions, error) {
	d := definitions{c.node.App().Describe(), map[string]map[string]json.RawMessage{}}
	for _, a := range d.Aggregates {
		d.Schemas[a.Name] = map[string]json.RawMessage{}
		for _, command := range a.Commands {
			d.Schemas[a.Name][command.Name] = jsonschema.For(command.Type)
		}
	}
	return d, nil
}
