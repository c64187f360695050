package admincmd

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/cmd/baton/internal/terminal"
	"github.com/baton-go/baton/internal/codec"
	"github.com/baton-go/baton/internal/web"
)

const defaultAddress = "127.0.0.1:8081"

// An Admin is a service's admin port, as the flags and the environment give it.
type Admin struct{ address, token string }

// AddFlags adds --admin and --admin-token. The environment is read later, so help shows no token.
func (a *Admin) AddFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.address, "admin", "", "the service's admin `address` or URL (default $BATON_ADMIN, or "+defaultAddress+")")
	cmd.Flags().StringVar(&a.token, "admin-token", "", "the admin port's `token` (default $BATON_ADMIN_TOKEN)")
}

var client = func() *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.ResponseHeaderTimeout = time.Minute
	// A redirect would turn an order into a read.
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}()

// Open reads a route under /api/. Its errors say what to do next.
func (a *Admin) Open(ctx context.Context, route string) (io.ReadCloser, error) {
	return a.do(ctx, http.MethodGet, route, nil)
}

func (a *Admin) do(ctx context.Context, method, route string, body []byte) (io.ReadCloser, error) {
	base, err := terminal.BaseURL(cmp.Or(terminal.Setting(a.address, "BATON_ADMIN"), defaultAddress), "--admin", "--admin-token or BATON_ADMIN_TOKEN")
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, base+"/api/"+route, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if token := terminal.Setting(a.token, "BATON_ADMIN_TOKEN"); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := client.Do(request)
	switch {
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return nil, terminal.Exit(terminal.Unreachable, "cannot trust %s: %v; to trust its authority, set SSL_CERT_FILE", base, errors.Unwrap(err))
	case err != nil:
		return nil, terminal.Exit(terminal.Unreachable, "cannot reach %s: %v; is the service running? Give its admin address with --admin or BATON_ADMIN", base, errors.Unwrap(err))
	case response.StatusCode/100 == 2 && !strings.HasPrefix(response.Header.Get("Content-Type"), "text/html"):
		return response.Body, nil
	}
	defer response.Body.Close()
	return nil, refusal(base, response)
}

func refusal(base string, response *http.Response) error {
	var problem web.Problem
	data, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10))
	_ = codec.Unmarshal(data, &problem) // whatever else answered leaves it empty
	switch {
	case response.StatusCode == http.StatusUnauthorized:
		return terminal.Exit(terminal.Refused, "%s needs its admin token, and got none or a wrong one; give it with --admin-token or BATON_ADMIN_TOKEN", base)
	case bytes.Contains(data, []byte("HTTPS server")):
		return terminal.Exit(terminal.Unreachable, "%s uses TLS; give --admin as an https:// URL", base)
	// The API port has problems too, but only the console gives each answer a policy.
	case problem.Code == "" || response.StatusCode == http.StatusNotFound && response.Header.Get("Content-Security-Policy") == "":
		return terminal.Exit(terminal.Unreachable, "%s answered %s, not as an admin port does; give the service's --admin address, not its --listen", base, response.Status)
	}
	return refused{problem.Err()}
}

// A refused is the service's own error, which can be told from others with [errors.Is].
type refused struct{ cause *baton.Error }

func (r refused) Error() string { return terminal.Printable(r.cause.Message) }

func (r refused) Unwrap() error { return r.cause }

// get reads a route's JSON.
func get[T any](s *session, route string) (value T, err error) {
	body, err := s.Open(s.cmd.Context(), route)
	if err != nil {
		return value, err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	if err == nil {
		err = codec.Unmarshal(data, &value)
	}
	if err != nil {
		return value, terminal.Exit(terminal.Unreachable, "the admin port's answer cannot be read: %v", err)
	}
	return value, nil
}

func post[T any](s *session, route string, value T) error {
	data, err := codec.Marshal(value)
	if err != nil {
		return terminal.Exit(terminal.Usage, "the arguments must be UTF-8")
	}
	body, err := s.do(s.cmd.Context(), http.MethodPost, route, data)
	if err != nil {
		return err
	}
	return body.Close()
}
