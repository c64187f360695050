package transport

import (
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

// A kernelConn is a TCP or Unix connection that can write without blocking. While it is busy it also skips the
// scheduler's bookkeeping around system calls, none of which can block: that would wake the runtime's monitor
// thread for every batch. One goroutine may read, and one write, at a time.
type kernelConn struct {
	net.Conn
	raw       syscall.RawConn
	in, out   transfer
	impatient bool // the read under way is not to wait
	readErrno syscall.Errno
}

// A transfer holds a system call's argument and result, so that making one allocates nothing.
type transfer struct {
	attempt func(fd uintptr) (done bool)
	bytes   []byte
	n       int // negative after an error
	busy    int
}

func (t *transfer) note(size int) {
	if t.busy = max(t.busy-1, 0); size >= busySize && !raceDetector {
		t.busy = busySpell
	}
}

func (t *transfer) unscheduled(trap, fd uintptr) syscall.Errno {
	n, _, errno := syscall.RawSyscall(trap, fd, uintptr(unsafe.Pointer(unsafe.SliceData(t.bytes))), uintptr(len(t.bytes)))
	t.n = int(n)
	return errno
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
	c.in.attempt = func(fd uintptr) bool {
		c.readErrno = c.in.unscheduled(syscall.SYS_READ, fd)
		return c.readErrno != syscall.EAGAIN || c.impatient
	}
	c.out.attempt = func(fd uintptr) bool {
		if c.out.note(len(c.out.bytes)); c.out.busy == 0 {
			c.out.n, _ = syscall.Write(int(fd), c.out.bytes)
		} else {
			_ = c.out.unscheduled(syscall.SYS_WRITE, fd)
		}
		return true
	}
	return c
}

func (c *kernelConn) Read(b []byte) (n int, err error) {
	if c.in.busy == 0 {
		n, err = c.Conn.Read(b)
		c.in.note(n)
		return n, err
	}
	c.in.bytes = b
	err = c.raw.Read(c.in.attempt)
	c.in.bytes = nil
	switch {
	case err != nil:
		return 0, err
	case c.readErrno != 0:
		return 0, os.NewSyscallError("read", c.readErrno)
	case c.in.n == 0:
		return c.Conn.Read(b) // the end of the stream, in the usual words
	}
	c.in.note(c.in.n)
	return c.in.n, nil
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
