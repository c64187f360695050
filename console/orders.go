package console

import (
	"context"
	"net/http"

	"github.com/baton-go/baton/internal/adminapi"
	"github.com/baton-go/baton/internal/web"
)

func (c *console) order(name string, give func(context.Context, adminapi.Order) error) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		order, err := decode[adminapi.Order](w, r)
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

func (c *console) retry(ctx context.Context, o adminapi.Order) error {
	return c.node.Retry(ctx, o.Subscription, o.Ref)
}

func (c *console) skip(ctx context.Context, o adminapi.Order) error {
	return c.node.Skip(ctx, o.Subscription, o.Ref, o.RequestID)
}

func (c *console) rebuild(ctx context.Context, o adminapi.Order) error {
	return c.node.Rebuild(ctx, o.Subscription)
}
