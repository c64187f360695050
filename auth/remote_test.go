package auth_test

import (
	"context"
	"crypto/ecdsa"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/auth"
)

// An inProcess handler answers every request itself, with no socket.
type inProcess http.HandlerFunc

func (h inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	h(w, r)
	return w.Result(), nil
}

func trusting(t *testing.T, issuer inProcess) auth.Authenticator {
	previous := http.DefaultTransport
	http.DefaultTransport = issuer
	t.Cleanup(func() { http.DefaultTransport = previous })
	return must(auth.JWT(t.Context(), auth.JWTConfig{Issuer: "us", Audience: "bank", Keys: "https://issuer.invalid/keys"}))
}

func writeKey(w http.ResponseWriter, key *ecdsa.PrivateKey) {
	_ = json.NewEncoder(w).Encode(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: &key.PublicKey}}})
}

func TestAWithdrawnKeyIsRefusedWithinFiveMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		key := newKey()
		authenticate := trusting(t, func(w http.ResponseWriter, _ *http.Request) { writeKey(w, key) })
		early, late := sign(es256(key), "us", nil), sign(es256(key), "us", claims{"sub": "bob"})
		must(authenticate(early))
		key = newKey()
		time.Sleep(4*time.Minute - time.Second)
		must(authenticate(late)) // and so remembered
		time.Sleep(time.Minute + time.Second)

		gone, hangUp := context.WithCancel(t.Context())
		hangUp()
		for _, r := range []*http.Request{early.WithContext(gone), early, late} {
			if _, err := authenticate(r); !errors.Is(err, baton.ErrUnauthenticated) {
				t.Errorf("got %v", err)
			}
		}
	})
}

func TestOldKeysServeOnlyWhileTheIssuerIsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		old, fetches := newKey(), 0
		key := old
		authenticate := trusting(t, func(w http.ResponseWriter, _ *http.Request) {
			if fetches++; key == nil {
				w.WriteHeader(http.StatusBadGateway)
				return
			}
			writeKey(w, key)
		})
		must(authenticate(sign(es256(old), "us", nil)))
		key = nil
		time.Sleep(time.Hour)
		for range 3 {
			must(authenticate(sign(es256(old), "us", nil)))
		}
		if fetches != 2 {
			t.Errorf("%d fetches, want the first and one that failed", fetches)
		}
		key = newKey()
		time.Sleep(time.Minute)
		if _, err := authenticate(sign(es256(old), "us", nil)); !errors.Is(err, baton.ErrUnauthenticated) {
			t.Errorf("got %v", err)
		}
	})
}

func TestKeysFollowARedirectOnlyToHTTPS(t *testing.T) {
	key := newKey()
	for scheme, want := range map[string]error{"https": nil, "http": baton.ErrUnavailable} {
		synctest.Test(t, func(t *testing.T) {
			authenticate := trusting(t, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/keys" {
					http.Redirect(w, r, scheme+"://issuer.invalid/moved", http.StatusFound)
					return
				}
				writeKey(w, key)
			})
			if _, err := authenticate(sign(es256(key), "us", nil)); !errors.Is(err, want) {
				t.Errorf("%s: got %v, want %v", scheme, err, want)
			}
		})
	}
}
