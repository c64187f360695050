package httpapi_test

import (
	"encoding/json"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/httpapi"
)

func validDocument(s *site) *openapi3.T {
	s.t.Helper()
	document, err := openapi3.NewLoader().LoadFromData([]byte(s.do("GET /openapi.json", "").want(200).body))
	if err == nil {
		err = document.Validate(s.t.Context())
	}
	if err != nil || document.OpenAPI != "3.1.0" {
		s.t.Fatal(err)
	}
	return document
}

func fits(schema *openapi3.SchemaRef, text string) error {
	var value any
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		return err
	}
	return schema.Value.VisitJSON(value, openapi3.EnableJSONSchema2020())
}

func TestOpenAPIDescribesWhatTheServiceDoes(t *testing.T) {
	document := validDocument(serveBank(t, httpapi.Config{}))
	s := serveBank(t, httpapi.Config{Authenticate: func(*http.Request) (baton.Principal, error) { return baton.Principal{}, nil }})
	if len(document.Security) != 0 || len(validDocument(s).Security) != 1 {
		t.Fatal("only a service with authentication should ask for a token")
	}
	for _, c := range []struct{ method, route, body string }{
		{"POST", "/bank/account/open", `{"owner":"O"}`},
		{"POST", "/bank/account/open", `{"owner":""}`},
		{"POST", "/bank/account/{id}/deposit", `{"amount":1}`},
		{"POST", "/bank/account/{id}/deposit", `{"amount":0}`},
		{"POST", "/bank/account/{id}/deposit", `{}`},
		{"POST", "/bank/account/{id}/withdraw", `{"amount":1,"extra":1}`},
		{"POST", "/bank/account/{id}/payroll", `{"payments":[]}`},
		{"POST", "/bank/account/{id}/payroll", `{"payments":[{"amount":1}]}`},
		{"POST", "/bank/account/{id}/schedule-deposit", `{"amount":1}`},
		{"GET", "/bank/account/{id}/requests/{requestId}", ""},
		{"GET", "/bank/account/{id}", ""},
		{"GET", "/bank/account/{id}/events", ""},
		{"GET", "/bank/account", ""},
		{"GET", "/bank/views/statement", ""},
		{"GET", "/bank/views/statement/{id}", ""},
	} {
		operation := document.Paths.Value(c.route).GetOperation(c.method)
		r := s.do(c.method+" "+strings.NewReplacer("{id}", "alice", "{requestId}", "k").Replace(c.route), c.body, "Idempotency-Key: k")
		if c.body != "" {
			if err := fits(operation.RequestBody.Value.Content.Get("application/json").Schema, c.body); (err == nil) != (r.status == http.StatusOK) {
				t.Errorf("%s %s: the service says %d, and the schema %v", c.route, c.body, r.status, err)
			}
		}
		response := operation.Responses.Status(r.status)
		if response == nil {
			response = operation.Responses.Default()
		}
		if err := fits(response.Value.Content.Get(r.header.Get("Content-Type")).Schema, r.body); err != nil {
			t.Errorf("%s: %s does not fit its schema: %v", c.route, r.body, err)
		}
	}
	validDocument(serve(t, newDesk().app, baton.Config{}, httpapi.Config{}))
}

func TestTheDocsPageLoadsNothingFromOutside(t *testing.T) {
	r := serveBank(t, httpapi.Config{}).do("GET /_baton/docs", "").want(200, "payments[].amount", "required, more than 0", "</html>")
	if link := regexp.MustCompile(`https?:|"//|<script`).FindString(r.body); link != "" || !strings.Contains(r.header.Get("Content-Security-Policy"), "default-src 'none'") {
		t.Fatalf("the page has %q, and the headers %v", link, r.header)
	}
}
