package socketapi_test

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/examples/bank"
	"github.com/baton-go/baton/internal/wire"
	"github.com/baton-go/baton/socket"
	"github.com/baton-go/baton/socketapi"
)

// G8: calls that are still to be authenticated hold bounded memory.
func TestUnauthenticatedCallsAreBounded(t *testing.T) {
	node, err := baton.Open(t.Context(), bank.New().App, baton.Config{Store: "memory://"})
	if err != nil {
		t.Fatal(err)
	}
	held := make(chan struct{})
	server, err := socketapi.Listen(node, socketapi.Config{Authenticate: func(*http.Request) (baton.Principal, error) {
		held <- struct{}{}
		<-t.Context().Done()
		return baton.Principal{}, baton.ErrUnauthenticated
	}})
	if err != nil {
		t.Fatal(err)
	}
	dealer, err := socket.NewDealer(socket.Options{SendTimeout: time.Minute, RequestTimeout: time.Minute})
	if err := errors.Join(err, dealer.Connect("tcp://"+server.Addr())); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_, _, _ = dealer.Close(), server.Shutdown(context.Background()), node.Stop(context.Background())
	})

	// send reports whether a request was answered without reaching the authenticator.
	send := func(r *wire.Request) bool {
		answered := make(chan error, 1)
		go func() {
			_, err := dealer.Call(t.Context(), r.Encode().Bytes())
			answered <- err
		}()
		select {
		case <-held:
			return false
		case err := <-answered:
			return err == nil
		}
	}
	if !send(&wire.Request{Verb: wire.Execute, Headers: make([]wire.Header, wire.MaxHeaders+1)}) {
		t.Fatal("too many headers were taken")
	}
	large := &wire.Request{Verb: wire.Execute, Body: make([]byte, baton.MaxBody)}
	for taken := 0; !send(large); taken++ {
		if taken > 256 {
			t.Fatal("more than 256 MiB was taken")
		}
	}
}
