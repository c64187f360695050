package core

import (
	"errors"
	"fmt"
	"net/http"
)

// An Error is why a command, a wait or a read did not succeed. Two Errors match, for
// [errors.Is], when their codes are equal, whichever transport they crossed.
type Error struct {
	Code       string      `json:"code"`
	Message    string      `json:"message"`
	Violations []Violation `json:"violations,omitempty"`
	// Retry says that sending the same request again, under the same request id, may succeed.
	Retry bool `json:"retry,omitzero"`

	cause error
}

// A Violation is one field's reason for being refused.
type Violation struct {
	Path    string `json:"path"`
	Code    string `json:"code"`
	Message string `json:"message"`
}

type codeFacts struct {
	status Status
	http   int
}

var reserved = map[string]codeFacts{}

func rejection(code string, httpStatus int, message string) *Error {
	reserved[code] = codeFacts{Rejected, httpStatus}
	return &Error{Code: code, Message: message}
}

func failure(code string, httpStatus int, message string) *Error {
	reserved[code] = codeFacts{Failed, httpStatus}
	return &Error{Code: code, Message: message, Retry: httpStatus != http.StatusInternalServerError}
}

// The runtime's codes. The root package documents them.
var (
	ErrInvalidWait      = rejection("wait.invalid", http.StatusBadRequest, "the wait plan is invalid")
	ErrMalformedRequest = rejection("request.malformed", http.StatusBadRequest, "the request is malformed")
	ErrMalformedCommand = rejection("command.malformed", http.StatusBadRequest, "the command's body is malformed")
	ErrInvalidCommand   = rejection("command.invalid", http.StatusBadRequest, "the command is invalid")
	ErrUnhandled        = rejection("command.unhandled", http.StatusBadRequest, "there is no such command")
	ErrTooLarge         = rejection("command.too-large", http.StatusRequestEntityTooLarge, "the command is too large")
	ErrUnauthenticated  = rejection("auth.unauthenticated", http.StatusUnauthorized, "credentials are missing or wrong")
	ErrForbidden        = rejection("auth.forbidden", http.StatusForbidden, "the caller may not do that")
	ErrNotFound         = rejection("aggregate.not-found", http.StatusNotFound, "there is no such aggregate")
	ErrNoSuchRequest    = rejection("request.not-found", http.StatusNotFound, "no outcome is recorded for that request id")
	ErrExists           = rejection("aggregate.exists", http.StatusConflict, "the aggregate already exists")
	ErrVersionMismatch  = rejection("aggregate.version-mismatch", http.StatusPreconditionFailed, "the aggregate is at another version")
	ErrRequestIDReused  = rejection("command.request-id-reused", http.StatusConflict, "the request id was used for another command or other values")
	ErrCommandSkipped   = rejection("command.skipped", http.StatusGone, "the command was parked, and an operator skipped it")

	ErrTimeout      = failure("wait.timeout", http.StatusGatewayTimeout, "the wait's deadline passed")
	ErrCanceled     = failure("wait.canceled", http.StatusRequestTimeout, "the caller stopped waiting")
	ErrPending      = failure("wait.pending", http.StatusAccepted, "the request is a duplicate, and its later hops were not awaited")
	ErrChainTooLong = failure("wait.too-large", http.StatusInternalServerError, "the chain has too many commands to wait for")
	ErrBusy         = failure("command.busy", http.StatusTooManyRequests, "the node is busy")
	ErrUnknown      = failure("command.unknown", http.StatusServiceUnavailable, "the command may or may not have committed")
	ErrClosing      = failure("node.closing", http.StatusServiceUnavailable, "the node is stopping")
	ErrOutdated     = failure("node.outdated", http.StatusServiceUnavailable, "this build does not know what another one wrote")
	ErrUnavailable  = failure("storage.unavailable", http.StatusServiceUnavailable, "the store is unavailable")
	ErrFailed       = failure("command.failed", http.StatusInternalServerError, "the command failed; the node's log has the cause")
	ErrParked       = failure("subscription.parked", http.StatusInternalServerError, "the subscription has parked the aggregate")
	ErrSkipped      = failure("subscription.skipped", http.StatusInternalServerError, "the subscription skipped this commit")
)

// Reserved reports whether a code is the runtime's, so that a domain may not use it.
func Reserved(code string) bool {
	_, ok := reserved[code]
	return ok
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }

// Is matches any Error with the same code.
func (e *Error) Is(target error) bool {
	other, ok := target.(*Error)
	return ok && other.Code == e.Code
}

// Unwrap returns the local cause, if any. A cause never leaves the process.
func (e *Error) Unwrap() error { return e.cause }

// Withf returns a copy with another message.
func (e *Error) Withf(format string, args ...any) *Error {
	other := *e
	other.Message = fmt.Sprintf(format, args...)
	return &other
}

// Because returns a copy of e that wraps a cause. The cause's text is not shown to callers.
func Because(e *Error, cause error) *Error {
	other := *e
	other.cause = cause
	return &other
}

// AsError returns the Error in err's chain, or else fallback wrapping err.
func AsError(err error, fallback *Error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return Because(fallback, err)
}

// Status is Rejected if a rule refused the request, and Failed for a technical cause.
func (e *Error) Status() Status { return e.facts().status }

// HTTPStatus is the status code that the error is served with.
func (e *Error) HTTPStatus() int { return e.facts().http }

func (e *Error) facts() codeFacts {
	if facts, ok := reserved[e.Code]; ok {
		return facts
	}
	if e.Retry {
		return codeFacts{Failed, http.StatusConflict}
	}
	return codeFacts{Rejected, http.StatusUnprocessableEntity}
}
