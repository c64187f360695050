package socketbench

import (
	"context"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/baton-go/baton/bench/harness"
)

// bareEcho is the least that a server in Go can do: it sends one connection's bytes back.
func bareEcho(ctx context.Context, _ []string) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	fmt.Println(listener.Addr())
	for {
		conn, err := listener.Accept()
		if err != nil {
			if ctx.Err() != nil {
				return nil
			}
			return err
		}
		go func() {
			defer conn.Close()
			// The wrappers hide the connection's type, or Copy would splice, which is slower for small messages.
			_, _ = io.CopyBuffer(struct{ io.Writer }{conn}, struct{ io.Reader }{conn}, make([]byte, 1024)) // a failure shows at the client
		}()
	}
}

func bareLatency(_ context.Context, address string, d time.Duration, l load) (harness.Sample, error) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return harness.Sample{}, err
	}
	defer conn.Close()
	return timeEach(d, l, func(payload []byte) (int, error) { return exchange(conn, payload) })
}

// barePeers has a connection for each request in flight.
func barePeers(_ context.Context, address string, d time.Duration, l load) (harness.Sample, error) {
	idle := make(chan net.Conn, l.inFlight)
	defer func() {
		for len(idle) > 0 {
			(<-idle).Close()
		}
	}()
	for range l.inFlight {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return harness.Sample{}, err
		}
		idle <- conn
	}
	return callFor(d, l, func(payload []byte) (int, error) {
		conn := <-idle
		defer func() { idle <- conn }()
		return exchange(conn, payload)
	})
}

func exchange(conn net.Conn, payload []byte) (int, error) {
	if _, err := conn.Write(payload); err != nil {
		return 0, err
	}
	return io.ReadFull(conn, payload)
}
