package socket

import (
	"runtime"
	"slices"

	"github.com/baton-go/baton/socket/internal/sized"
	"github.com/baton-go/baton/socket/internal/zmp"
)

const (
	minChunkSize = 2 << 10
	maxChunkSize = 1 << 20 // unless one record needs more
	// smallWrite is the size under which the writer lets other goroutines add to a batch first.
	smallWrite = 16 << 10
)

// A chunk is whole records, encoded, that go out in one write.
type chunk struct {
	bytes           []byte
	written         int
	records, charge int
}

var chunks sized.Pool[chunk]

// An outbox is the send queue of a connection.
type outbox struct {
	current *chunk // taken for writing, so closed to more records
	queue   fifo[*chunk]
	last    *chunk       // the newest in queue
	signals []zmp.Signal // the newest of each name, to follow what is queued

	records, charge int
	recentSize      int  // of the last chunk to be filled or taken, to size the next
	writing         bool // current is being written, without the lock
	refused         bool // a record did not fit, and no credit has come since
}

func (o *outbox) empty() bool { return o.current == nil && o.queue.len == 0 && len(o.signals) == 0 }

// hasRoom reports whether a record fits. If not, wakeSenders follows when it may.
func (c *conn) hasRoom(charge, highWater int) bool {
	queued := c.out.charge
	if fits(queued, charge, highWater) && (!c.socket.memory.sending.spent() || queued+charge <= allowance) {
		return true
	}
	c.out.refused = queued > 0
	return false
}

// space returns the chunk to append size bytes to.
func (c *conn) space(size int) *chunk {
	o := &c.out
	if o.last != nil {
		if cap(o.last.bytes)-len(o.last.bytes) >= size {
			return o.last
		}
		o.recentSize = 2 * cap(o.last.bytes)
	}
	wanted := min(2*o.recentSize, maxChunkSize)
	if c.socket.memory.sending.spent() {
		wanted = 0
	}
	next, capacity := chunks.Get(max(size, wanted, minChunkSize))
	if next == nil {
		next = &chunk{bytes: make([]byte, 0, capacity)}
	}
	c.push(next)
	return next
}

// An outgoing describes a record that is to be queued.
type outgoing struct {
	kind         zmp.Kind
	size, charge int
	encoded      *chunk // of a huge record, whose copying under the lock would hold every peer up
}

// prepare checks a record's shape and measures it, without the lock.
func prepare(kind zmp.Kind, parts [][]byte) (outgoing, error) {
	out := outgoing{kind: kind}
	if len(parts) == 0 || len(parts) > zmp.MaxParts {
		return out, invalid("a record has 1 to %d parts, not %d", zmp.MaxParts, len(parts))
	}
	for _, part := range parts {
		out.size += len(part)
	}
	out.charge = out.size + partCharge*len(parts)
	if out.size > sized.Largest {
		bytes := make([]byte, 0, zmp.EncodedSize(len(parts), out.size))
		out.encoded = &chunk{bytes: zmp.AppendRecord(bytes, kind, 0, parts)}
	}
	return out, nil
}

func (c *conn) push(k *chunk) {
	c.socket.memory.sending.used += cap(k.bytes)
	c.out.queue.push(k)
	c.out.last = k
}

func (c *conn) enqueue(out outgoing, sequence uint64, parts [][]byte) {
	if len(c.out.signals) > 0 {
		c.encodeSignals()
	}
	k := out.encoded
	if k != nil {
		zmp.SetSequence(k.bytes, sequence)
		c.push(k)
	} else {
		k = c.space(zmp.EncodedSize(len(parts), out.size))
		k.bytes = zmp.AppendRecord(k.bytes, out.kind, sequence, parts)
	}
	k.records++
	k.charge += out.charge
	c.out.records++
	c.out.charge += out.charge
}

// sendOwn sends a small record of the socket's own, whatever the high-water mark.
func (c *conn) sendOwn(kind zmp.Kind, sequence uint64, part []byte) {
	c.enqueue(outgoing{kind: kind, size: len(part), charge: len(part) + partCharge}, sequence, [][]byte{part})
	c.flush(false)
}

func (c *conn) enqueueFrame(frame []byte) {
	k := c.space(len(frame))
	k.bytes = append(k.bytes, frame...)
}

// signal sends a control, whatever the high-water mark. It replaces one of its name that has not gone yet.
func (c *conn) signal(signal zmp.Signal) {
	c.out.signals = slices.DeleteFunc(c.out.signals, func(old zmp.Signal) bool { return old.Name == signal.Name })
	c.out.signals = append(c.out.signals, signal)
	c.flush(false)
}

func (c *conn) encodeSignals() {
	for _, signal := range c.out.signals {
		c.enqueueFrame(signal.Frame())
	}
	c.out.signals = c.out.signals[:0]
}

// flushUnlessCorked leaves the flush to a reader that is handling a batch, since more is likely to follow.
func (c *conn) flushUnlessCorked(inline bool) {
	if c.pair.corks == 0 {
		c.flush(inline)
	} else if c.out.queue.len > 2 {
		c.flush(false)
	}
}

// flush gets the queue moving. With inline, the caller spares the writer a
// wake-up by writing what it can without blocking, and releases the lock to do so.
func (c *conn) flush(inline bool) {
	o := &c.out
	if inline && c.stream.TryWrite != nil {
		for n := o.queue.len; n > 0 && o.current == nil && o.queue.len > 0; n-- {
			k := c.beginWrite()
			c.socket.mu.Unlock()
			written := c.stream.TryWrite(k.bytes)
			c.socket.mu.Lock()
			c.endWrite(written)
		}
	}
	if !o.writing && (!o.empty() || c.sealed) {
		c.work.Signal()
	}
}

func (c *conn) beginWrite() *chunk {
	o := &c.out
	if o.current == nil {
		c.encodeSignals()
		if o.current = o.queue.pop(); o.queue.len == 0 {
			o.last = nil
		}
		o.recentSize = len(o.current.bytes)
	}
	o.writing = true
	return o.current
}

func (c *conn) endWrite(written int) {
	o := &c.out
	o.writing = false
	k := o.current
	if k.written += written; k.written < len(k.bytes) {
		return
	}
	o.current = nil
	c.recycle(k)
	if o.refused && (o.charge <= c.socket.options.SendHighWater/2 || o.charge == 0) {
		o.refused = false
		c.socket.wakeSenders(c.pair)
	}
	if c.pair.lingering != nil {
		c.pair.sealIfFlushed()
	}
}

func (c *conn) recycle(k *chunk) {
	c.out.records -= k.records
	c.out.charge -= k.charge
	capacity := cap(k.bytes)
	*k = chunk{bytes: k.bytes[:0]}
	chunks.Put(k, capacity)
	c.socket.memory.sending.release(capacity)
}

// discardQueue drops all but the current chunk, which may be partly on the wire.
func (c *conn) discardQueue() {
	c.out.last, c.out.signals = nil, nil
	for c.out.queue.len > 0 {
		k := c.out.queue.pop()
		c.socket.unsent.Records += k.records
		c.recycle(k)
	}
}

// write is the connection's writer. It runs until the queue is sealed and empty, or a write fails.
func (c *conn) write() {
	s, o := c.socket, &c.out
	s.mu.Lock()
	defer s.mu.Unlock()
	for yielded := false; ; {
		switch {
		case o.writing || o.empty() && !c.sealed:
			c.work.Wait()
		case o.empty():
			c.writerDone()
			return
		case !yielded && o.charge < smallWrite && c.pair.requests+c.pair.tokens > 1:
			yielded = true
			s.mu.Unlock()
			runtime.Gosched()
			s.mu.Lock()
		default:
			yielded = false
			k := c.beginWrite()
			s.mu.Unlock()
			written, err := c.stream.Write(k.bytes[k.written:])
			s.mu.Lock()
			if c.endWrite(written); err != nil {
				c.writeFailed(err)
			}
		}
	}
}

func (c *conn) writeFailed(err error) {
	c.pair.drain(c, err)
	c.discardQueue()
	if k := c.out.current; k != nil {
		c.out.current = nil
		c.socket.unsent.Records += k.records - zmp.CountRecords(k.bytes[:k.written])
		c.recycle(k)
	}
}
