package socket

import (
	"context"

	"github.com/baton-go/baton/socket/internal/zmp"
)

// A Dealer spreads records over its peers in proportion to their weights. It passes over
// those that are down, full or paused, so connecting it to several Routers gives failover.
type Dealer struct{ *Socket }

// NewDealer returns a DEALER socket that is neither bound nor connected.
func NewDealer(options Options) (*Dealer, error) {
	if options.Handover || options.DropUnroutable {
		return nil, invalid("Handover and DropUnroutable are for a Router")
	}
	s, err := newSocket(zmp.Dealer, options)
	if err != nil {
		return nil, err
	}
	return &Dealer{s}, nil
}

// Send queues one record for the next peer. If none can take it, Send waits until Options.SendTimeout or the end of ctx.
func (d *Dealer) Send(ctx context.Context, parts ...[]byte) error {
	_, err := d.submit(ctx, submission{kind: zmp.Data, patience: block}, parts)
	return err
}

// TrySend is Send without the wait: it returns ErrBackpressured.
func (d *Dealer) TrySend(parts ...[]byte) error {
	_, err := d.submit(context.Background(), submission{kind: zmp.Data, patience: refuse}, parts)
	return err
}

// Offer is TrySend, but ErrBackpressured comes with a wait token. That yields one Writable
// completion, with the tag, when it is worth trying again. The parts are not kept.
func (d *Dealer) Offer(tag uint64, parts ...[]byte) (ID, error) {
	return d.submit(context.Background(), submission{kind: zmp.Data, patience: notify, Tag: tag}, parts)
}

// Call sends a request to the next Router and waits for the reply, until ctx's deadline or, if it has none,
// for Options.RequestTimeout. A reply comes only after the data that the Router sent ahead of it has been received.
func (d *Dealer) Call(ctx context.Context, parts ...[]byte) (Message, error) {
	return d.call(ctx, "", parts)
}

// Request queues a request for the next Router, waiting as Send does; ctx bounds only that wait.
// If it returns no error, exactly one Completion follows.
func (d *Dealer) Request(ctx context.Context, options RequestOptions, parts ...[]byte) (ID, error) {
	return d.submit(ctx, submission{kind: zmp.Request, patience: block, RequestOptions: options}, parts)
}

// TryRequest is Request without the wait: it returns ErrBackpressured.
func (d *Dealer) TryRequest(options RequestOptions, parts ...[]byte) (ID, error) {
	return d.submit(context.Background(), submission{kind: zmp.Request, patience: refuse, RequestOptions: options}, parts)
}

// OfferRequest is TryRequest, but ErrBackpressured comes with a wait token, as in Offer.
func (d *Dealer) OfferRequest(options RequestOptions, parts ...[]byte) (ID, error) {
	return d.submit(context.Background(), submission{kind: zmp.Request, patience: notify, RequestOptions: options}, parts)
}

// deal picks among the peers that can take a record, by smooth weighted round robin.
func (s *Socket) deal(kind zmp.Kind, charge int) *pair {
	var winner *pair
	total := 0
	for _, p := range s.pairs {
		if p.serves(kind) && p.takes(charge) {
			p.score += p.weight
			total += p.weight
			if winner == nil || p.score > winner.score {
				winner = p
			}
		}
	}
	if winner != nil {
		winner.score -= total
	}
	return winner
}
