package httpapi_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/examples/bank"
	"github.com/baton-go/baton/httpapi"
)

func Example() {
	ctx := context.Background()
	node, err := baton.Open(ctx, bank.New().App, baton.Config{Store: "memory://"})
	if err != nil {
		log.Fatal(err)
	}
	defer node.Stop(ctx) //nolint:errcheck // nothing is under way

	api, err := httpapi.New(node, httpapi.Config{})
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle("/api/", http.StripPrefix("/api", api))

	call := func(method, path, body string) *httptest.ResponseRecorder {
		answer := httptest.NewRecorder()
		mux.ServeHTTP(answer, httptest.NewRequest(method, "http://localhost/api"+path, strings.NewReader(body)))
		return answer
	}
	fmt.Println(call(http.MethodPost, "/bank/account/alice/open", `{"owner": "Alice", "balance": 100}`).Code)
	fmt.Println(call(http.MethodGet, "/bank/account/alice", "").Body)
	// Output:
	// 200
	// {"id":"alice","version":1,"state":{"owner":"Alice","balance":100,"frozen":false}}
}
