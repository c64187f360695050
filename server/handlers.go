package server

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/auth"
	"github.com/baton-go/baton/console"
	"github.com/baton-go/baton/httpapi"
	"github.com/baton-go/baton/internal/web"
)

func (s *service) apiHandler(authenticate auth.Authenticator) (http.Handler, error) {
	origins, hosts := s.flags.allowOrigins, s.api.hosts(s.flags.allowHosts)
	guard, err := web.NewGuard(origins, hosts)
	if err != nil {
		return nil, usageError{fmt.Errorf("--allow-origin or --allow-host: %w", err)}
	}
	handler, err := httpapi.New(s.node, httpapi.Config{Authenticate: authenticate, AllowOrigins: origins, AllowHosts: hosts, Ready: s.ready})
	if err != nil {
		return nil, err
	}
	// Where both match, the route that needs a credential wins.
	handler = s.withRoutes(handler, s.publicRoutes, guard.Wrap)
	handler = s.withRoutes(handler, s.routes, func(mux http.Handler) http.Handler { return guard.Wrap(auth.Require(authenticate, mux)) })
	for _, wrap := range slices.Backward(s.middleware) {
		handler = wrap(handler)
	}
	return handler, nil
}

// withRoutes serves users' routes, protected, and leaves the rest to next. A pattern as wide as
// "/" does not hide the API; one that names a path inside it does replace that path.
func (s *service) withRoutes(next http.Handler, routes []func(*http.ServeMux, *baton.Node), protect func(http.Handler) http.Handler) http.Handler {
	if len(routes) == 0 {
		return next
	}
	mux := http.NewServeMux()
	for _, add := range routes {
		add(mux, s.node)
	}
	protected, reserved := protect(mux), []string{"/" + s.app.Context() + "/", "/_baton/", "/openapi.json"}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, pattern := mux.Handler(r)
		hides := func(prefix string) bool {
			return strings.HasPrefix(r.URL.Path, prefix) && !strings.Contains(pattern, prefix)
		}
		if pattern == "" || slices.ContainsFunc(reserved, hides) {
			next.ServeHTTP(w, r)
		} else {
			protected.ServeHTTP(w, r)
		}
	})
}

func (s *service) ready() error {
	if s.stopping.Load() {
		return baton.ErrClosing
	}
	return s.node.Ready()
}

func (s *service) adminHandler(authenticate auth.Authenticator) (http.Handler, error) {
	var hosts []string
	if authenticate != nil { // without a token, a proxy meant for the API must not open this port too
		hosts = s.admin.hosts(s.flags.allowHosts)
	}
	guard, err := web.NewGuard(nil, hosts)
	if err != nil {
		return nil, err
	}
	pages, err := console.New(s.node, console.Config{Logger: s.logger, SendAnything: authenticate != nil})
	if err != nil {
		return nil, err
	}
	return guard.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, ok := web.Identify(w, r, authenticate, web.Basic); ok {
			pages.ServeHTTP(w, r)
		}
	})), nil
}
