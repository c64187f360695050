package wire

import (
	"time"

	"github.com/baton-go/baton/internal/core"
)

// Forward encodes a command for its partition's owner.
func Forward(command *core.Command, now time.Time) *Message {
	m := newMessage(KindForward)
	m.command(command, now)
	return m
}

// ReadForward decodes what Forward made, into a zero command. Its deadlines count from now.
func ReadForward(data []byte, command *core.Command, now time.Time) error {
	c := newReader(data, KindForward)
	c.command(command, now)
	command.Stream = core.StreamOf(command.Ref)
	return c.end()
}

func (c *coder) command(command *core.Command, now time.Time) {
	blob(c, &command.Body)
	c.id(&command.ID)
	text(c, &command.RequestID)
	c.ref(&command.Ref)
	text(c, &command.Name)
	c.bool(&command.Expect)
	number(c, &command.ExpectedVersion)
	number(c, &command.Source)
	text(c, &command.Principal.Subject)
	text(c, &command.Principal.Tenant)
	for i := range list(c, &command.Principal.Roles, 1) {
		text(c, &command.Principal.Roles[i])
	}
	c.id(&command.Correlation)
	text(c, &command.Cause)
	text(c, &command.Trace)
	c.bool(&command.InDoubt)

	if c.flag(!command.Deadline.IsZero()) {
		left := command.Deadline.Sub(now)
		if number(c, &left); c.reading {
			command.Deadline = now.Add(left)
		}
	}
	if w := &command.Wait; c.flag(w.Node != "") {
		text(c, &w.Node)
		number(c, &w.ID)
		text(c, &w.Route)
		left := w.Deadline - now.UnixMilli()
		if number(c, &left); c.reading {
			w.Deadline = now.UnixMilli() + left
		}
	}
}

// Return encodes the answer of a node that will not finish a forward. InDoubt says that the
// command may have committed all the same.
func Return(inDoubt bool) *Message {
	m := newMessage(KindReturn)
	m.flag(inDoubt)
	return m
}

// ReadReturn decodes what Return made.
func ReadReturn(data []byte) (inDoubt bool, err error) {
	c := newReader(data, KindReturn)
	c.bool(&inDoubt)
	return inDoubt, c.end()
}

// News encodes the hint that the roster has changed.
func News() *Message { return newMessage(KindNews) }
