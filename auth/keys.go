package auth

import (
	"context"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/time/rate"

	"github.com/baton-go/baton/internal/web"
)

func keySet(ctx context.Context, config JWTConfig) (oidc.KeySet, error) {
	location := config.Keys
	if location != "" && !strings.Contains(location, "://") {
		return readKeys(location)
	}
	// Each token with an unknown key asks for a fetch, so forged ones must not flood the issuer.
	ctx = oidc.ClientContext(ctx, &http.Client{Timeout: 10 * time.Second, Transport: guarded{rate.NewLimiter(1, 5)}})
	if location == "" {
		var err error
		if location, err = discover(ctx, config.Issuer); err != nil {
			return nil, err
		}
	}
	return newRemoteKeys(ctx, location), checkSource(location)
}

func discover(ctx context.Context, issuer string) (keysURL string, err error) {
	if err := checkSource(issuer); err != nil {
		return "", err
	}
	provider, err := oidc.NewProvider(ctx, issuer)
	if err != nil {
		return "", fmt.Errorf("discovery failed; check the issuer, or name its keys: %w", err)
	}
	var metadata struct {
		Keys string `json:"jwks_uri"`
	}
	err = provider.Claims(&metadata)
	return metadata.Keys, err
}

// checkSource refuses keys that anybody on the way could replace.
func checkSource(location string) error {
	u, err := url.Parse(location)
	if err != nil || u.Scheme != "https" && (u.Scheme != "http" || !web.IsLoopback(u.Hostname())) {
		return fmt.Errorf("%q must be an https:// URL", location)
	}
	return nil
}

// A guarded transport checks and paces every request, redirects included.
type guarded struct{ limiter *rate.Limiter }

func (g guarded) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := checkSource(r.URL.String()); err != nil {
		return nil, err
	}
	if err := g.limiter.Wait(r.Context()); err != nil {
		return nil, err
	}
	return http.DefaultTransport.RoundTrip(r)
}

func readKeys(file string) (oidc.KeySet, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	keys := &oidc.StaticKeySet{}
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		key, err := publicKey(block)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		keys.PublicKeys = append(keys.PublicKeys, key)
	}
	if len(keys.PublicKeys) == 0 {
		return nil, fmt.Errorf("%s has no PEM public key or certificate", file)
	}
	return keys, nil
}

func publicKey(block *pem.Block) (crypto.PublicKey, error) {
	switch block.Type {
	case "PUBLIC KEY":
		return x509.ParsePKIXPublicKey(block.Bytes)
	case "RSA PUBLIC KEY":
		return x509.ParsePKCS1PublicKey(block.Bytes)
	case "CERTIFICATE":
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, err
		}
		return certificate.PublicKey, nil
	}
	return nil, fmt.Errorf("it has a %s, where a PUBLIC KEY or a CERTIFICATE is needed", block.Type)
}
