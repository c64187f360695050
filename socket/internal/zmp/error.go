package zmp

import "fmt"

// A Code is the reason that an ERROR frame gives for closing a connection.
type Code uint8

// The codes of the protocol.
const (
	BadMagic         Code = 0x01
	BadVersion       Code = 0x02
	BadFlags         Code = 0x03
	TooLarge         Code = 0x04
	BadSocketType    Code = 0x05
	HandshakeTimeout Code = 0x06
	UnknownKind      Code = 0x07
	ZeroSequence     Code = 0x08
	BadMultipart     Code = 0x09
	Truncated        Code = 0x0A
	Other            Code = 0x7F
)

// An Error is a breach of the protocol, which ends the connection.
type Error struct {
	Code   Code
	Reason string
	Remote bool // the peer found it, and sent this as an ERROR frame
}

// Errorf returns an *Error.
func Errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Reason: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string {
	if e.Remote {
		return fmt.Sprintf("the peer says %q (code 0x%02x)", e.Reason, uint8(e.Code))
	}
	return fmt.Sprintf("%s (code 0x%02x)", e.Reason, uint8(e.Code))
}

// Frame encodes the error for the peer.
func (e *Error) Frame() []byte {
	reason := e.Reason[:min(len(e.Reason), 255)]
	return controlFrame(append([]byte{typeError, byte(e.Code), byte(len(reason))}, reason...))
}

func parseError(body []byte) error {
	if len(body) < 3 {
		return &Error{Code: Other, Remote: true}
	}
	return &Error{Code: Code(body[1]), Reason: string(body[3:]), Remote: true}
}
