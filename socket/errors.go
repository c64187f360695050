package socket

import (
	"context"
	"errors"
	"fmt"
	"syscall"
)

// A Result is the class of a failure. Test for one with errors.Is.
type Result string

// The results. docs/socket.md lists the errnos that come with each.
const (
	ErrBackpressured   Result = "backpressured"
	ErrNotConnected    Result = "not connected"
	ErrNotFound        Result = "not found"
	ErrNotAdmitted     Result = "not admitted"
	ErrNoData          Result = "no data"
	ErrTimedOut        Result = "timed out"
	ErrTerminated      Result = "terminated"
	ErrInvalidArgument Result = "invalid argument"
	ErrInvalidState    Result = "invalid state"
	ErrNotSupported    Result = "not supported"
	ErrOutOfMemory     Result = "out of memory"
	ErrAddressInUse    Result = "address in use"
	ErrConflict        Result = "conflict"
	ErrProtocol        Result = "protocol error"
	ErrRejected        Result = "rejected"
	ErrBusy            Result = "busy"
	ErrInternal        Result = "internal error"
)

func (r Result) Error() string { return string(r) }

// An Error is a failure of a call or of a request. It matches its Result,
// its Errno and any underlying error, such as a context's, under errors.Is.
type Error struct {
	Result Result
	Errno  syscall.Errno
	// Admitted is true for a request that failed after it was queued: the peer may have acted on it.
	Admitted bool

	cause error
}

func (e *Error) Error() string { return fmt.Sprintf("socket: %s: %v", e.Result, e.cause) }

// Unwrap returns the result, the errno and the cause.
func (e *Error) Unwrap() []error { return []error{e.Result, e.Errno, e.cause} }

func failure(result Result, errno syscall.Errno, format string, args ...any) *Error {
	return &Error{Result: result, Errno: errno, cause: fmt.Errorf(format, args...)}
}

func invalid(format string, args ...any) error {
	return failure(ErrInvalidArgument, syscall.EINVAL, format, args...)
}

// admitted returns a copy of e, as the outcome of a request.
func (e *Error) admitted() *Error {
	return &Error{Result: e.Result, Errno: e.Errno, Admitted: true, cause: e.cause}
}

// interrupted is the error of a call whose context has ended. A deadline counts as the call's own timeout.
func interrupted(ctx context.Context, timeout *Error) *Error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return failure(timeout.Result, timeout.Errno, "%w: %w", timeout.cause, ctx.Err())
	}
	return failure(ErrTerminated, syscall.ECANCELED, "%w", ctx.Err())
}

var (
	errClosed        = failure(ErrTerminated, syscall.ESHUTDOWN, "the socket is closed")
	errBlocked       = failure(ErrBackpressured, syscall.EAGAIN, "the peer is full, paused, at weight 0 or not connected yet")
	errNoSlot        = failure(ErrBackpressured, syscall.EAGAIN, "%d requests, wait tokens and unread completions are outstanding", maxSlots)
	errNoSlotToWait  = failure(ErrOutOfMemory, syscall.ENOMEM, "%w", errNoSlot.cause)
	errNoPeer        = failure(ErrNotConnected, syscall.ENOTCONN, "no peer that could take this is connected")
	errWeightZero    = failure(ErrNotAdmitted, syscall.ECONNREFUSED, "every peer that could take this is at weight 0")
	errNoData        = failure(ErrNoData, syscall.EAGAIN, "nothing has arrived")
	errRemoved       = failure(ErrNotFound, syscall.ENOENT, "the peer was disconnected on this side")
	errUnknownToken  = failure(ErrNotFound, syscall.ENOENT, "the reply token is unknown, used up or another peer's")
	errTokenBusy     = failure(ErrInvalidState, syscall.EBUSY, "another reply to this request is under way")
	errRequesterGone = failure(ErrNotConnected, syscall.EHOSTUNREACH, "the requester's connection has ended")
	errServing       = failure(ErrInvalidState, syscall.EBUSY, "Serve is already receiving from this socket")
	errTimedOut      = failure(ErrTimedOut, syscall.ETIMEDOUT, "no reply came in time").admitted()
	errPairLost      = failure(ErrNotConnected, syscall.EHOSTUNREACH, "the connection ended before the reply came").admitted()
	errBadErrorReply = failure(ErrProtocol, syscall.EPROTO, "the peer's error reply is malformed").admitted()
)

// An UnsentError is what Close returns if the linger ran out, or a peer left, before all was sent.
type UnsentError struct {
	Records  int // still queued, and now dropped
	Buffered int // bytes that the operating system had taken but not delivered, and may never; known on Linux
}

func (e *UnsentError) Error() string {
	return fmt.Sprintf("socket: closed with %d records unsent and %d bytes undelivered", e.Records, e.Buffered)
}

// An error reply has Linux's errnos, whatever the host.
const (
	wireAgain   = 11
	wireInvalid = 22
)

var wireErrors = map[uint32]Error{
	2:           {Result: ErrNotFound, Errno: syscall.ENOENT},
	wireAgain:   {Result: ErrBackpressured, Errno: syscall.EAGAIN},
	13:          {Result: ErrRejected, Errno: syscall.EACCES},
	14:          {Result: ErrInvalidArgument, Errno: syscall.EFAULT},
	16:          {Result: ErrBusy, Errno: syscall.EBUSY},
	17:          {Result: ErrConflict, Errno: syscall.EEXIST},
	wireInvalid: {Result: ErrInvalidArgument, Errno: syscall.EINVAL},
	71:          {Result: ErrProtocol, Errno: syscall.EPROTO},
	95:          {Result: ErrNotSupported, Errno: syscall.ENOTSUP},
	105:         {Result: ErrBackpressured, Errno: syscall.ENOBUFS},
	107:         {Result: ErrNotConnected, Errno: syscall.ENOTCONN},
	108:         {Result: ErrTerminated, Errno: syscall.ESHUTDOWN},
	110:         {Result: ErrTimedOut, Errno: syscall.ETIMEDOUT},
	111:         {Result: ErrRejected, Errno: syscall.ECONNREFUSED},
	113:         {Result: ErrNotConnected, Errno: syscall.EHOSTUNREACH},
	114:         {Result: ErrInvalidState, Errno: syscall.EALREADY},
	116:         {Result: ErrConflict, Errno: syscall.ESTALE},
	125:         {Result: ErrRejected, Errno: syscall.ECANCELED},
	156384763:   {Result: ErrInvalidState, Errno: syscall.EALREADY}, // zlink's EFSM
	156384764:   {Result: ErrProtocol, Errno: syscall.EPROTO},       // zlink's ENOCOMPATPROTO
	156384765:   {Result: ErrTerminated, Errno: syscall.ESHUTDOWN},  // zlink's ETERM
}

func remoteError(errno uint32) *Error {
	known, ok := wireErrors[errno]
	if !ok {
		known = Error{Result: ErrInternal, Errno: syscall.EIO}
	}
	return failure(known.Result, known.Errno, "the peer answered with errno %d", errno).admitted()
}
