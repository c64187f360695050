package apicmd

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/cmd/baton/internal/terminal"
	"github.com/baton-go/baton/internal/codec"
	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/web"
)

const (
	maxCallers = 4096
	// silence is how long a service may take past a call's own timeout, which is a minute at most by default.
	silence = 70 * time.Second
)

// An api is a service's HTTP API. Its errors are a *baton.Error if the service refused.
type api struct {
	transport     *http.Transport
	base, context string
	authorization string
}

// connect asks the service for its context's name, which every route begins with.
func (a *api) connect(ctx context.Context, address, token string) (err error) {
	if a.base, err = terminal.BaseURL(address, "--url", "--token or BATON_TOKEN"); err != nil {
		return err
	}
	if token != "" {
		a.authorization = "Bearer " + token
	}
	a.transport = http.DefaultTransport.(*http.Transport).Clone()
	a.transport.MaxIdleConns, a.transport.MaxIdleConnsPerHost, a.transport.DisableCompression = 0, maxCallers, true

	live, err := getJSON[struct {
		Context string `json:"context"`
	}](ctx, a, "/_baton/live")
	if a.context = live.Context; err == nil && a.context == "" || errors.Is(err, baton.ErrUnauthenticated) {
		return a.notTheAPI("answers")
	}
	return err
}

func (a *api) notTheAPI(answer string) error {
	return terminal.Exit(terminal.Unreachable, "%s %s, but not as a service's API does; give its --listen address with --url, not its --admin", a.base, answer)
}

// route is the path of segments within the context.
func (a *api) route(segments ...string) string {
	path := "/" + a.context
	for _, segment := range segments {
		path += "/" + url.PathEscape(segment)
	}
	return path
}

// do returns any answer. It follows no redirect, which would turn a command into a read.
func (a *api) do(ctx context.Context, method, path string, header http.Header, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, a.base+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if request.Header = header; a.authorization != "" {
		header.Set("Authorization", a.authorization)
	}
	response, err := a.transport.RoundTrip(request)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return nil, terminal.Exit(terminal.Unreachable, "cannot trust %s: %v; to trust its authority, set SSL_CERT_FILE", a.base, err)
	}
	if err != nil {
		return nil, terminal.Exit(terminal.Unreachable, "cannot reach %s: %v; start the service (try `baton demo`), or give its address with --url", a.base, err)
	}
	return response, nil
}

// decode reads an answer into value. A problem is returned as well as its error.
func decode[T any](a *api, response *http.Response, value *T) (*web.Problem, error) {
	data, err := io.ReadAll(response.Body)
	var problem web.Problem
	switch {
	case err != nil:
		return nil, terminal.Exit(terminal.Unreachable, "the answer of %s was cut short: %v", a.base, err)
	case response.StatusCode/100 == 2 && codec.Unmarshal(data, value) == nil:
		return nil, nil
	case codec.Unmarshal(data, &problem) == nil && problem.Code != "":
		return &problem, problem.Err()
	case bytes.Contains(data, []byte("HTTPS server")):
		return nil, terminal.Exit(terminal.Unreachable, "%s uses TLS; give --url as an https:// URL", a.base)
	}
	return nil, a.notTheAPI("answers " + response.Status)
}

func getJSON[T any](ctx context.Context, a *api, path string) (value T, err error) {
	ctx, cancel := context.WithTimeout(ctx, silence)
	defer cancel()
	response, err := a.do(ctx, http.MethodGet, path, http.Header{}, nil)
	if err != nil {
		return value, err
	}
	defer response.Body.Close()
	_, err = decode(a, response, &value)
	return value, err
}

// explain gives a refusal its exit code, and says what to do next where the message does not.
func (a *api) explain(err error) error {
	refusal, ok := errors.AsType[*baton.Error](err)
	if !ok {
		return err
	}
	code, advice := terminal.Refused, ""
	switch {
	case refusal.Status() == baton.Failed:
		code = terminal.Unfinished
	case refusal.Is(baton.ErrUnauthenticated):
		advice = "; give a token with --token or BATON_TOKEN"
	case refusal.Is(baton.ErrUnhandled):
		advice = "; " + a.base + "/_baton/docs lists the commands"
	}
	for _, v := range refusal.Violations[min(1, len(refusal.Violations)):] {
		advice += "; " + v.Path + " " + v.Message
	}
	return terminal.Exit(code, "%v%s", refusal, advice)
}

// checkID refuses what cannot go in a path or a header.
func checkID(what, id string, optional bool) *baton.Error {
	if optional && id == "" {
		return nil
	}
	return core.CheckID(what, id)
}
