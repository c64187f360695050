//go:build unix

package transport

import (
	"net"
	"syscall"
)

// nonblockingWriter returns a Stream's TryWrite, for use by one goroutine at a time.
// It reports no error: the blocking write that follows a short one meets it again.
func nonblockingWriter(conn net.Conn) func([]byte) int {
	file, ok := conn.(syscall.Conn)
	if !ok {
		return nil
	}
	raw, err := file.SyscallConn()
	if err != nil {
		return nil
	}
	var pending []byte
	var written int
	attempt := func(fd uintptr) bool {
		written, _ = syscall.Write(int(fd), pending)
		return true
	}
	return func(b []byte) int {
		pending, written = b, 0
		_ = raw.Write(attempt)
		pending = nil
		return max(written, 0)
	}
}
