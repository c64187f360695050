package httpapi

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/internal/jsonschema"
	"github.com/baton-go/baton/internal/web"
)

// The parts of OpenAPI 3.1 that a service needs.
type (
	document struct {
		OpenAPI    string                           `json:"openapi"`
		Info       map[string]string                `json:"info"`
		Servers    []map[string]string              `json:"servers"`
		Security   []map[string][]string            `json:"security,omitempty"`
		Paths      map[string]map[string]*operation `json:"paths"`
		Components components                       `json:"components"`

		operations []*operation // in the order of their definitions
	}
	components struct {
		Schemas         map[string]json.RawMessage   `json:"schemas"`
		SecuritySchemes map[string]map[string]string `json:"securitySchemes,omitempty"`
	}
	operation struct {
		Method      string             `json:"-"`
		Path        string             `json:"-"`
		ID          string             `json:"operationId"`
		Tags        []string           `json:"tags"`
		Summary     string             `json:"summary"`
		Description string             `json:"description,omitempty"`
		DefaultWait string             `json:"x-baton-wait,omitempty"`
		Parameters  []parameter        `json:"parameters,omitempty"`
		RequestBody *payload           `json:"requestBody,omitzero"`
		Responses   map[string]payload `json:"responses"`
	}
	parameter struct {
		Name        string          `json:"name"`
		In          string          `json:"in"`
		Required    bool            `json:"required,omitzero"`
		Description string          `json:"description"`
		Schema      json.RawMessage `json:"schema"`
	}
	payload struct {
		Description string           `json:"description"`
		Content     map[string]media `json:"content"`
	}
	media struct {
		Schema json.RawMessage `json:"schema"`
	}
)

const jsonMedia = "application/json"

var (
	textSchema  = json.RawMessage(`{"type":"string"}`)
	idSchema    = json.RawMessage(`{"type":"string","minLength":1,"maxLength":255}`)
	countSchema = json.RawMessage(`{"type":"integer","minimum":1}`)

	parameters = []parameter{
		{"id", "path", true, "The aggregate's id, percent-encoded.", idSchema},
		{"requestId", "path", true, "The request's Idempotency-Key, or the requestId of its result.", idSchema},
		{"Baton-Wait", "header", false, "How far to wait: accepted, committed, snapshot, handled(name) or settled, joined by >.", textSchema},
		{"Baton-Timeout", "header", false, "How long to wait, such as 500ms or 10s.", textSchema},
		{"Idempotency-Key", "header", false, "The request id. Sending it again replays its outcome.", idSchema},
		{"If-Match", "header", false, `The version that the aggregate must be at, such as "3".`, textSchema},
		{"traceparent", "header", false, "A W3C trace to join.", textSchema},
		{"version", "query", false, "The state as it was at this version.", countSchema},
		{"at", "query", false, "The state as it was at this time.", json.RawMessage(`{"type":"string","format":"date-time"}`)},
		{"from", "query", false, "The first version to read: the next of the page before.", countSchema},
		{"after", "query", false, "The next of the page before.", textSchema},
		{"limit", "query", false, "The most items in the page: 100 by default, and never over 1,000.", countSchema},
		{"order", "query", false, "asc, the default, or desc.", json.RawMessage(`{"type":"string","enum":["asc","desc"]}`)},
		{"index", "query", false, "The index to list by.", textSchema},
		{"key", "query", false, "Only the documents with this key in the index.", textSchema},
	}
)

// describe documents what a service exposes, and nothing else.
func describe(service baton.Description, authenticated bool) *document {
	d := &document{
		OpenAPI: "3.1.0", Info: map[string]string{"title": service.Context, "version": "1"},
		Servers: []map[string]string{{"url": "."}}, // relative, so that it keeps a prefix
		Paths:   map[string]map[string]*operation{},
		Components: components{Schemas: map[string]json.RawMessage{
			"Result":  jsonschema.ForOutput(reflect.TypeFor[baton.Result]()),
			"Problem": jsonschema.ForOutput(reflect.TypeFor[web.Problem]()),
		}},
	}
	if authenticated {
		d.Security = []map[string][]string{{"token": {}}}
		d.Components.SecuritySchemes = map[string]map[string]string{"token": {"type": "http", "scheme": "bearer"}}
	}
	for _, a := range service.Aggregates {
		d.addCommands("/"+service.Context+"/"+a.Name, a)
		if a.Exposed {
			d.addReads("/"+service.Context+"/"+a.Name, a)
		}
	}
	for _, s := range service.Subscriptions {
		if s.Exposed {
			d.addView("/"+service.Context+"/views/"+s.Name, s)
		}
	}
	return d
}

func (d *document) addCommands(base string, a baton.AggregateInfo) {
	headers := []string{"Baton-Wait", "Baton-Timeout", "Idempotency-Key", "If-Match", "traceparent"}
	exposed := slices.DeleteFunc(slices.Clone(a.Commands), func(c baton.CommandInfo) bool { return !c.Exposed })
	for _, c := range exposed {
		send := operation{
			Method: "POST", Path: base + "/{id}/" + c.Name, ID: a.Name + "/" + c.Name, Summary: "Send " + c.Name,
			RequestBody: &payload{"The command.", map[string]media{jsonMedia: {jsonschema.For(c.Type)}}}, Responses: results(),
		}
		if c.DefaultWait != "" {
			send.DefaultWait, send.Description = c.DefaultWait, "Without Baton-Wait, it waits for "+c.DefaultWait+"."
		}
		d.add(a.Name, send, headers)
		if c.Creates {
			send.Path, send.ID, send.Summary = base+"/"+c.Name, send.ID+"/new", send.Summary+", and have the service make the id"
			d.add(a.Name, send, headers)
		}
	}
	if len(exposed) > 0 {
		d.add(a.Name, operation{
			Method: "GET", Path: base + "/{id}/requests/{requestId}", ID: "follow:" + a.Name,
			Summary: "Get an earlier request's result, or wait for its chain", Responses: results(),
		}, headers[:2])
	}
}

func (d *document) addReads(base string, a baton.AggregateInfo) {
	one := itemSchema("state", a.State)
	d.add(a.Name, reading(base+"/{id}", "get:"+a.Name, "Get the state, now or in the past", one), queryParameters[baton.QueryState])
	events := jsonschema.ForOutput(reflect.TypeFor[history]())
	d.add(a.Name, reading(base+"/{id}/events", "events:"+a.Name, "Get the events", events), queryParameters[baton.QueryEvents])
	if a.Snapshots {
		d.add(a.Name, reading(base, "list:"+a.Name, "List the states", listSchema(one)), queryParameters[baton.QueryStates])
	}
}

func (d *document) addView(base string, v baton.SubscriptionInfo) {
	name, one := "views/"+v.Name, itemSchema("value", v.Document)
	d.add(name, reading(base+"/{id}", "get:"+name, "Get a document", one), nil)
	list, names := reading(base, "list:"+name, "List the documents", listSchema(one)), queryParameters[baton.QueryStates]
	if len(v.Indexes) > 0 {
		list.Description, names = "Indexes: "+strings.Join(v.Indexes, ", ")+".", queryParameters[baton.QueryDocuments]
	}
	d.add(name, list, names)
}

// add gives an operation the parameters that are named, or are in its path.
func (d *document) add(tag string, o operation, names []string) {
	o.Tags = []string{tag}
	for _, p := range parameters {
		if slices.Contains(names, p.Name) || strings.Contains(o.Path, "{"+p.Name+"}") {
			o.Parameters = append(o.Parameters, p)
		}
	}
	o.Responses["default"] = payload{"Why it did not succeed.", map[string]media{"application/problem+json": {reference("Problem")}}}
	if d.Paths[o.Path] == nil {
		d.Paths[o.Path] = map[string]*operation{}
	}
	d.Paths[o.Path][strings.ToLower(o.Method)] = &o
	d.operations = append(d.operations, &o)
}

func results() map[string]payload {
	return map[string]payload{
		"200": {"The plan was reached. As a stream, each event's data is a Result.", map[string]media{jsonMedia: {reference("Result")}, eventStream: {textSchema}}},
		"202": {"The plan ends at accepted, or the request is a duplicate with hops pending.", map[string]media{jsonMedia: {reference("Result")}}},
	}
}

func reading(path, id, summary string, schema json.RawMessage) operation {
	return operation{Method: "GET", Path: path, ID: id, Summary: summary, Responses: map[string]payload{
		"200": {"What was asked for.", map[string]media{jsonMedia: {schema}}},
	}}
}

func reference(name string) json.RawMessage {
	return fmt.Appendf(nil, `{"$ref":"#/components/schemas/%s"}`, name)
}

func itemSchema(field string, t reflect.Type) json.RawMessage {
	return fmt.Appendf(nil, `{"type":"object","required":["id","version",%[1]q],"properties":{"id":{"type":"string"},"version":{"type":"integer"},%[1]q:%[2]s}}`,
		field, jsonschema.ForOutput(t))
}

func listSchema(item json.RawMessage) json.RawMessage {
	return fmt.Appendf(nil, `{"type":"object","required":["items"],"properties":{"items":{"type":"array","items":%s},"next":{"type":"string"}}}`, item)
}
