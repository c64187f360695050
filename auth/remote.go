package auth

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
)

const (
	// A withdrawn key passes for five minutes at most, counting the tokens that are remembered.
	keysKeptFor = 5*time.Minute - rememberedFor
	// An issuer that is down must not hold up every request.
	retryKeysAfter = time.Minute
)

// remoteKeys replaces a key set as it ages. The library's own is fetched again only for an
// unknown key, so it would trust a withdrawn one for ever.
type remoteKeys struct {
	unfetched func() oidc.KeySet

	mu            sync.Mutex
	current, next oidc.KeySet
	due           time.Time // when to try next
}

func newRemoteKeys(ctx context.Context, location string) *remoteKeys {
	unfetched := func() oidc.KeySet { return oidc.NewRemoteKeySet(ctx, location) }
	return &remoteKeys{unfetched: unfetched, current: unfetched(), next: unfetched()}
}

func (k *remoteKeys) VerifySignature(ctx context.Context, token string) ([]byte, error) {
	k.mu.Lock()
	current, next, due := k.current, k.next, k.due
	k.mu.Unlock()
	now := time.Now()
	if now.Before(due) {
		return current.VerifySignature(ctx, token)
	}

	// A caller who hangs up must not make the fetch count as failed.
	payload, err := next.VerifySignature(context.WithoutCancel(ctx), token)
	fetched := err == nil || !strings.HasPrefix(err.Error(), "fetching keys") // the library has no type for it
	k.mu.Lock()
	switch {
	case k.next != next: // another caller has replaced the set
	case fetched:
		k.current, k.next, k.due = next, k.unfetched(), now.Add(keysKeptFor)
	default:
		k.due = now.Add(retryKeysAfter)
	}
	current = k.current
	k.mu.Unlock()
	if fetched {
		return payload, err
	}
	return current.VerifySignature(ctx, token)
}
