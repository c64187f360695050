package web

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/rs/cors"

	"github.com/baton-go/baton/internal/core"
)

// AnyHost, among a guard's hosts, allows all.
const AnyHost = "*"

// A Guard keeps a browser from being turned against a port: by another site's page, or by a
// name of that site's that resolves to loopback.
type Guard struct {
	origins, hosts []string
	cors           *cors.Cors
}

// NewGuard returns a guard that also lets in the pages of some origins, and some host names.
func NewGuard(origins, hosts []string) (*Guard, error) {
	g := &Guard{}
	for _, origin := range origins {
		origin = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(origin)), "/")
		u, err := url.Parse(origin)
		if err != nil || u.Host == "" || origin != u.Scheme+"://"+u.Host || strings.Contains(origin, "*") {
			return nil, fmt.Errorf("%q is not an origin; name each in full, such as https://app.example.com", origin)
		}
		// Browsers leave out a scheme's own port.
		g.origins = append(g.origins, strings.TrimSuffix(origin, map[string]string{"http": ":80", "https": ":443"}[u.Scheme]))
	}
	for _, host := range hosts {
		if strings.Contains(host, "/") {
			return nil, fmt.Errorf("%q is not a host name; give one such as api.example.com", host)
		}
		g.hosts = append(g.hosts, hostName(strings.TrimSpace(host)))
	}
	if len(g.origins) > 0 {
		g.cors = cors.New(cors.Options{
			AllowedOrigins: g.origins, AllowCredentials: true, MaxAge: 600,
			AllowedMethods: []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete},
			AllowedHeaders: []string{"*"}, ExposedHeaders: []string{"ETag", "Retry-After"},
		})
	}
	return g, nil
}

// Wrap returns next behind the guard.
func (g *Guard) Wrap(next http.Handler) http.Handler {
	if g.cors != nil {
		next = g.cors.Handler(next)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !g.allowsHost(r):
			Refuse(w, core.ErrForbidden.Withf("this loopback port does not answer to the host name %.80q; if that is a proxy's, allow it with --allow-host", r.Host))
		case !g.allowsPage(r):
			Refuse(w, core.ErrForbidden.Withf("another site's page may not call this port; to let one call the API, name it with --allow-origin"))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func (g *Guard) allowsHost(r *http.Request) bool {
	host := hostName(r.Host)
	return IsLoopback(host) || slices.Contains(g.hosts, host) || slices.Contains(g.hosts, AnyHost) || !OnLoopback(r)
}

func (g *Guard) allowsPage(r *http.Request) bool {
	origin, site := First(r.Header, "Origin"), First(r.Header, "Sec-Fetch-Site")
	switch {
	case site == "same-origin", site == "none", slices.Contains(g.origins, origin):
		return true
	case site != "": // a link may be followed, since its page learns nothing
		return r.Method == http.MethodGet && First(r.Header, "Sec-Fetch-Dest") == "document"
	}
	_, host, _ := strings.Cut(origin, "://")
	return origin == "" || strings.EqualFold(host, r.Host)
}

// First is [http.Header.Get] for a name that is already canonical.
func First(header http.Header, name string) string {
	if values := header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

func hostName(hostPort string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: hostPort}).Hostname()), ".")
}

// IsLoopback reports whether a host can only mean this machine.
func IsLoopback(host string) bool {
	if host == "localhost" || strings.HasSuffix(host, ".localhost") {
		return true
	}
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback()
}

// OnLoopback reports whether a request came by loopback, or by no IP network at all.
func OnLoopback(r *http.Request) bool {
	local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return !ok || local.IP.IsLoopback()
}
