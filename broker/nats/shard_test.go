package nats

import (
	"bytes"
	"context"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/baton-go/baton/broker"
	"github.com/baton-go/baton/broker/driver"
	"github.com/baton-go/baton/broker/internal/testserver"
	"github.com/baton-go/baton/scripts/servers"
)

// A forgetfulConn sends its first acknowledgement to a subject that nobody reads.
type forgetfulConn struct {
	net.Conn
	acks  atomic.Int32
	again chan struct{}
}

func (c *forgetfulConn) Write(data []byte) (int, error) {
	if bytes.Contains(data, []byte("\r\n+ACK\r\n")) {
		switch c.acks.Add(1) {
		case 1:
			data = bytes.Replace(data, []byte("$JS.ACK"), []byte("nowhere"), 1)
		case 2:
			close(c.again)
		}
	}
	return c.Conn.Write(data)
}

func TestARedeliveryOfWhatWasAcknowledgedIsNotHandledAgain(t *testing.T) {
	conn := &forgetfulConn{again: make(chan struct{})}
	driver.Register("forgetful", driver.Driver{
		Options: []string{"ack_wait"},
		Dial: func(ctx context.Context, config driver.Config) (driver.Conn, error) {
			return DialThrough(ctx, config, func(ctx context.Context, network, address string) (_ net.Conn, err error) {
				conn.Conn, err = new(net.Dialer).DialContext(ctx, network, address)
				return conn, err
			})
		},
	})
	url := strings.Replace(servers.Own(t, "nats").URL, "nats:", "forgetful:", 1) + "?ack_wait=1s"
	b, err := broker.Open(t.Context(), url, broker.Config{})
	testserver.Must(t, err)
	topic, err := broker.Declare[int](t.Context(), b, broker.Profile{Name: "payments"})
	testserver.Must(t, err)
	var handled atomic.Int32
	_, err = topic.Subscribe(t.Context(), broker.Group{Name: "payer"}, func(context.Context, broker.Delivery[int]) error {
		handled.Add(1)
		return nil
	})
	testserver.Must(t, err)
	testserver.Must(t, topic.Publish(t.Context(), broker.Message[int]{Key: "k"}))

	<-conn.again
	testserver.Must(t, b.Shutdown(t.Context()))
	if handled.Load() != 1 {
		t.Errorf("it was handled %d times", handled.Load())
	}
}
