package transport

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"syscall"
	"time"
)

// inprocListeners maps each bound name to its *inprocListener.
var inprocListeners sync.Map

type inprocListener struct {
	name    inprocAddr
	pending chan net.Conn
	closed  chan struct{}
}

func listenInproc(name string) (net.Listener, error) {
	l := &inprocListener{inprocAddr(name), make(chan net.Conn), make(chan struct{})}
	if _, taken := inprocListeners.LoadOrStore(l.name, l); taken {
		return nil, fmt.Errorf("inproc://%s: %w", name, syscall.EADDRINUSE)
	}
	return l, nil
}

func (l *inprocListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.pending:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *inprocListener) Close() error {
	if inprocListeners.CompareAndDelete(l.name, l) {
		close(l.closed)
	}
	return nil
}

func (l *inprocListener) Addr() net.Addr { return l.name }

func dialInproc(ctx context.Context, name string) (net.Conn, error) {
	if found, ok := inprocListeners.Load(inprocAddr(name)); ok {
		l := found.(*inprocListener)
		there, back := newPipe(), newPipe()
		select {
		case l.pending <- &inprocConn{l.name, there, back}:
			return &inprocConn{l.name, back, there}, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-l.closed:
		}
	}
	return nil, fmt.Errorf("inproc://%s: %w", name, syscall.ECONNREFUSED)
}

type inprocConn struct {
	name    inprocAddr
	in, out *pipe
}

func (c *inprocConn) Read(b []byte) (int, error)  { return c.in.read(b) }
func (c *inprocConn) Write(b []byte) (int, error) { return c.out.write(b, true) }
func (c *inprocConn) CloseWrite() error           { return c.out.close(&c.out.writer) }
func (c *inprocConn) Close() error                { return errors.Join(c.in.close(&c.in.reader), c.CloseWrite()) }
func (c *inprocConn) LocalAddr() net.Addr         { return c.name }
func (c *inprocConn) RemoteAddr() net.Addr        { return c.name }

func (c *inprocConn) tryWrite(b []byte) int {
	written, _ := c.out.write(b, false)
	return written
}

func (c *inprocConn) SetReadDeadline(t time.Time) error  { return c.in.setDeadline(&c.in.reader, t) }
func (c *inprocConn) SetWriteDeadline(t time.Time) error { return c.out.setDeadline(&c.out.writer, t) }

func (c *inprocConn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

type inprocAddr string

func (inprocAddr) Network() string  { return "inproc" }
func (a inprocAddr) String() string { return string(a) }
