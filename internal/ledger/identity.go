package ledger

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/baton-go/baton/store"
)

// IdentityKey is the key of a store's Identity.
const IdentityKey = "m/identity"

// An Identity says whose store this is, and in which format its records are.
type Identity struct {
	Context string `json:"context"`
	Format  int    `json:"format"`
	Secret  []byte `json:"secret"` // seals the cursors that callers are given
	// Restoring is the id of a backup that is being loaded. It is a restore's first write, and
	// clearing it is the last.
	Restoring string `json:"restoring,omitempty"`
}

// ErrRestoring refuses a store that holds only part of a backup.
var ErrRestoring = errors.New("a restore into the store is under way or was cut short; to finish it, run `baton restore` again with the same file")

// Check returns why this build cannot use the store, or nil.
func (i *Identity) Check() error {
	switch {
	case i.Format > store.Format:
		return store.ErrFormat
	case i.Restoring != "":
		return ErrRestoring
	}
	return nil
}

// Identify makes a new store a context's, or checks that an old one is.
func Identify(ctx context.Context, s store.Store, context string) (*Identity, error) {
	return Update(ctx, s, IdentityKey, func(stored *Identity) (*Identity, error) {
		switch {
		case stored == nil:
			secret := make([]byte, 32)
			_, err := rand.Read(secret)
			return &Identity{Context: context, Format: store.Format, Secret: secret}, err
		case stored.Context != context:
			return nil, fmt.Errorf("the store belongs to the service %q, not %q; give each service its own folder or schema", stored.Context, context)
		}
		return nil, stored.Check()
	})
}
