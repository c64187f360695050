package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/auth"
)

// credentials are what the ports ask for and show. Each is nil if it is not configured.
type credentials struct {
	api, admin auth.Authenticator
	tls        *tls.Config
}

func (s *service) credentials(ctx context.Context) (c credentials, err error) {
	f := &s.flags
	tokens, err := f.tokens()
	if err != nil {
		return c, err
	}
	var all []auth.Authenticator
	if len(tokens) > 0 {
		byToken, err := auth.Tokens(tokens)
		if err != nil {
			return c, fmt.Errorf("--token: %w", err)
		}
		all = append(all, byToken)
	}
	if f.jwt != (auth.JWTConfig{}) {
		byJWT, err := auth.JWT(ctx, f.jwt)
		if err != nil {
			return c, fmt.Errorf("--jwt-*: %w", err)
		}
		all = append(all, byJWT)
	}
	if all = append(all, s.authenticators...); len(all) > 0 {
		c.api = auth.First(all[0], all[1:]...)
	} else if len(f.allowHosts) > 0 { // G10: a proxy opens a loopback port as another address would
		return c, usageError{errors.New("other machines can reach the API by --allow-host, so it needs authentication: " + apiRemedy)}
	}

	if _, shared := tokens[f.adminToken]; shared {
		return c, errors.New("--admin-token is also a token of the API; the admin port reaches every tenant, so give it one of its own")
	}
	if f.adminToken != "" {
		if c.admin, err = auth.Tokens(map[string]baton.Principal{f.adminToken: {}}); err != nil {
			return c, fmt.Errorf("--admin-token: %w", err)
		}
	}
	if f.tlsCert != "" {
		c.tls, err = renewingTLS(f.tlsCert, f.tlsKey, s.logger)
	}
	return c, err
}

func (f *flags) tokens() (map[string]baton.Principal, error) {
	tokens := map[string]baton.Principal{}
	if f.tokenFile != "" {
		file, err := os.Open(f.tokenFile)
		if err == nil {
			defer file.Close()
			tokens, err = auth.ReadTokens(file)
		}
		if err != nil {
			return nil, fmt.Errorf("--token-file: %w", err)
		}
	}
	if _, listed := tokens[f.token]; f.token != "" && !listed {
		tokens[f.token] = baton.Principal{Subject: "token"}
	}
	return tokens, nil
}

const certificateAge = time.Minute

// renewingTLS reads the files again each minute, so that a renewed certificate needs no restart.
func renewingTLS(certFile, keyFile string, logger *slog.Logger) (*tls.Config, error) {
	type loaded struct {
		certificate *tls.Certificate
		at          time.Time
	}
	first, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	var current atomic.Pointer[loaded]
	current.Store(&loaded{&first, time.Now()})
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		old := current.Load()
		if time.Since(old.at) > certificateAge && current.CompareAndSwap(old, &loaded{old.certificate, time.Now()}) {
			if renewed, err := tls.LoadX509KeyPair(certFile, keyFile); err == nil {
				current.Store(&loaded{&renewed, time.Now()})
			} else {
				logger.Warn("the certificate could not be read again, so the old one stays", "error", err)
			}
		}
		return current.Load().certificate, nil
	}}, nil
}
