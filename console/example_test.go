package console_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/auth"
	"github.com/baton-go/baton/console"
	"github.com/baton-go/baton/examples/bank"
)

// The console asks for no credential, so this puts it behind one.
func Example() {
	ctx := context.Background()
	node, err := baton.Open(ctx, bank.New().App, baton.Config{Store: "memory://"})
	if err != nil {
		log.Fatal(err)
	}
	defer node.Stop(ctx) //nolint:errcheck // nothing is under way

	operators, err := auth.Tokens(map[string]baton.Principal{"6f1c0b9e2d7a4c53a8e1": {Subject: "olga"}})
	if err != nil {
		log.Fatal(err)
	}
	pages, err := console.New(node, console.Config{Operator: func(r *http.Request) string { return auth.PrincipalOf(r).Subject }})
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle("/ops/", auth.Require(operators, http.StripPrefix("/ops", pages)))

	request, answer := httptest.NewRequest(http.MethodGet, "/ops/api/health", nil), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer 6f1c0b9e2d7a4c53a8e1")
	mux.ServeHTTP(answer, request)
	fmt.Println(answer.Code, answer.Body)
	// Output: 200 {"healthy":true,"problems":[]}
}
