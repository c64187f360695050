package auth

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/internal/codec"
)

// A JWTConfig says whose tokens to accept. A token's sub claim is the principal's subject.
type JWTConfig struct {
	// Issuer and Audience must equal a token's iss and one of its aud. Both are required.
	Issuer, Audience string
	// Keys is the URL of a JSON Web Key Set, or a PEM file of public keys or certificates.
	// If empty, the keys are found by OpenID Connect discovery at Issuer.
	Keys string
	// TenantClaim names the claim that has the tenant; a token without it is then refused.
	// If empty, there are no tenants. A dot reaches into an object, as in "org.id".
	TenantClaim string
	// RolesClaim names the claim that has the roles, as a list or with spaces between; "roles" if empty.
	RolesClaim string
}

// Checking a signature costs more than a command does, so a token that passed is remembered.
const (
	rememberedTokens = 10_000
	rememberedFor    = time.Minute
)

type verified struct {
	principal baton.Principal
	until     time.Time
}

// JWT returns an authenticator of bearer tokens that are signed with RSA, ECDSA or Ed25519.
// Ctx bounds only the discovery.
func JWT(ctx context.Context, config JWTConfig) (Authenticator, error) {
	if config.Issuer == "" || config.Audience == "" {
		return nil, errors.New("JWTs need both an issuer and an audience, or another service's tokens would pass")
	}
	verifier, err := newVerifier(ctx, config)
	if err != nil {
		return nil, err
	}
	recent, err := lru.New[[sha256.Size]byte, verified](rememberedTokens)
	if err != nil {
		return nil, err
	}
	return func(r *http.Request) (baton.Principal, error) {
		text := Token(r)
		if text == "" {
			return baton.Principal{}, errNoToken
		}
		key, now := sha256.Sum256([]byte(text)), time.Now()
		if v, ok := recent.Get(key); ok && now.Before(v.until) {
			return v.principal, nil
		}
		token, err := verifier.Verify(r.Context(), text)
		if err != nil {
			return baton.Principal{}, refusalOf(err)
		}
		principal, err := config.principalOf(token)
		if err == nil {
			recent.Add(key, verified{principal, now.Add(min(rememberedFor, token.Expiry.Sub(now)))})
		}
		return principal, err
	}, nil
}

func refusalOf(err error) error {
	if _, expired := errors.AsType[*oidc.TokenExpiredError](err); expired {
		return baton.ErrUnauthenticated.Withf("the token has expired, or has no exp claim")
	}
	if strings.HasPrefix(err.Error(), "failed to verify signature: fetching keys") { // the library flattens this cause to text
		return baton.ErrUnavailable.Withf("the token could not be checked, because its issuer's keys could not be fetched")
	}
	return baton.ErrUnauthenticated.Withf("the token is not a valid JWT of this service's issuer and audience")
}

func (c *JWTConfig) principalOf(token *oidc.IDToken) (baton.Principal, error) {
	var claims map[string]codec.Raw
	if token.Claims(&claims) != nil || token.Subject == "" {
		return baton.Principal{}, baton.ErrUnauthenticated.Withf("the token has no sub claim")
	}
	p := baton.Principal{Subject: token.Subject}
	if c.TenantClaim != "" {
		tenant := claim(claims, c.TenantClaim)
		if tenant.Kind() == '0' {
			p.Tenant = string(tenant)
		} else if codec.Unmarshal(tenant, &p.Tenant) != nil || p.Tenant == "" {
			return baton.Principal{}, baton.ErrUnauthenticated.Withf("the token has no tenant in its %s claim", c.TenantClaim)
		}
	}
	var spaced string
	name := cmp.Or(c.RolesClaim, "roles")
	switch roles := claim(claims, name); {
	case len(roles) == 0, codec.Unmarshal(roles, &p.Roles) == nil:
	case codec.Unmarshal(roles, &spaced) == nil:
		p.Roles = strings.Fields(spaced)
	default:
		return baton.Principal{}, baton.ErrUnauthenticated.Withf("the token's %s claim is not a list of roles", name)
	}
	return p, nil
}

// claim looks for the whole name first, since some are URLs, with dots of their own.
func claim(claims map[string]codec.Raw, name string) codec.Raw {
	if value, ok := claims[name]; ok {
		return value
	}
	var inner map[string]codec.Raw
	outer, rest, nested := strings.Cut(name, ".")
	if !nested || codec.Unmarshal(claims[outer], &inner) != nil {
		return nil
	}
	return claim(inner, rest)
}

func newVerifier(ctx context.Context, config JWTConfig) (*oidc.IDTokenVerifier, error) {
	keys, err := keySet(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("the keys for JWTs: %w", err)
	}
	return oidc.NewVerifier(config.Issuer, keys, &oidc.Config{ClientID: config.Audience, SupportedSigningAlgs: []string{
		oidc.RS256, oidc.RS384, oidc.RS512, oidc.PS256, oidc.PS384, oidc.PS512, oidc.ES256, oidc.ES384, oidc.ES512, oidc.EdDSA,
	}}), nil
}
