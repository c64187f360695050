package console

import (
	"net/http"

	"github.com/baton-go/baton/internal/adminapi"
	"github.com/baton-go/baton/internal/web"
)

func (c *console) status(r *http.Request) (*adminapi.Status, error) {
	status := adminapi.Look(r.Context(), c.node)
	status.ReadOnly = c.ReadOnly
	return status, nil
}

func (c *console) health(w http.ResponseWriter, r *http.Request) {
	health, code := adminapi.Look(r.Context(), c.node).Health, http.StatusOK
	if !health.Healthy {
		code = http.StatusServiceUnavailable
	}
	web.WriteJSON(w, code, health)
}
