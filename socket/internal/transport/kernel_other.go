//go:build !linux

package transport

import "net"

func direct(conn net.Conn) net.Conn { return conn }

// Undelivered is known only on Linux.
func Undelivered(net.Conn) int { return 0 }
