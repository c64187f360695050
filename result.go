package baton

import (
	"fmt"
	"strings"

	"github.com/baton-go/baton/internal/core"
)

type (
	// A Ref names one aggregate.
	Ref = core.Ref
	// An ID names one command, everywhere and for ever.
	ID = core.ID
	// A Principal is who sent a command or asked for a read. The zero value is anonymous.
	Principal = core.Principal

	// A Result reports one hop of one command. docs/waits.md describes its fields.
	Result = core.Result
	// Results are the values that a decision put, as a JSON object.
	Results = core.Results
	// A Hop is a point in a command's chain.
	Hop = core.Hop
	// A Stage is how far a command has come.
	Stage = core.Stage
	// A Status says how a hop ended.
	Status = core.Status
	// A Commitment says whether the caller's own command committed.
	Commitment = core.Commitment
	// An Unsettled is a hop that one command of a chain has not reached.
	Unsettled = core.Unsettled

	// An Error is why a command, a wait or a read did not succeed. Errors match, for
	// [errors.Is], when their codes are equal, whichever transport they crossed.
	Error = core.Error
	// A Violation is one field's reason for being refused.
	Violation = core.Violation
)

// The stages.
const (
	Accepted  = core.Accepted
	Committed = core.Committed
	Handled   = core.Handled
	Settled   = core.Settled
)

// The statuses: a rule rejects, and a technical cause fails.
const (
	Succeeded = core.Succeeded
	Rejected  = core.Rejected
	Failed    = core.Failed
)

// The commitments.
const (
	CommittedYes     = core.Yes
	CommittedNo      = core.No
	CommittedUnknown = core.Unknown
)

// The runtime's errors, for [errors.Is]. docs/errors.md gives each one's code and what to do.
var (
	ErrInvalidWait      = core.ErrInvalidWait
	ErrMalformedRequest = core.ErrMalformedRequest
	ErrMalformedCommand = core.ErrMalformedCommand
	ErrInvalidCommand   = core.ErrInvalidCommand
	ErrUnhandled        = core.ErrUnhandled
	ErrTooLarge         = core.ErrTooLarge
	ErrUnauthenticated  = core.ErrUnauthenticated
	ErrForbidden        = core.ErrForbidden
	ErrNotFound         = core.ErrNotFound
	ErrNoSuchRequest    = core.ErrNoSuchRequest
	ErrExists           = core.ErrExists
	ErrVersionMismatch  = core.ErrVersionMismatch
	ErrRequestIDReused  = core.ErrRequestIDReused
	ErrCommandSkipped   = core.ErrCommandSkipped

	ErrTimeout      = core.ErrTimeout
	ErrCanceled     = core.ErrCanceled
	ErrPending      = core.ErrPending
	ErrChainTooLong = core.ErrChainTooLong
	ErrBusy         = core.ErrBusy
	ErrUnknown      = core.ErrUnknown
	ErrClosing      = core.ErrClosing
	ErrOutdated     = core.ErrOutdated
	ErrUnavailable  = core.ErrUnavailable
	ErrFailed       = core.ErrFailed
	ErrParked       = core.ErrParked
	ErrSkipped      = core.ErrSkipped
)

// Reject returns a decision's refusal. It is recorded, so a retry of the request gets it again.
// The code is for programs, such as "account.frozen", and must not be one of the runtime's.
func Reject(code, message string) error {
	if !core.IsName(code) || core.Reserved(code) {
		return fmt.Errorf("baton: %q cannot be a rejection's code", code)
	}
	return &Error{Code: code, Message: message}
}

// NotYet returns a refusal that is not recorded, so the same request is decided afresh when it
// is sent again. It suits a webhook that came before what it is about.
func NotYet(code string) error {
	err := Reject(code, "the command cannot be decided yet; send it again later")
	if refusal, ok := err.(*Error); ok { //nolint:errorlint // Reject wraps nothing
		refusal.Retry = true
	}
	return err
}

// storableText makes any text fit for an entry.
func storableText(text string) string {
	const limit = 4096
	return strings.ReplaceAll(strings.ToValidUTF8(text[:min(len(text), limit)], "\uFFFD"), "\x00", "\uFFFD")
}
