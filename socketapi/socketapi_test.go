package socketapi_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/examples/bank"
	"github.com/baton-go/baton/internal/wire"
	"github.com/baton-go/baton/socket"
	"github.com/baton-go/baton/socketapi"
)

// Package client's tests cover the calls themselves.

func open(t *testing.T) *baton.Node {
	node, err := baton.Open(t.Context(), bank.New().App, baton.Config{Store: "memory://"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = node.Stop(context.Background()) })
	return node
}

// G10: ports are closed by default.
func TestAnAddressBeyondLoopbackNeedsAnAuthenticator(t *testing.T) {
	node := open(t)
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0", "*:0"} {
		if _, err := socketapi.Listen(node, socketapi.Config{Address: address}); err == nil || !strings.Contains(err.Error(), "Authenticate") {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestARequestThatCannotBeReadIsAnswered(t *testing.T) {
	server, err := socketapi.Listen(open(t), socketapi.Config{})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = server.Shutdown(t.Context()) }()
	dealer, err := socket.NewDealer(socket.Options{SendTimeout: socket.Unlimited})
	if err != nil {
		t.Fatal(err)
	}
	defer dealer.Close()
	if err := dealer.Connect("tcp://" + server.Addr()); err != nil {
		t.Fatal(err)
	}
	for request, want := range map[string]error{
		"":                                  baton.ErrMalformedRequest,
		string([]byte{wire.Version + 1, 6}): baton.ErrOutdated,
		string((&wire.Request{Verb: 99}).Encode().Bytes()):                           baton.ErrMalformedRequest,
		string((&wire.Request{Verb: wire.Read, Body: []byte("{")}).Encode().Bytes()): baton.ErrMalformedRequest,
	} {
		reply, err := dealer.Call(t.Context(), []byte(request))
		if err != nil {
			t.Fatal(err)
		}
		var r baton.Result
		if err := wire.ReadResult(reply.Parts[0], &r); err != nil || !errors.Is(r.Err(), want) {
			t.Errorf("%q: got %v, %v", request, r.Err(), err)
		}
	}
}
