//go:build !unix

package transport

import "net"

func nonblockingWriter(net.Conn) func([]byte) int { return nil }
