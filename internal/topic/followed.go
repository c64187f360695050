package topic

import (
	"context"
	"strings"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/ledger"
)

const followedPrefix = "q/e/"

// A Followed is an event of another service that this one takes. The store lists those of every
// build, so that a node can tell one that nobody wants from one that only it does not know.
type Followed struct {
	Service string `json:"service"`
	Inbox   string `json:"inbox"`
	Name    string `json:"name"`
}

// Inbox names the local aggregate that records the events of another service's.
func Inbox(service, aggregate string) string { return service + "." + aggregate }

func (f Followed) key() string {
	return followedPrefix + strings.ToLower(f.Service+"/"+f.Inbox+"/"+f.Name)
}

// listFollowed adds this build's events to the store's list.
func (b *Bus) listFollowed(ctx context.Context) error {
	for _, f := range b.Followed {
		_, err := ledger.Update(ctx, b.Store, f.key(), func(listed *Followed) (*Followed, error) {
			if listed != nil {
				return nil, nil
			}
			return &f, nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// findFollowed returns an event as its definition spells it, or nil if no build takes it.
func (b *Bus) findFollowed(ctx context.Context, event Followed) (*Followed, error) {
	for i, f := range b.Followed {
		if strings.EqualFold(f.Name, event.Name) && strings.EqualFold(f.Inbox, event.Inbox) && strings.EqualFold(f.Service, event.Service) {
			return &b.Followed[i], nil
		}
	}
	if !core.IsName(event.Inbox) || !core.IsName(event.Name) {
		return nil, nil
	}
	listed, err := ledger.Get[Followed](ctx, b.Store, event.key())
	if err != nil {
		return nil, core.Because(core.ErrUnavailable, err)
	}
	return listed, nil
}
