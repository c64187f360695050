package web

import (
	"net/http"

	"github.com/baton-go/baton/internal/core"
)

// The challenges. A browser answers Basic by asking for a password, which is taken as the token.
const (
	Bearer = `Bearer realm="baton"`
	Basic  = `Basic realm="baton", charset="UTF-8"`
)

// Identify returns who sent a request, or else refuses it and returns false. With no
// authenticator, callers on loopback are anonymous and all others are refused.
func Identify(w http.ResponseWriter, r *http.Request, authenticate func(*http.Request) (core.Principal, error), challenge string) (core.Principal, bool) {
	var refusal *core.Error
	switch {
	case authenticate != nil:
		principal, err := authenticate(r)
		if err == nil {
			return principal, true
		}
		refusal = core.AsError(err, core.ErrUnauthenticated)
	case OnLoopback(r):
		return core.Principal{}, true
	default:
		refusal = core.ErrUnauthenticated.Withf("this service has no authentication configured, so it only answers on loopback")
	}
	if refusal.HTTPStatus() == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", challenge)
	}
	Refuse(w, refusal)
	return core.Principal{}, false
}
