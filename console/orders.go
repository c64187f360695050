package console

import (
	"context"
	"net/http"
	"strings"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/internal/web"
)

// An Order is the body of POST /api/retry, /api/skip and /api/rebuild.
type Order struct {
	Subscription string    `json:"subscription"`
	Ref          baton.Ref `json:"ref,omitzero"`
	// RequestID names the commit to skip. A skip must give it, so that one which is sent twice,
	// or from a stale page, cannot hit a commit that nobody has looked at.
	RequestID string `json:"requestId,omitempty"`
}

// Concerns reports whether the order is about some parked work. Names match in any case.
func (o Order) Concerns(p baton.Parked) bool {
	return strings.EqualFold(o.Subscription, p.Subscription) && strings.EqualFold(o.Ref.Aggregate, p.Ref.Aggregate) &&
		o.Ref.Tenant == p.Ref.Tenant && o.Ref.ID == p.Ref.ID
}

func (c *console) order(name string, give func(context.Context, Order) error) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		order, err := decode[Order](w, r)
		if err != nil {
			return err
		}
		if err := give(r.Context(), order); err != nil {
			return err
		}
		c.Logger.Info("an operator gave an order", "order", name, "operator", c.operator(r), "subscription", order.Subscription,
			"aggregate", order.Ref.Aggregate, "tenant", order.Ref.Tenant, "id", order.Ref.ID, "requestId", order.RequestID)
		web.WriteJSON(w, http.StatusAccepted, order)
		return nil
	}
}

func (c *console) retry(ctx context.Context, o Order) error {
	return c.node.Retry(ctx, o.Subscription, o.Ref)
}

func (c *console) skip(ctx context.Context, o Order) error {
	parked, err := c.node.Parked(ctx)
	if err != nil {
		return err
	}
	for _, p := range parked {
		if !o.Concerns(p) {
			continue
		}
		if p.RequestID != o.RequestID {
			return baton.ErrVersionMismatch.Withf("%s has parked %s at the request %q, which a skip must name", p.Subscription, p.Ref, p.RequestID)
		}
		return c.node.Skip(ctx, o.Subscription, o.Ref)
	}
	return baton.ErrNotFound.Withf("%.80q does not list %.80q %.255q as parked", o.Subscription, o.Ref.Aggregate, o.Ref.ID)
}

func (c *console) rebuild(ctx context.Context, o Order) error {
	return c.node.Rebuild(ctx, o.Subscription)
}
