package topic

import (
	"context"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/store"
)

// A mark keeps a refusal that the log does not, so that no repeat of the command runs after its
// sender was told "no". It is keyed by the command's id, and leaves the request id free.
type mark string

const (
	// The log has no entry for these, or a stranger could use up an aggregate's request ids.
	forbidden mark = "q/f/"
	// The log can take no entry for an aggregate that cannot be loaded.
	skipped mark = "q/s/"
)

func (m mark) key(c *core.Command) string {
	return string(m) + string(c.Stream) + "\x00" + c.ID.String()
}

func (b *Bus) mark(ctx context.Context, m mark, c *core.Command) *core.Error {
	if _, err := b.Store.Swap(ctx, m.key(c), nil, []byte("{}")); err != nil {
		return core.Because(core.ErrUnavailable, err)
	}
	return nil
}

// CheckForbidden refuses a command if its policy has refused a copy of it. It is for the lane to
// call, where no copy can be decided between the check and the command.
func CheckForbidden(s store.Reader, c *core.Command) *core.Error {
	if c.Source != core.Queued {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), routeTimeout)
	defer cancel()
	marks, err := s.Get(ctx, forbidden.key(c))
	switch {
	case err != nil:
		return core.Because(core.ErrUnavailable, err)
	case marks[0] != nil:
		return core.ErrForbidden
	}
	return nil
}
