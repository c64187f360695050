package socket_test

import (
	"errors"
	"net"
	"testing"

	"github.com/baton-go/baton/socket"
)

func TestF24CloseReportsWhatTheKernelHasNotDelivered(test *testing.T) {
	t := newRig(test, "tcp")
	a := t.router(socket.Options{})
	deaf := t.wireDealer(a.Socket, "b")
	t.ok(deaf.conn.(*net.TCPConn).SetReadBuffer(len(block))) // or the kernel may grow it to hold everything

	for range 8 { // more than b's kernel takes unread, and less than the two kernels do
		t.ok(a.Send(t.ctx, "b", []byte(block)))
	}
	t.until("all written", func() bool { return a.Status().SendRecords == 0 })
	unsent, ok := errors.AsType[*socket.UnsentError](a.Close())
	if !ok || unsent.Records != 0 || unsent.Buffered == 0 {
		t.Fatalf("got %v, want only undelivered bytes", unsent)
	}
}
