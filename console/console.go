// Package console is the operator's side of a service: its pages, the API behind them, and
// Prometheus metrics. docs/operating.md describes all three.
//
// The handler reads every tenant's data, exposed or not, and asks for no credential.
// Package server puts it on the admin port, behind one. To mount it yourself, do the same:
//
//	mux.Handle("/ops/", requireOperator(http.StripPrefix("/ops", handler)))
package console

import (
	"cmp"
	"embed"
	"errors"
	"io/fs"
	"log/slog"
	"net/http"

	"github.com/baton-go/baton"
)

// Config is how a console behaves. The zero value is usable.
type Config struct {
	// ReadOnly refuses retry, skip, rebuild and sending commands.
	ReadOnly bool

	// SendAnything lets the operator send commands that are not exposed, or that their policies
	// would refuse. Set it only behind a credential.
	SendAnything bool

	// Operator names who made a request, for the log and as the subject of the commands that they
	// send. If it is nil or returns "", the name is "operator".
	Operator func(*http.Request) string

	// Logger gets a line for each change that an operator makes. It is [slog.Default] if nil.
	Logger *slog.Logger
}

//go:embed assets
var assets embed.FS

// Trusted types make the browser refuse any text that a script would have it parse as markup.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

type console struct {
	Config
	node *baton.Node
}

// New returns a node's console. It starts nothing, so there is nothing to close.
func New(node *baton.Node, config Config) (http.Handler, error) {
	if node == nil {
		return nil, errors.New("console: the node is nil")
	}
	config.Logger = cmp.Or(config.Logger, slog.Default())
	c := &console{config, node}
	pages, err := fs.Sub(assets, "assets")
	if err != nil {
		return nil, err
	}
	metrics, err := c.metrics()
	if err != nil {
		return nil, err
	}

	api := http.NewServeMux()
	api.Handle("GET /api/status", answer(c.status))
	api.HandleFunc("GET /api/health", c.health)
	api.Handle("GET /api/definitions", answer(c.definitions))
	api.Handle("GET /api/parked", answer(c.parked))
	api.Handle("GET /api/timers", answer(c.timers))
	api.Handle("GET /api/trace", answer(c.trace))
	api.Handle("GET /api/aggregates", answer(c.aggregates))
	api.Handle("GET /api/history", answer(c.history))
	api.Handle("GET /api/tail", handler(c.tail))
	api.Handle("GET /api/backup", handler(c.backup))
	api.Handle("POST /api/retry", c.change(c.order("retry", c.retry)))
	api.Handle("POST /api/skip", c.change(c.order("skip", c.skip)))
	api.Handle("POST /api/rebuild", c.change(c.order("rebuild", c.rebuild)))
	api.Handle("POST /api/send", c.change(c.send))

	mux := http.NewServeMux()
	mux.Handle("/api/", api)
	mux.Handle("/metrics", metrics)
	mux.Handle("/", http.FileServerFS(pages))
	return guard(mux), nil
}

// guard keeps other sites' pages from using an operator's browser, which holds their credential.
func guard(next http.Handler) http.Handler {
	var origins http.CrossOriginProtection
	return handler(func(w http.ResponseWriter, r *http.Request) error {
		header := w.Header()
		header.Set("Content-Security-Policy", contentSecurityPolicy)
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		if origins.Check(r) != nil {
			return baton.ErrForbidden.Withf("another site's page cannot make changes here")
		}
		next.ServeHTTP(w, r)
		return nil
	})
}

// change guards a route that alters the service.
func (c *console) change(next handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if c.ReadOnly {
			return baton.ErrForbidden.Withf("this console is read-only")
		}
		return next(w, r)
	}
}

func (c *console) operator(r *http.Request) string {
	var name string
	if c.Operator != nil {
		name = c.Operator(r)
	}
	return cmp.Or(name, "operator")
}
