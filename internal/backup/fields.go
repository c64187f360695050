package backup

import (
	"encoding/binary"
	"time"

	"github.com/baton-go/baton/store"
)

// A coder writes fields, or reads them. One list of fields serves both ways, so they cannot differ.
// The lists are part of the format, and owe nothing to any store's.
type coder struct {
	data    []byte // what has been written, or is still to be read
	reading bool
	whole   string // a copy of all that there was to read, from which texts are cut
	failed  bool
}

func decoder(content []byte) *coder {
	return &coder{data: content, reading: true, whole: string(content)}
}

// entry leaves out the position, which the frame gives.
func (c *coder) entry(e *store.Entry) {
	c.text((*string)(&e.Stream))
	number(c, &e.Version)
	micros := e.Time.UnixMicro()
	if number(c, &micros); c.reading {
		e.Time = time.UnixMicro(micros).UTC()
	}
	c.id(&e.ID)
	c.text(&e.RequestID)
	c.text(&e.Command)
	c.id(&e.Fingerprint)
	list(c, &e.Events, (*coder).event)
	c.bytes(&e.Results)
	c.text(&e.Code)
	c.text(&e.Message)
	c.text(&e.Subject)
	list(c, &e.Roles, (*coder).text)
	c.id(&e.Correlation)
	c.text(&e.Cause)
	c.text(&e.Trace)
	c.text(&e.Wait.Node)
	number(c, &e.Wait.ID)
	number(c, &e.Wait.Deadline)
	c.text(&e.Wait.Route)
}

func (c *coder) event(e *store.Event) {
	c.text(&e.Name)
	number(c, &e.Revision)
	c.bytes(&e.Data)
}

func (c *coder) record(r *store.Record) {
	c.text(&r.Key)
	c.bytes(&r.Value)
}

func number[N int64 | uint32 | uint64](c *coder, n *N) {
	if !c.reading {
		c.data = binary.AppendUvarint(c.data, uint64(*n))
		return
	}
	value, size := binary.Uvarint(c.data)
	if size <= 0 {
		c.fail()
		return
	}
	*n, c.data = N(value), c.data[size:]
}

func list[T any](c *coder, items *[]T, code func(*coder, *T)) {
	count := uint64(len(*items))
	number(c, &count)
	for i := uint64(0); i < count && !c.failed; i++ {
		if c.reading {
			*items = append(*items, *new(T)) // one at a time, since the count may lie
		}
		code(c, &(*items)[i])
	}
}

func (c *coder) id(id *[16]byte) {
	if c.reading {
		copy(id[:], c.take(16))
	} else {
		c.data = append(c.data, id[:]...)
	}
}

func (c *coder) bytes(value *[]byte) {
	size := uint64(len(*value))
	if number(c, &size); !c.reading {
		c.data = append(c.data, *value...)
	} else if size > 0 {
		*value = c.take(size)
	}
}

func (c *coder) text(text *string) {
	size := uint64(len(*text))
	if number(c, &size); !c.reading {
		c.data = append(c.data, *text...)
		return
	}
	start := len(c.whole) - len(c.data)
	*text = c.whole[start : start+len(c.take(size))]
}

func (c *coder) take(size uint64) (taken []byte) {
	if size > uint64(len(c.data)) {
		c.fail()
		return nil
	}
	taken, c.data = c.data[:size:size], c.data[size:]
	return taken
}

func (c *coder) fail() { c.data, c.failed = nil, true }
