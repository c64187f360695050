package console

import (
	"fmt"
	"net/http"
	"time"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/web"
)

func (c *console) backup(w http.ResponseWriter, r *http.Request) error {
	c.Logger.Info("an operator began a backup", "operator", c.operator(r))
	d := &download{w: w, name: fmt.Sprintf("%s-%s.backup", c.node.App().Context(), time.Now().UTC().Format("20060102-150405"))}
	err := c.node.Backup(r.Context(), d)
	if err == nil {
		return nil
	}
	c.Logger.Error("a backup failed", "error", core.Describe(err))
	if d.begun {
		panic(http.ErrAbortHandler) // a cut connection is the only way left to say so
	}
	return core.AsError(err, core.ErrUnavailable)
}

// A download is a file that is sent as it is made, for as long as its reader keeps up.
type download struct {
	w     http.ResponseWriter
	name  string
	begun bool
}

func (d *download) Write(data []byte) (int, error) {
	if !d.begun {
		d.begun = true
		d.w.Header().Set("Content-Type", "application/octet-stream")
		d.w.Header().Set("Content-Disposition", `attachment; filename="`+d.name+`"`)
	}
	web.LimitWrite(d.w)
	return d.w.Write(data)
}
