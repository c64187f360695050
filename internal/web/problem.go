// Package web is what baton's HTTP ports have in common: their answers and their guards.
package web

import (
	"bytes"
	"net/http"
	"sync"
	"time"

	"github.com/baton-go/baton/internal/codec"
	"github.com/baton-go/baton/internal/core"
)

// WriteTimeout is how long a client has to take one answer, or one event of a stream.
const WriteTimeout = 30 * time.Second

// Header values are shared, so that setting one allocates nothing.
var (
	jsonType    = []string{"application/json"}
	problemType = []string{"application/problem+json"}
	oneSecond   = []string{"1"}
)

// A Problem is an error as RFC 9457 has it.
type Problem struct {
	Type       string           `json:"type"`
	Title      string           `json:"title"`
	Status     int              `json:"status"`
	Detail     string           `json:"detail"`
	Code       string           `json:"code"`
	Violations []core.Violation `json:"violations,omitempty"`
	Retry      bool             `json:"retry"`
	Result     *core.Result     `json:"result,omitzero"`
}

// ProblemOf returns an error's problem, without a result.
func ProblemOf(err *core.Error) *Problem {
	return &Problem{
		Type: "urn:baton:error:" + err.Code, Status: err.HTTPStatus(),
		Detail: err.Message, Code: err.Code, Violations: err.Violations, Retry: err.Retry,
	}
}

// Err is the error that the problem was made of.
func (p *Problem) Err() *core.Error {
	return &core.Error{Code: p.Code, Message: p.Detail, Violations: p.Violations, Retry: p.Retry}
}

// Write answers with the problem.
func (p *Problem) Write(w http.ResponseWriter) {
	p.Title = http.StatusText(p.Status)
	if p.Retry {
		w.Header()["Retry-After"] = oneSecond
	}
	write(w, p.Status, problemType, p)
}

// Refuse answers with an error's problem.
func Refuse(w http.ResponseWriter, err *core.Error) { ProblemOf(err).Write(w) }

// WriteJSON answers with a value.
func WriteJSON[T any](w http.ResponseWriter, status int, value T) { write(w, status, jsonType, value) }

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func write[T any](w http.ResponseWriter, status int, contentType []string, value T) {
	const keptBytes = 64 << 10
	body := buffers.Get().(*bytes.Buffer)
	if err := codec.Write(body, value); err != nil {
		Refuse(w, core.ErrFailed.Withf("the answer could not be written as JSON"))
		return
	}
	body.WriteByte('\n')
	w.Header()["Content-Type"] = contentType
	LimitWrite(w)
	w.WriteHeader(status)
	_, _ = w.Write(body.Bytes()) // a client that has gone needs no answer
	if body.Reset(); body.Cap() <= keptBytes {
		buffers.Put(body)
	}
}

// LimitWrite gives the client [WriteTimeout] from now, if the server has deadlines.
func LimitWrite(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(WriteTimeout))
}

// Flush sends a stream's events, and lifts the limit of [LimitWrite]: on HTTP/2 that would reset
// the stream even while it has nothing to write.
func Flush(w http.ResponseWriter) error {
	control := http.NewResponseController(w)
	err := control.Flush()
	_ = control.SetWriteDeadline(time.Time{})
	return err
}
