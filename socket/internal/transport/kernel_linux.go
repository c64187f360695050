package transport

import (
	"errors"
	"net"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A connection counts as busy for busySpell transfers after one of busySize bytes.
const (
	busySize  = 1 << 10
	busySpell = 16
)

// A kernelConn is a TCP or Unix connection that can write without blocking. It uses recvfrom and sendto, which spare
// the kernel's checks for files. One goroutine may read, and one write, at a time.
type kernelConn struct {
	net.Conn
	raw       syscall.RawConn
	in, out   transfer
	impatient bool // the read under way is not to wait
}

// A transfer holds a system call's argument and result, so that making one allocates nothing.
type transfer struct {
	trap     uintptr
	ordinary func(fd int, bytes []byte) (int, error) // does what trap does

	attempt func(fd uintptr) (done bool)
	bytes   []byte
	n       int // negative after an error
	errno   syscall.Errno
	busy    int
}

func (t *transfer) note(size int) {
	if t.busy = max(t.busy-1, 0); size >= busySize {
		t.busy = busySpell
	}
}

// call makes the system call, which cannot block. A busy connection skips the scheduler's
// bookkeeping, since that would wake the runtime's monitor thread for every batch.
func (t *transfer) call(fd uintptr) {
	var n uintptr
	switch bytes := unsafe.Pointer(unsafe.SliceData(t.bytes)); {
	case raceDetector:
		moved, err := t.ordinary(int(fd), t.bytes)
		n = uintptr(moved)
		t.errno, _ = errors.AsType[syscall.Errno](err)
	case t.busy > 0:
		n, _, t.errno = syscall.RawSyscall6(t.trap, fd, uintptr(bytes), uintptr(len(t.bytes)), 0, 0, 0)
	default:
		n, _, t.errno = syscall.Syscall6(t.trap, fd, uintptr(bytes), uintptr(len(t.bytes)), 0, 0, 0)
	}
	t.n = int(n)
}

// direct returns a faster form of conn, if it is the kernel's.
func direct(conn net.Conn) net.Conn {
	file, ok := conn.(syscall.Conn)
	if !ok {
		return conn
	}
	raw, err := file.SyscallConn()
	if err != nil {
		return conn
	}
	c := &kernelConn{Conn: conn, raw: raw}
	c.in = transfer{trap: unix.SYS_RECVFROM, ordinary: syscall.Read, attempt: func(fd uintptr) bool {
		c.in.call(fd)
		return c.in.errno != syscall.EAGAIN || c.impatient
	}}
	c.out = transfer{trap: unix.SYS_SENDTO, ordinary: syscall.Write, attempt: func(fd uintptr) bool {
		c.out.note(len(c.out.bytes))
		c.out.call(fd)
		return true
	}}
	return c
}

func (c *kernelConn) Read(b []byte) (int, error) {
	c.in.bytes = b
	err := c.raw.Read(c.in.attempt)
	c.in.bytes = nil
	switch {
	case err != nil:
		return 0, err
	case c.in.n > 0:
		c.in.note(c.in.n)
		return c.in.n, nil
	case c.in.errno == 0 || c.in.errno == syscall.EINTR:
		return c.Conn.Read(b) // it has the usual words for the end of the stream, and repeats an interrupted read
	}
	return 0, os.NewSyscallError("read", c.in.errno)
}

// tryRead reports no error or end: the blocking read that follows an empty one meets it.
func (c *kernelConn) tryRead(b []byte) int {
	c.in.bytes, c.in.n, c.impatient = b, 0, true
	_ = c.raw.Read(c.in.attempt)
	c.in.bytes, c.impatient = nil, false
	return max(c.in.n, 0)
}

// tryWrite reports no error: the blocking write that follows a short one fails too.
func (c *kernelConn) tryWrite(b []byte) int {
	c.out.bytes, c.out.n = b, 0
	_ = c.raw.Write(c.out.attempt)
	c.out.bytes = nil
	return max(c.out.n, 0)
}

func (c *kernelConn) Write(b []byte) (int, error) {
	written := c.tryWrite(b)
	if written == len(b) {
		return written, nil
	}
	rest, err := c.Conn.Write(b[written:])
	return written + rest, err
}

func (c *kernelConn) CloseWrite() error { return c.Conn.(halfCloser).CloseWrite() }

// Undelivered is the bytes written to a TCP connection that the other host has not acknowledged.
func Undelivered(conn net.Conn) (bytes int) {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return 0
	}
	if raw, err := tcp.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { bytes, _ = unix.IoctlGetInt(int(fd), unix.SIOCOUTQ) }) // zero if it has closed
	}
	return max(bytes-1, 0) // a FIN counts as one
}
