package wire

import "github.com/baton-go/baton/internal/core"

// Result encodes the answer to a forward or to a client's request.
func Result(r *core.Result) *Message {
	m := newMessage(KindResult)
	m.result(r)
	return m
}

// ReadResult decodes what Result made, into a zero r.
func ReadResult(data []byte, r *core.Result) error {
	c := newReader(data, KindResult)
	c.result(r)
	return c.end()
}

// Signal encodes a hop for whoever waits under an id: another node's wait, or a client's stream.
func Signal(id uint64, r *core.Result) *Message {
	m := newMessage(KindSignal)
	number(&m.coder, &id)
	m.result(r)
	return m
}

// ReadSignal decodes what Signal made, into a zero r.
func ReadSignal(data []byte, r *core.Result) (id uint64, err error) {
	c := newReader(data, KindSignal)
	number(&c, &id)
	c.result(r)
	return id, c.end()
}

func (c *coder) result(r *core.Result) {
	blob(c, &r.Results)
	text(c, &r.Status)
	c.hop(&r.Hop)
	c.ref(&r.Ref)
	text(c, &r.Command)
	c.id(&r.CommandID)
	text(c, &r.RequestID)
	c.id(&r.CorrelationID)
	number(c, &r.Version)
	text(c, &r.Committed)
	c.bool(&r.Duplicate)
	c.bool(&r.Unchanged)
	c.bool(&r.Durable)
	c.bool(&r.ChainEnded)
	c.time(&r.Time)
	for i := range list(c, &r.Derived, 16) {
		c.id(&r.Derived[i])
	}
	for i := range list(c, &r.Pending, 3) {
		c.hop(&r.Pending[i])
	}
	for i := range list(c, &r.Unsettled, 23) {
		c.id(&r.Unsettled[i].CommandID)
		c.ref(&r.Unsettled[i].Ref)
		c.hop(&r.Unsettled[i].Hop)
	}
	if c.flag(r.Error != nil) {
		if c.reading {
			r.Error = new(core.Error)
		}
		c.error(r.Error)
	}
}

func (c *coder) hop(h *core.Hop) {
	text(c, &h.Stage)
	text(c, &h.Context)
	text(c, &h.Subscription)
}

func (c *coder) ref(r *core.Ref) {
	text(c, &r.Context)
	text(c, &r.Aggregate)
	text(c, &r.Tenant)
	text(c, &r.ID)
}

func (c *coder) error(e *core.Error) {
	text(c, &e.Code)
	text(c, &e.Message)
	c.bool(&e.Retry)
	for i := range list(c, &e.Violations, 3) {
		text(c, &e.Violations[i].Path)
		text(c, &e.Violations[i].Code)
		text(c, &e.Violations[i].Message)
	}
}
