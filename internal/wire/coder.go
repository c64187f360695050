// Package wire is the binary encoding of what nodes send each other and their clients.
//
// A message is its format's version, its kind, and then its fields in a fixed order: numbers as
// varints, and texts and lists after their lengths. Times left travel as durations, so that the
// two ends' clocks need not agree. Each layout is one function, which both writes and reads.
package wire

import (
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/baton-go/baton/internal/core"
)

// Version is the format that this build writes. Any change to a layout raises it.
const Version = 1

// A Kind says what a message holds.
type Kind byte

// The kinds. Their numbers are part of the format.
const (
	KindForward Kind = iota + 1
	KindResult
	KindReturn
	KindSignal
	KindNews
	KindRequest
	KindPage
)

var (
	// ErrVersion means that a newer build wrote the message.
	ErrVersion = errors.New("the message is in a newer format")
	// ErrMalformed means that the bytes are not a message of the expected kind.
	ErrMalformed = errors.New("the message is malformed")
)

// KindOf returns a message's kind, or zero if this build cannot tell it.
func KindOf(data []byte) Kind {
	if len(data) < 2 || data[0] != Version {
		return 0
	}
	return Kind(data[1])
}

// A Message is an encoded message, in memory that is used again after Release.
type Message struct{ coder }

var messages = sync.Pool{New: func() any { return new(Message) }}

func newMessage(kind Kind) *Message {
	m := messages.Get().(*Message)
	m.data = append(m.data[:0], Version, byte(kind))
	return m
}

// Bytes is the message.
func (m *Message) Bytes() []byte { return m.data }

// Release ends the use of the message.
func (m *Message) Release() {
	if cap(m.data) <= 64<<10 {
		messages.Put(m)
	}
}

// A coder writes the values that it is shown, or reads into them. What it reads shares no memory
// with the message. After an error it reads zeros.
type coder struct {
	data    []byte // written so far, or still to be read
	reading bool
	err     error
	// texts is a copy of data as it was at the first text, so that all of them cost one allocation.
	// Layouts put large byte fields first, to keep them out of it.
	texts string
}

func newReader(data []byte, kind Kind) coder {
	switch {
	case KindOf(data) == kind:
		return coder{data: data[2:], reading: true}
	case len(data) > 0 && data[0] > Version:
		return coder{reading: true, err: ErrVersion}
	}
	return coder{reading: true, err: ErrMalformed}
}

func (c *coder) fail() {
	if c.data = nil; c.err == nil {
		c.err = ErrMalformed
	}
}

// end returns the error of the whole reading.
func (c *coder) end() error {
	if len(c.data) > 0 {
		c.fail()
	}
	return c.err
}

func number[N ~uint8 | ~uint64 | ~int64 | ~int](c *coder, n *N) {
	if !c.reading {
		c.data = binary.AppendUvarint(c.data, uint64(*n))
		return
	}
	value, size := binary.Uvarint(c.data)
	if size <= 0 || uint64(N(value)) != value {
		c.fail()
		return
	}
	*n, c.data = N(value), c.data[size:]
}

// length codes the length of a field whose items take at least itemSize bytes each.
func (c *coder) length(n, itemSize int) int {
	if number(c, &n); c.reading && (n < 0 || n > len(c.data)/itemSize) {
		c.fail()
		return 0
	}
	return n
}

// flag codes a value that the layout itself depends on, and returns it.
func (c *coder) flag(set bool) bool {
	var n uint8
	if set {
		n = 1
	}
	if number(c, &n); n > 1 {
		c.fail()
	}
	return n == 1
}

func (c *coder) bool(b *bool) {
	if set := c.flag(*b); c.reading {
		*b = set
	}
}

func text[S ~string](c *coder, s *S) {
	n := c.length(len(*s), 1)
	switch {
	case !c.reading:
		c.data = append(c.data, *s...)
	case n > 0:
		if c.texts == "" {
			c.texts = string(c.data)
		}
		start := len(c.texts) - len(c.data)
		*s, c.data = S(c.texts[start:start+n]), c.data[n:]
	}
}

func blob[B ~[]byte](c *coder, b *B) {
	n := c.length(len(*b), 1)
	switch {
	case !c.reading:
		c.data = append(c.data, *b...)
	case n > 0:
		*b, c.data = slices.Clone(c.data[:n]), c.data[n:]
	}
}

// list codes a list's length, and returns the list for its items to be coded.
func list[T any](c *coder, items *[]T, itemSize int) []T {
	if n := c.length(len(*items), itemSize); c.reading && n > 0 {
		*items = make([]T, n)
	}
	return *items
}

func (c *coder) id(id *core.ID) {
	switch {
	case !c.reading:
		c.data = append(c.data, id[:]...)
	case len(c.data) < len(id):
		c.fail()
	default:
		c.data = c.data[copy(id[:], c.data):]
	}
}

func (c *coder) time(t *time.Time) {
	seconds, nanoseconds := t.Unix(), int64(t.Nanosecond())
	number(c, &seconds)
	if number(c, &nanoseconds); c.reading {
		*t = time.Unix(seconds, nanoseconds).UTC()
	}
}
