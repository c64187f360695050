package commandbench

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/examples/bank"
	"github.com/baton-go/baton/socket"
)

// A barePort is the least that can carry a deposit to a node: it has no routes, guards or limits,
// and its answer has no result. So it shows about what tuning one of baton's ports could give.
type barePort func(ctx context.Context, node *baton.Node) (address string, err error)

func bareDeposit(node *baton.Node, account, requestID string, body json.RawMessage) error {
	command := baton.Command{Aggregate: "account", ID: account, Name: "deposit", Body: body}
	_, err := node.Execute(context.Background(), command, baton.Wait("committed"), baton.RequestID(requestID))
	return err
}

func bareHTTP(ctx context.Context, node *baton.Node) (string, error) {
	listener, err := net.Listen("tcp", anyPort)
	if err != nil {
		return "", err
	}
	s := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := make([]byte, r.ContentLength)
		_, err := io.ReadFull(r.Body, body)
		if err == nil {
			account, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, accountsPath), "/")
			err = bareDeposit(node, account, r.Header.Get("Idempotency-Key"), body)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(body) // the caller notices
	})}
	context.AfterFunc(ctx, func() { _ = s.Close() })
	go func() { _ = s.Serve(listener) }() // the caller notices
	return listener.Addr().String(), nil
}

func bareSocket(ctx context.Context, node *baton.Node) (string, error) {
	router, err := socket.NewRouter(socket.Options{})
	if err != nil {
		return "", err
	}
	requests := make(chan socket.Message, callers)
	for range callers {
		go func() {
			for m := range requests {
				account, requestID, _ := strings.Cut(string(m.Parts[0]), " ")
				m.Release()
				var failure []byte
				if err := bareDeposit(node, account, requestID, json.RawMessage(`{"amount":1}`)); err != nil {
					failure = []byte(err.Error())
				}
				_ = router.Respond(m.Token, failure) // the caller notices
			}
		}()
	}
	go func() {
		defer close(requests)
		defer router.Close()
		_ = router.Serve(ctx, func(m socket.Message) { requests <- m }) // it ends with ctx
	}()
	return router.Bind("tcp://" + anyPort)
}

func byBareSocket(ctx context.Context, d time.Duration, _ *bank.Bank, s *service) (tally, error) {
	dealer, err := socket.NewDealer(socket.Options{})
	if err != nil {
		return tally{}, err
	}
	defer dealer.Close()
	if err := dealer.Connect(s.api); err != nil {
		return tally{}, err
	}
	return drive(ctx, d, callers, func() (call, error) {
		return func(ctx context.Context) (int64, error) {
			reply, err := dealer.Call(ctx, []byte(accountID(rand.IntN(accounts))+" "+requestID()))
			defer reply.Release()
			if err == nil && len(reply.Parts[0]) > 0 {
				err = errors.New(string(reply.Parts[0]))
			}
			return 1, err
		}, nil
	})
}
