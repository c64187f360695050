// Package httpapi serves a node's exposed commands and reads over HTTP. docs/http.md describes
// the routes. Package server runs it for you; use this one to mount it in a server of your own.
package httpapi

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/web"
)

// Config says who may call. The zero value lets in anonymous callers, on loopback only.
type Config struct {
	// Authenticate says who sent a request; package auth has some. If its error is a
	// [baton.Error] the caller gets that, and otherwise a 401 that tells nothing.
	Authenticate func(*http.Request) (baton.Principal, error)
	// AllowOrigins names the other sites, such as "https://app.example.com", whose pages may call.
	AllowOrigins []string
	// AllowHosts names the hosts that a request on loopback may be for, besides loopback's own:
	// those of a proxy on the same machine. "*" allows all. Without Authenticate, all whom that
	// proxy lets through are let in.
	AllowHosts []string
	// Ready answers the readiness probe; [baton.Node.Ready] if nil.
	Ready func() error
}

type api struct {
	Config
	node     *baton.Node
	context  string
	document func() *document
}

// New returns the API of a node. To mount it under a prefix, use [http.StripPrefix]. Its server
// should have a ReadTimeout, and no WriteTimeout: the handler sets one for each answer.
func New(node *baton.Node, config Config) (http.Handler, error) {
	guard, err := web.NewGuard(config.AllowOrigins, config.AllowHosts)
	if err != nil {
		return nil, fmt.Errorf("httpapi: %w", err)
	}
	if config.Ready == nil {
		config.Ready = node.Ready
	}
	return guard.Wrap(&api{
		Config: config, node: node, context: node.App().Context(),
		document: sync.OnceValue(func() *document { return describe(node.App().Describe(), config.Authenticate != nil) }),
	}), nil
}

// ServeHTTP routes by hand, since a ServeMux would redirect some ids and allocate for all.
func (a *api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	challenge := web.Bearer
	switch r.URL.Path {
	case "/_baton/live", "/_baton/ready":
		a.probe(w, r)
		return
	case docsPath:
		challenge = web.Basic
	}
	principal, ok := web.Identify(w, r, a.Authenticate, challenge)
	if !ok {
		return
	}
	var room [6]string
	path, err := segments(r.URL, room[:0])
	switch reads := isRead(r); {
	case r.URL.Path == "/" && reads:
		w.Header().Set("Location", "."+docsPath) // relative, so that it keeps a prefix
		w.WriteHeader(http.StatusFound)
	case r.URL.Path == docsPath && reads:
		a.serveDocs(w)
	case r.URL.Path == "/openapi.json" && reads:
		web.WriteJSON(w, http.StatusOK, a.document())
	case len(path) < 2 || !strings.EqualFold(path[0], a.context):
		a.noRoute(w, r)
	case err != nil:
		web.Refuse(w, err)
	default:
		a.route(w, r, a.node.Outside(principal), path[1], path[2:])
	}
}

// route serves /{context}/{name}/{rest...}.
func (a *api) route(w http.ResponseWriter, r *http.Request, caller baton.Caller, name string, rest []string) {
	views, post := strings.EqualFold(name, "views"), r.Method == http.MethodPost
	switch {
	case post && !views && len(rest) == 2:
		execute(w, r, caller, baton.Command{Aggregate: name, ID: rest[0], Name: rest[1]})
	case post && !views && len(rest) == 1:
		execute(w, r, caller, baton.Command{Aggregate: name, Name: rest[0]})
	case !isRead(r):
		wrongMethod(w, r, !views && (len(rest) == 1 || len(rest) == 2))
	case views && len(rest) == 1:
		read(w, r, caller, baton.Query{Kind: baton.QueryDocuments, Name: rest[0]})
	case views && len(rest) == 2:
		read(w, r, caller, baton.Query{Kind: baton.QueryDocument, Name: rest[0], ID: rest[1]})
	case views:
		a.noRoute(w, r)
	case len(rest) == 0:
		read(w, r, caller, baton.Query{Kind: baton.QueryStates, Name: name})
	case len(rest) == 1:
		read(w, r, caller, baton.Query{Kind: baton.QueryState, Name: name, ID: rest[0]})
	case len(rest) == 2 && rest[1] == "events":
		read(w, r, caller, baton.Query{Kind: baton.QueryEvents, Name: name, ID: rest[0]})
	case len(rest) == 3 && rest[1] == "requests":
		follow(w, r, caller, baton.Ref{Aggregate: name, ID: rest[0]}, rest[2])
	default:
		a.noRoute(w, r)
	}
}

func isRead(r *http.Request) bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

// segments appends a URL's decoded path segments to path, as many as it has room for.
func segments(u *url.URL, path []string) ([]string, *baton.Error) {
	text, escaped := u.Path, false
	// Not EscapedPath, which turns %2F into a separator if the path also has raw UTF-8.
	if decoded, _ := url.PathUnescape(u.RawPath); u.RawPath != "" && decoded == u.Path {
		text, escaped = u.RawPath, true
	}
	for segment := range strings.SplitSeq(strings.TrimPrefix(text, "/"), "/") {
		if escaped {
			segment, _ = url.PathUnescape(segment)
		}
		if path = append(path, segment); len(path) == cap(path) {
			break
		}
	}
	if slices.Contains(path, "") {
		return path, baton.ErrMalformedRequest.Withf("the path has an empty segment: an id is missing, or there is a slash too many")
	}
	return path, nil
}

func (a *api) noRoute(w http.ResponseWriter, r *http.Request) {
	p := web.ProblemOf(baton.ErrMalformedRequest.Withf("there is no route %s %.200q; routes begin with /%s/, and %s lists them", r.Method, r.URL.Path, a.context, docsPath))
	p.Status = http.StatusNotFound
	p.Write(w)
}

func wrongMethod(w http.ResponseWriter, r *http.Request, takesPost bool) {
	w.Header().Set("Allow", "GET, HEAD")
	if takesPost {
		w.Header().Set("Allow", "GET, HEAD, POST")
	}
	p := web.ProblemOf(baton.ErrMalformedRequest.Withf("%.20s is not for this path; a command is POST /{context}/{aggregate}/{id}/{command}, and a read is GET", r.Method))
	p.Status = http.StatusMethodNotAllowed
	p.Write(w)
}

type health struct {
	Status  string `json:"status"`
	Context string `json:"context"`
}

func (a *api) probe(w http.ResponseWriter, r *http.Request) {
	status := strings.TrimPrefix(r.URL.Path, "/_baton/")
	if status == "ready" {
		if err := a.Ready(); err != nil {
			// Anyone may ask, so the cause is left to the admin port.
			p := web.ProblemOf(core.AsError(err, baton.ErrUnavailable).Withf("the node is not ready"))
			p.Status = http.StatusServiceUnavailable
			p.Write(w)
			return
		}
	}
	web.WriteJSON(w, http.StatusOK, health{status, a.context})
}
