package wire

import (
	"encoding/binary"

	"github.com/baton-go/baton/internal/core"
)

// MaxRequest is the most bytes in a client's request: room for the largest body, and its headers.
const MaxRequest = 1<<20 + 128<<10

// A Verb is what a client asks for.
type Verb uint8

// The verbs. Their numbers are part of the format.
const (
	Execute Verb = iota + 1
	Follow
	Read
)

// A Request is one call of a client. A Read is answered by a page, and all else, errors included,
// by a result.
type Request struct {
	Verb Verb
	// Stream, if not zero, asks for each hop that is reached as a signal with this id.
	Stream  uint64
	Ref     core.Ref
	Command string
	Body    []byte // JSON: the command's, or the query
	core.Call
	Headers []Header
}

// MaxHeaders is the most headers in a request.
const MaxHeaders = 256

// A Header is one value of what would be an HTTP header.
type Header struct{ Name, Value string }

// Refusal is the result of a request that no node has taken up.
func (r *Request) Refusal(err *core.Error) core.Result {
	command := core.Command{Ref: r.Ref, Name: r.Command, RequestID: r.RequestID, InDoubt: r.Verb == Follow}
	return command.Refusal(core.Accepted, err)
}

// Encode makes a message of the request.
func (r *Request) Encode() *Message {
	m := newMessage(KindRequest)
	m.request(r)
	return m
}

// ReadRequest decodes what Encode made, into a zero r.
func ReadRequest(data []byte, r *Request) error {
	c := newReader(data, KindRequest)
	c.request(r)
	return c.end()
}

func (c *coder) request(r *Request) {
	blob(c, &r.Body)
	number(c, &r.Verb)
	number(c, &r.Stream)
	c.ref(&r.Ref)
	text(c, &r.Command)
	text(c, &r.Wait)
	number(c, &r.Timeout)
	text(c, &r.RequestID)
	c.bool(&r.Expect)
	number(c, &r.ExpectedVersion)
	text(c, &r.Trace)
	if count, _ := binary.Uvarint(c.data); c.reading && count > MaxHeaders {
		c.fail() // a header decodes to many times its size
	}
	for i := range list(c, &r.Headers, 2) {
		text(c, &r.Headers[i].Name)
		text(c, &r.Headers[i].Value)
	}
}

// Page encodes the answer to a Read, which is JSON.
func Page(page []byte) *Message {
	m := newMessage(KindPage)
	blob(&m.coder, &page)
	return m
}

// ReadPage decodes what Page made.
func ReadPage(data []byte) (page []byte, err error) {
	c := newReader(data, KindPage)
	blob(&c, &page)
	return page, c.end()
}
