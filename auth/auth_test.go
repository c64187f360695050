package auth_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/auth"
)

const secret = "0123456789abcdef"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func with(authorization string) *http.Request {
	return &http.Request{Header: http.Header{"Authorization": {authorization}}}
}

func TestTokensAreReadAsPeopleSaveThem(t *testing.T) {
	file := "\uFEFF\r\n {\"Token\": \"" + secret + " \", \"subject\": \"alice\", \"tenant\": \"acme\", \"roles\": [\"teller\"]}\r\n\r\n"
	authenticate := must(auth.Tokens(must(auth.ReadTokens(strings.NewReader(file)))))
	want := baton.Principal{Subject: "alice", Tenant: "acme", Roles: []string{"teller"}}
	for _, header := range []string{"Bearer " + secret, "bearer  " + secret, "Basic " + base64.StdEncoding.EncodeToString([]byte("anyone:"+secret))} {
		if got, err := authenticate(with(header)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", header, got, err)
		}
	}
	for _, header := range []string{"", "Bearer", "Bearer " + secret + "0", "Bearer " + strings.ToUpper(secret), secret, "Token " + secret} {
		if _, err := authenticate(with(header)); !errors.Is(err, baton.ErrUnauthenticated) {
			t.Errorf("%q: got %v", header, err)
		}
	}
}

func TestABadTokenFileNamesItsLineAndNoSecret(t *testing.T) {
	good := `{"token":"` + secret + `","subject":"a"}` + "\n"
	for file, want := range map[string]string{
		"\n":                                 "no tokens",
		good + good:                          "line 2: an earlier line",
		good + secret:                        "line 2: it must be",
		`{"` + secret + `":"alice"}`:         "line 1: it must be",
		`{"token":"` + secret + `"}`:         "line 1: it must be",
		`{"token":"short","subject":"a"}`:    "line 1: a token must be 16",
		good[:len(good)-2] + `,"tenat":"x"}`: "line 1: it must be",
	} {
		if _, err := auth.ReadTokens(strings.NewReader(file)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("%q: got %v, want %q", file, err, want)
		}
	}
}

type claims = map[string]any

func newKey() *ecdsa.PrivateKey { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

func sign(key jose.SigningKey, issuer string, changes claims) *http.Request {
	all := claims{"iss": issuer, "aud": "bank", "sub": "alice", "exp": time.Now().Add(time.Hour).Unix(), "org": claims{"id": "acme"}}
	maps.Copy(all, changes)
	return with("Bearer " + must(must(must(jose.NewSigner(key, nil)).Sign(must(json.Marshal(all)))).CompactSerialize()))
}

func es256(key *ecdsa.PrivateKey) jose.SigningKey {
	return jose.SigningKey{Algorithm: jose.ES256, Key: key}
}

func keyFile(t *testing.T, key *ecdsa.PrivateKey) (name string, text []byte) {
	name = filepath.Join(t.TempDir(), "key.pem")
	text = pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: must(x509.MarshalPKIXPublicKey(&key.PublicKey))})
	if err := os.WriteFile(name, text, 0o600); err != nil {
		t.Fatal(err)
	}
	return name, text
}

func TestJWTsAreChecked(t *testing.T) {
	key := newKey()
	file, public := keyFile(t, key)
	authenticate := must(auth.JWT(t.Context(), auth.JWTConfig{Issuer: "us", Audience: "bank", Keys: file, TenantClaim: "org.id"}))
	for _, c := range []struct {
		changes claims
		want    baton.Principal
	}{
		{claims{"roles": []string{"a", "b"}}, baton.Principal{Subject: "alice", Tenant: "acme", Roles: []string{"a", "b"}}},
		{claims{"roles": "a b", "org.id": 9007199254740993}, baton.Principal{Subject: "alice", Tenant: "9007199254740993", Roles: []string{"a", "b"}}},
	} {
		if got, err := authenticate(sign(es256(key), "us", c.changes)); err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%v: got %+v, %v", c.changes, got, err)
		}
	}
	payload := strings.Split(auth.Token(sign(es256(key), "us", nil)), ".")[1]
	for name, r := range map[string]*http.Request{
		"another key":                sign(es256(newKey()), "us", nil),
		"the public key as a secret": sign(jose.SigningKey{Algorithm: jose.HS256, Key: public}, "us", nil),
		"no signature":               with("Bearer " + base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + payload + "."),
		"another issuer":             sign(es256(key), "them", nil),
		"an issuer like an outage":   sign(es256(key), "fetching keys", nil),
		"another audience":           sign(es256(key), "us", claims{"aud": "shop"}),
		"expired":                    sign(es256(key), "us", claims{"exp": time.Now().Unix() - 1}),
		"no expiry":                  sign(es256(key), "us", claims{"exp": 0}),
		"no subject":                 sign(es256(key), "us", claims{"sub": ""}),
		"no tenant":                  sign(es256(key), "us", claims{"org": nil}),
		"an empty tenant":            sign(es256(key), "us", claims{"org.id": ""}),
	} {
		if got, err := authenticate(r); !errors.Is(err, baton.ErrUnauthenticated) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestARememberedJWTStillExpires(t *testing.T) {
	key := newKey()
	file, _ := keyFile(t, key)
	synctest.Test(t, func(t *testing.T) {
		authenticate := must(auth.JWT(t.Context(), auth.JWTConfig{Issuer: "us", Audience: "bank", Keys: file}))
		r := sign(es256(key), "us", claims{"exp": time.Now().Unix() + 5})
		must(authenticate(r))
		time.Sleep(6 * time.Second)
		if _, err := authenticate(r); err == nil || !strings.Contains(err.Error(), "expired") {
			t.Fatalf("got %v", err)
		}
	})
}

func TestKeysAreDiscoveredAndRotate(t *testing.T) {
	var current atomic.Pointer[ecdsa.PrivateKey]
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch key := current.Load(); {
		case r.URL.Path != "/keys":
			_ = json.NewEncoder(w).Encode(claims{"issuer": "http://" + r.Host, "jwks_uri": "http://" + r.Host + "/keys"})
		case key == nil:
			w.WriteHeader(http.StatusBadGateway)
		default:
			_ = json.NewEncoder(w).Encode(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: &key.PublicKey}}})
		}
	}))
	defer issuer.Close()
	authenticate := must(auth.JWT(t.Context(), auth.JWTConfig{Issuer: issuer.URL, Audience: "bank"}))
	// The library hands a fetch's answer to callers who come just after it, so each step may take two tries.
	expect := func(key *ecdsa.PrivateKey, want error) {
		t.Helper()
		var err error
		for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); {
			if _, err = authenticate(sign(es256(key), issuer.URL, nil)); errors.Is(err, want) {
				return
			}
		}
		t.Fatalf("got %v, want %v", err, want)
	}
	first, second := newKey(), newKey()
	expect(first, baton.ErrUnavailable)
	current.Store(first)
	expect(first, nil)
	current.Store(second)
	expect(second, nil)
	expect(first, baton.ErrUnauthenticated)
}

func TestAWeakJWTConfigIsRefused(t *testing.T) {
	for want, config := range map[string]auth.JWTConfig{
		"audience": {Issuer: "us", Keys: "key.pem"},
		"https://": {Issuer: "us", Audience: "bank", Keys: "http://keys.example"},
		"no PEM":   {Issuer: "us", Audience: "bank", Keys: "auth.go"},
	} {
		if _, err := auth.JWT(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", config, err, want)
		}
	}
}

func FuzzReadTokens(f *testing.F) {
	f.Add(`{"token":"` + secret + `","subject":"a","roles":["b"]}` + "\r\n")
	f.Add("\xff\xfe{\x00")
	f.Fuzz(func(t *testing.T, file string) {
		if principals, err := auth.ReadTokens(strings.NewReader(file)); err == nil {
			if _, err := auth.Tokens(principals); err != nil {
				t.Fatalf("a file was read that cannot be used: %v", err)
			}
		}
	})
}
