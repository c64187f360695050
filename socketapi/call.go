package socketapi

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/internal/codec"
	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/wait"
	"github.com/baton-go/baton/internal/wire"
	"github.com/baton-go/baton/socket"
)

const readTimeout = time.Minute

// A call is one request of a client, until it is answered.
type call struct {
	wire.Request
	server *Server
	client string
	token  socket.Token

	size      int  // of its request
	duplicate bool // it is being carried on by Follow
}

// Run answers the call.
func (c *call) Run() {
	defer c.server.calls.Leave(1)
	defer c.server.bytes.Leave(c.size)
	principal, err := c.identify()
	if panicked, ok := errors.AsType[*core.Panic](err); ok {
		slog.Error("the authenticator panicked", "error", core.Describe(panicked))
		err = baton.ErrFailed
	}
	if err != nil {
		c.refuse(core.AsError(err, baton.ErrUnauthenticated))
		return
	}
	switch caller := c.server.node.Outside(principal); c.Verb {
	case wire.Execute:
		c.respond(wire.Result(new(c.execute(caller))))
	case wire.Follow:
		c.respond(wire.Result(new(c.follow(caller))))
	case wire.Read:
		c.read(caller)
	default:
		c.refuse(baton.ErrMalformedRequest)
	}
}

func (c *call) identify() (_ baton.Principal, err error) {
	if c.server.authenticate == nil {
		return baton.Principal{}, nil
	}
	defer core.Recover(&err)
	r := http.Request{Method: http.MethodGet, URL: &url.URL{}, Header: http.Header{}, Body: http.NoBody}
	if c.Verb == wire.Execute {
		r.Method = http.MethodPost
	}
	for _, header := range c.Headers {
		r.Header.Add(header.Name, header.Value)
	}
	return c.server.authenticate(r.WithContext(c.server.open))
}

// execute goes on by Follow where a duplicate stops at its commit.
func (c *call) execute(caller baton.Caller) (r baton.Result) {
	began, ctx := time.Now(), context.Background() // the wait's deadline ends it
	command := baton.Command{Context: c.Ref.Context, Aggregate: c.Ref.Aggregate, ID: c.Ref.ID, Name: c.Command, Body: c.Body}
	if c.Stream == 0 {
		r, _ = caller.Execute(ctx, command, core.Option(c.Call))
	} else {
		r = c.relay(caller.Stream(ctx, command, core.Option(c.Call)))
	}
	if !r.Duplicate || !errors.Is(r.Err(), baton.ErrPending) {
		return r
	}

	c.Ref, c.RequestID, c.duplicate = r.Ref, r.RequestID, true
	c.Wait = cmp.Or(c.Wait, c.server.defaultWaits[commandName{r.Ref.Aggregate, r.Command}], wait.Snapshot)
	if c.Timeout != 0 {
		c.Timeout = max(c.Timeout-time.Since(began), time.Millisecond)
	}
	followed := c.follow(caller)
	followed.Duplicate, followed.Committed = true, r.Committed
	return followed
}

func (c *call) follow(caller baton.Caller) baton.Result {
	if c.Stream != 0 {
		return c.relay(caller.FollowStream(c.server.open, c.Ref, c.RequestID, core.Option(c.Call)))
	}
	r, _ := caller.Follow(c.server.open, c.Ref, c.RequestID, core.Option(c.Call))
	return r
}

// relay signals each hop to the client as it is reached, and returns the last result.
func (c *call) relay(results iter.Seq2[baton.Result, error]) (last baton.Result) {
	for r, err := range results {
		if last = r; err != nil {
			break
		}
		r.Duplicate = r.Duplicate || c.duplicate
		m := wire.Signal(c.Stream, &r)
		err = c.server.socket.Send(c.server.open, c.client, m.Bytes())
		if m.Release(); err != nil {
			core.Fail(&last, baton.ErrUnknown) // the client, if it is still there, asks again
			break
		}
	}
	return last
}

func (c *call) read(caller baton.Caller) {
	var query baton.Query
	if codec.UnmarshalInput(c.Body, &query) != nil {
		c.refuse(baton.ErrMalformedRequest.Withf("the query is malformed, or has a field that this node does not know"))
		return
	}
	if err := c.server.reads.Enter(1); err != nil {
		c.refuse(err)
		return
	}
	defer c.server.reads.Leave(1)
	ctx, cancel := context.WithTimeout(c.server.open, readTimeout)
	defer cancel()
	page, err := caller.Read(ctx, query)
	var encoded []byte
	if err == nil {
		encoded, err = codec.Marshal(&page)
	}
	if err != nil {
		c.refuse(core.AsError(err, baton.ErrFailed))
		return
	}
	c.respond(wire.Page(encoded))
}

func (c *call) refuse(err *baton.Error) {
	c.respond(wire.Result(new(c.Refusal(err))))
}

// respond leaves a call unanswered once the server has given up on it, as its result would only
// say that it was cancelled. The client then asks another node.
func (c *call) respond(m *wire.Message) {
	defer m.Release()
	if c.server.open.Err() == nil {
		_ = c.server.socket.Respond(c.token, m.Bytes()) // it fails if the client has gone
	}
}

type commandName struct{ aggregate, command string }

func defaultWaits(app *baton.App) map[commandName]string {
	plans := map[commandName]string{}
	for _, a := range app.Describe().Aggregates {
		for _, c := range a.Commands {
			plans[commandName{a.Name, c.Name}] = c.DefaultWait
		}
	}
	return plans
}
