// Package auth turns a request's credential into a [baton.Principal]: by a list of tokens, or by
// checking a JWT. Package server sets these up from flags.
package auth

import (
	"context"
	"net/http"
	"strings"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/internal/web"
)

// An Authenticator says who sent a request. It must not read the body. If its error is a
// [baton.Error] the caller gets that, and otherwise a 401 that tells nothing.
type Authenticator = func(*http.Request) (baton.Principal, error)

var errNoToken = baton.ErrUnauthenticated.Withf("this service needs a credential; send the header Authorization: Bearer TOKEN")

// Token returns a request's bearer token or, as that is all a browser can ask for, its Basic
// password. It is empty if there is neither.
func Token(r *http.Request) string {
	scheme, token, _ := strings.Cut(web.First(r.Header, "Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		_, token, _ = r.BasicAuth()
	}
	return strings.TrimSpace(token)
}

// First returns an authenticator that tries one after another. If all refuse, the error is the last's.
func First(first Authenticator, others ...Authenticator) Authenticator {
	return func(r *http.Request) (baton.Principal, error) {
		principal, err := first(r)
		for i := 0; err != nil && i < len(others); i++ {
			principal, err = others[i](r)
		}
		return principal, err
	}
}

type principalKey struct{}

// Require serves only the requests that authenticate accepts, and tells next who sent them by
// [PrincipalOf]. If authenticate is nil, it serves anonymous requests, on loopback only.
func Require(authenticate Authenticator, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if principal, ok := web.Identify(w, r, authenticate, web.Bearer); ok {
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), principalKey{}, principal)))
		}
	})
}

// PrincipalOf returns who sent a request that has passed [Require]. Any other is anonymous.
func PrincipalOf(r *http.Request) baton.Principal {
	principal, _ := r.Context().Value(principalKey{}).(baton.Principal)
	return principal
}
