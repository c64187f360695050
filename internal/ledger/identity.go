package ledger

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/baton-go/baton/store"
)

const identityKey = "m/identity"

// An Identity says whose store this is, and in which format its records are.
type Identity struct {
	Context string `json:"context"`
	Format  int    `json:"format"`
	Secret  []byte `json:"secret"` // seals the cursors that callers are given
}

// Identify makes a new store a context's, or checks that an old one is.
func Identify(ctx context.Context, s store.Store, context string) (*Identity, error) {
	return Update(ctx, s, identityKey, func(stored *Identity) (*Identity, error) {
		switch {
		case stored == nil:
			secret := make([]byte, 32)
			_, err := rand.Read(secret)
			return &Identity{context, store.Format, secret}, err
		case stored.Format > store.Format:
			return nil, store.ErrFormat
		case stored.Context != context:
			return nil, fmt.Errorf("the store belongs to the service %q, not %q; give each service its own folder or schema", stored.Context, context)
		}
		return nil, nil
	})
}
