// Package client calls a baton service from another process, through the socket ports of one or
// more of its nodes. A [Client] is a [baton.Service], so it has a node's calls, results and errors:
//
//	c, err := client.Dial(ctx, client.Config{Addresses: []string{"10.0.0.1:7070", "10.0.0.2:7070"}})
//	res, err := c.Execute(ctx, deposit.To("alice", Deposit{Amount: 100}))
//	alice, err := account.Get(ctx, c, "alice")
//
// Every command has a request id, so the client can send it again when a node fails or stops, and
// it still takes effect once. docs/client.md has the rules.
package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"iter"
	"math"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/internal/codec"
	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/wire"
	"github.com/baton-go/baton/socket"
)

// Config says which nodes to call, and as whom.
type Config struct {
	// Addresses are the socket ports of nodes of one service, each as host:port. Calls are shared
	// out among those that are up.
	Addresses []string
	// TLS, if set, is used for every node. Without it, credentials travel in the clear.
	TLS *tls.Config
	// Header, if set, gives the headers that the nodes' authenticator sees, such as Authorization.
	// It is called for each attempt, with the call's context, so a token can be renewed, or be a user's.
	Header func(context.Context) (http.Header, error)
}

// A node that has been silent for this long is taken for dead, and its calls go to another.
const silenceLimit = 3 * time.Second

// A Client is a connection to each of a service's nodes. It is safe for concurrent use, and one is
// enough for a process.
type Client struct {
	socket  *socket.Dealer
	header  func(context.Context) (http.Header, error)
	serving sync.WaitGroup

	lastStream atomic.Uint64
	streams    sync.Map // of *stream, by id
}

var _ baton.Service = (*Client)(nil)

// Dial returns a client once one node has answered, or an error once all have failed to. The client
// keeps dialling those that are down. Ctx bounds only the wait for the first.
func Dial(ctx context.Context, config Config) (*Client, error) {
	if len(config.Addresses) == 0 {
		return nil, errors.New("client: Config.Addresses is empty")
	}
	dealer, err := socket.NewDealer(socket.Options{
		TLS: config.TLS, HeartbeatTimeout: silenceLimit, SendTimeout: slowestRetry, RequestTimeout: math.MaxInt64, Linger: -1,
	})
	if err != nil {
		return nil, fmt.Errorf("client: %w", err)
	}
	c := &Client{socket: dealer, header: config.Header}
	if err := c.connect(ctx, config); err != nil {
		return nil, errors.Join(fmt.Errorf("client: %w", err), c.Close())
	}
	c.serving.Go(func() { _ = dealer.Serve(context.Background(), c.receive) }) // it fails only once closed
	return c, nil
}

func (c *Client) connect(ctx context.Context, config Config) error {
	monitor := c.socket.Monitor(socket.Ready, socket.Retrying)
	defer monitor.Close()
	scheme, nodes := "tcp://", 0
	if config.TLS != nil {
		scheme = "tls://"
	}
	for _, address := range config.Addresses {
		if strings.Contains(address, "/") {
			return errors.New("an address must be host:port, not a URL")
		}
		if err := c.socket.Connect(scheme + strings.TrimSpace(address)); err == nil {
			nodes++
		} else if !errors.Is(err, socket.ErrConflict) { // listed twice
			return fmt.Errorf("the address %q must be host:port: %w", address, err)
		}
	}

	var errs []error
	for failed := map[string]bool{}; len(failed) < nodes; {
		select {
		case event := <-monitor.Events:
			if event.Kind == socket.Ready {
				return nil
			}
			if event.Err != nil && !failed[event.Endpoint] {
				failed[event.Endpoint] = true
				errs = append(errs, fmt.Errorf("%s: %w", event.Endpoint, event.Err))
			}
		case <-ctx.Done():
			return fmt.Errorf("no node answered: %w", errors.Join(append(errs, ctx.Err())...))
		}
	}
	return fmt.Errorf("no node answered: %w", errors.Join(errs...))
}

// Close ends the connections. Calls under way return [baton.ErrCanceled]; their commands may still commit.
func (c *Client) Close() error {
	_ = c.socket.Close() // the callers of what was unsent are told
	c.serving.Wait()
	return nil
}

// Execute is [baton.Caller.Execute]. A duplicate does not stop at its commit: the rest of its plan
// is awaited too.
func (c *Client) Execute(ctx context.Context, command baton.Command, options ...baton.CallOption) (baton.Result, error) {
	call := c.command(command, core.Resolve(options))
	r := call.run(ctx)
	return r, r.Err()
}

// Accept is [baton.Caller.Accept].
func (c *Client) Accept(ctx context.Context, command baton.Command, options ...baton.CallOption) (baton.Result, error) {
	call := c.command(command, core.Resolve(options))
	call.Wait = string(baton.Accepted)
	r := call.run(ctx)
	return r, r.Err()
}

// Stream is [baton.Caller.Stream]. Each hop is yielded once, even if the call moves to another node.
func (c *Client) Stream(ctx context.Context, command baton.Command, options ...baton.CallOption) iter.Seq2[baton.Result, error] {
	chosen := core.Resolve(options)
	return func(yield func(baton.Result, error) bool) { c.command(command, chosen).each(ctx, yield) }
}

// Follow is [baton.Caller.Follow].
func (c *Client) Follow(ctx context.Context, ref baton.Ref, requestID string, options ...baton.CallOption) (baton.Result, error) {
	r := c.follow(ref, requestID, core.Resolve(options)).run(ctx)
	return r, r.Err()
}

// FollowStream is [baton.Caller.FollowStream].
func (c *Client) FollowStream(ctx context.Context, ref baton.Ref, requestID string, options ...baton.CallOption) iter.Seq2[baton.Result, error] {
	chosen := core.Resolve(options)
	return func(yield func(baton.Result, error) bool) { c.follow(ref, requestID, chosen).each(ctx, yield) }
}

// Read is [baton.Caller.Read].
func (c *Client) Read(ctx context.Context, query baton.Query) (page baton.Page, err error) {
	call := call{client: c, Verb: wire.Read}
	if call.Body, err = codec.Marshal(&query); err != nil {
		return page, baton.ErrMalformedRequest.Withf("the query cannot be sent: %v", err)
	}
	if r := call.run(ctx); r.Error != nil {
		return page, r.Error
	}
	if err := codec.Unmarshal(call.page, &page); err != nil {
		return baton.Page{}, core.Because(errUnreadable, err)
	}
	return page, nil
}

func (c *Client) command(command baton.Command, chosen core.Call) *call {
	call := &call{
		client: c, Verb: wire.Execute, Ref: baton.Ref{Context: command.Context, Aggregate: command.Aggregate, ID: command.ID},
		Command: command.Name, Body: command.Body, Call: chosen,
	}
	if err := command.Err(); err != nil {
		call.invalid = core.AsError(err, baton.ErrMalformedCommand)
	}
	if call.RequestID == "" {
		call.RequestID, call.freshID = core.NewID().String(), true
	}
	return call
}

func (c *Client) follow(ref baton.Ref, requestID string, chosen core.Call) *call {
	chosen.RequestID = requestID
	return &call{client: c, Verb: wire.Follow, Ref: ref, Call: chosen}
}
