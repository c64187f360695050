package socket_test

import (
	"errors"
	"testing"

	"github.com/baton-go/baton/socket"
)

func TestF24CloseReportsWhatTheKernelHasNotDelivered(test *testing.T) {
	t := newRig(test, "tcp")
	a, b := t.router(socket.Options{}), t.router(socket.Options{ID: "b", ReceiveHighWater: 1})
	t.link(a.Socket, b.Socket)
	for range 12 { // more than b takes unread, and less than the two kernels do
		t.ok(a.Send(t.ctx, "b", []byte(block)))
	}
	t.until("all written", func() bool { return a.Status().SendRecords == 0 })
	unsent, ok := errors.AsType[*socket.UnsentError](a.Close())
	if !ok || unsent.Records != 0 || unsent.Buffered == 0 {
		t.Fatalf("got %v, want only undelivered bytes", unsent)
	}
}
