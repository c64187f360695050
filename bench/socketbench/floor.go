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
	conn, err := listener.Accept()
	if err != nil {
		return err
	}
	defer conn.Close()
	// The wrappers hide the connection's type, or Copy would splice, which is slower for small messages.
	_, err = io.Copy(struct{ io.Writer }{conn}, struct{ io.Reader }{conn})
	return err
}

func bareLatency(_ context.Context, address string, d time.Duration, l load) (harness.Sample, error) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return harness.Sample{}, err
	}
	defer conn.Close()
	return timeEach(d, l, func(payload []byte) (int, error) {
		if _, err := conn.Write(payload); err != nil {
			return 0, err
		}
		return io.ReadFull(conn, payload)
	})
}
