package auth_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/auth"
)

func Example() {
	authenticate, err := auth.Tokens(map[string]baton.Principal{
		"6f1c0b9e2d7a4c53a8e1": {Subject: "alice", Tenant: "acme"},
	})
	if err != nil {
		log.Fatal(err)
	}
	handler := auth.Require(authenticate, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		caller := auth.PrincipalOf(r)
		fmt.Println("serving", caller.Subject, "of", caller.Tenant)
	}))

	for _, token := range []string{"6f1c0b9e2d7a4c53a8e1", "a-guess"} {
		request, answer := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer "+token)
		handler.ServeHTTP(answer, request)
		fmt.Println(answer.Code)
	}
	// Output:
	// serving alice of acme
	// 200
	// 401
}
