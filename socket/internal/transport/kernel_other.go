//go:build !linux

package transport

import "net"

func direct(conn net.Conn) net.Conn { return conn }
