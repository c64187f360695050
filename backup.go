package baton

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/baton-go/baton/internal/backup"
	"github.com/baton-go/baton/internal/core"
)

// Backup writes a copy of the whole service as it is at one instant, with every commit that was
// acknowledged before the call, while commands go on. `baton restore` loads it into a store of either
// kind. The copy has every tenant's data, and is not encrypted. After an error, what was written
// is no backup, and a restore refuses it. [Node.Stop] ends a backup that is under way.
func (n *Node) Backup(ctx context.Context, w io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// With a pipe in between, a writer that is stuck cannot keep the store from closing.
	from, to := io.Pipe()
	defer from.Close()
	go func() { to.CloseWithError(backup.Write(ctx, n.store, to)) }()
	go func() {
		for !n.stopping.Load() {
			if !core.Sleep(ctx, 50*time.Millisecond) {
				to.CloseWithError(ctx.Err())
				return
			}
		}
		to.CloseWithError(ErrClosing)
	}()
	if _, err := io.CopyBuffer(w, from, make([]byte, 256<<10)); err != nil {
		return fmt.Errorf("baton: backing up: %w", err)
	}
	return nil
}
