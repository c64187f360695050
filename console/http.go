package console

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"
	"strconv"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/internal/codec"
	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/web"
)

// A handler that returns an error must not have written anything.
type handler func(http.ResponseWriter, *http.Request) error

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := h(w, r); err != nil {
		web.Refuse(w, core.AsError(err, baton.ErrFailed))
	}
}

// answer serves what get returns, as JSON.
func answer[T any](get func(*http.Request) (T, error)) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		value, err := get(r)
		if err == nil {
			web.WriteJSON(w, http.StatusOK, value)
		}
		return err
	}
}

// maxBody leaves room for a command's address around its body.
const maxBody = baton.MaxBody + 16<<10

func decode[T any](w http.ResponseWriter, r *http.Request) (value T, err error) {
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if errors.As(err, new(*http.MaxBytesError)) {
		return value, baton.ErrTooLarge.Withf("the body is over %d bytes long", maxBody)
	}
	if err != nil {
		return value, baton.ErrMalformedRequest.Withf("the body was cut short")
	}
	if err := codec.UnmarshalInput(bytes.TrimPrefix(data, []byte("\uFEFF")), &value); err != nil {
		path, problem := codec.Explain(err)
		return value, baton.ErrMalformedRequest.Withf("%s %s", cmp.Or(path, "the body"), problem)
	}
	return value, nil
}

// refOf reads the aggregate that a query names.
func refOf(r *http.Request) baton.Ref {
	query := r.URL.Query()
	return baton.Ref{Aggregate: query.Get("aggregate"), Tenant: query.Get("tenant"), ID: query.Get("id")}
}

// number reads a positive query parameter.
func number(r *http.Request, name string, absent uint64) (uint64, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return absent, nil
	}
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil || n == 0 {
		return 0, baton.ErrMalformedRequest.Withf("%s must be a whole number, 1 or more", name)
	}
	return n, nil
}

// limit reads the size of a page, and cuts it to most.
func limit(r *http.Request, absent, most uint64) (int, error) {
	n, err := number(r, "limit", absent)
	return int(min(n, most)), err
}
