package socket

import (
	"context"

	"github.com/baton-go/baton/socket/internal/zmp"
)

// A Router sends to peers by routing id, and tells who sent each message.
type Router struct{ *Socket }

// NewRouter returns a ROUTER socket that is neither bound nor connected.
func NewRouter(options Options) (*Router, error) {
	s, err := newSocket(zmp.Router, options)
	if err != nil {
		return nil, err
	}
	return &Router{s}, nil
}

// ConnectTo is Connect for a peer whose routing id is known; any other at that URL is refused.
// While the connection is down, sends to id wait for it rather than fail as unroutable.
func (r *Router) ConnectTo(url, id string) error {
	if err := checkID(id); err != nil {
		return err
	}
	return r.connect(url, &dialer{name: id, exact: true})
}

// ConnectAs is like ConnectTo, but takes whichever peer is there, and calls it alias on this side.
func (r *Router) ConnectAs(url, alias string) error {
	if err := checkID(alias); err != nil {
		return err
	}
	return r.connect(url, &dialer{name: alias})
}

// Send queues one record for a peer. An unknown id is ErrNotConnected at once. If the peer is full, paused
// or at weight 0, Send waits until Options.SendTimeout or the end of ctx.
func (r *Router) Send(ctx context.Context, to string, parts ...[]byte) error {
	_, err := r.submit(ctx, submission{kind: zmp.Data, patience: block, to: to}, parts)
	return err
}

// TrySend is Send without the wait: it returns ErrBackpressured.
func (r *Router) TrySend(to string, parts ...[]byte) error {
	_, err := r.submit(context.Background(), submission{kind: zmp.Data, patience: refuse, to: to}, parts)
	return err
}

// Offer is TrySend, but ErrBackpressured comes with a wait token. That yields one Writable
// completion, with the tag, when it is worth trying again. The parts are not kept.
func (r *Router) Offer(to string, tag uint64, parts ...[]byte) (ID, error) {
	return r.submit(context.Background(), submission{kind: zmp.Data, patience: notify, to: to, Tag: tag}, parts)
}

// Call sends a request to another Router and waits for the reply, until ctx's
// deadline or, if it has none, for Options.RequestTimeout.
func (r *Router) Call(ctx context.Context, to string, parts ...[]byte) (Message, error) {
	return r.call(ctx, to, parts)
}

// Request queues a request for another Router, waiting as Send does; ctx bounds only that wait.
// If it returns no error, exactly one Completion follows. An unknown id is ErrNotFound.
func (r *Router) Request(ctx context.Context, to string, options RequestOptions, parts ...[]byte) (ID, error) {
	return r.submit(ctx, submission{kind: zmp.Request, patience: block, to: to, RequestOptions: options}, parts)
}

// TryRequest is Request without the wait. An unknown id is ErrNotConnected.
func (r *Router) TryRequest(to string, options RequestOptions, parts ...[]byte) (ID, error) {
	return r.submit(context.Background(), submission{kind: zmp.Request, patience: refuse, to: to, RequestOptions: options}, parts)
}

// OfferRequest is TryRequest, but a blocked peer gives ErrBackpressured with a wait token, as in Offer.
func (r *Router) OfferRequest(to string, options RequestOptions, parts ...[]byte) (ID, error) {
	return r.submit(context.Background(), submission{kind: zmp.Request, patience: notify, to: to, RequestOptions: options}, parts)
}
