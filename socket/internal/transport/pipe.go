package transport

import (
	"bytes"
	"io"
	"os"
	"sync"
	"time"
)

const pipeSize = 128 << 10

// A pipe is one direction of an inproc connection. It buffers as a kernel's
// socket does, which net.Pipe does not: a write need not wait for the reader.
type pipe struct {
	mu      sync.Mutex
	changed sync.Cond
	buffer  bytes.Buffer
	reader  pipeEnd
	writer  pipeEnd
}

type pipeEnd struct {
	closed   bool
	deadline time.Time
	timer    *time.Timer
}

func newPipe() *pipe {
	p := &pipe{}
	p.changed.L = &p.mu
	return p
}

// usable returns why an end cannot be used, if so.
func (e *pipeEnd) usable() error {
	switch {
	case e.closed:
		return io.ErrClosedPipe
	case !e.deadline.IsZero() && !time.Now().Before(e.deadline):
		return os.ErrDeadlineExceeded
	}
	return nil
}

func (p *pipe) read(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for {
		if err := p.reader.usable(); err != nil {
			return 0, err
		}
		if p.buffer.Len() > 0 || p.writer.closed {
			p.changed.Broadcast()
			return p.buffer.Read(b)
		}
		p.changed.Wait()
	}
}

func (p *pipe) write(b []byte, wait bool) (written int, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for {
		if err := p.writer.usable(); err != nil {
			return written, err
		}
		if p.reader.closed {
			return written, io.ErrClosedPipe
		}
		n := min(len(b)-written, pipeSize-p.buffer.Len())
		p.buffer.Write(b[written:][:n])
		p.changed.Broadcast()
		if written += n; written == len(b) || !wait {
			return written, nil
		}
		p.changed.Wait()
	}
}

func (p *pipe) setDeadline(end *pipeEnd, deadline time.Time) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	end.stopTimer()
	if end.deadline = deadline; !deadline.IsZero() && !end.closed {
		end.timer = time.AfterFunc(time.Until(deadline), func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.changed.Broadcast()
		})
	}
	return nil
}

func (p *pipe) close(end *pipeEnd) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	end.closed = true
	end.stopTimer()
	p.changed.Broadcast()
	return nil
}

func (e *pipeEnd) stopTimer() {
	if e.timer != nil {
		e.timer.Stop()
	}
}
