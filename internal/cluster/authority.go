package cluster

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"time"

	"github.com/baton-go/baton/internal/ledger"
	"github.com/baton-go/baton/store"
)

const (
	// Backups leave out what is under m/cluster/.
	authorityKey = "m/cluster/authority"
	// serverName is in every node's certificate. Which node it is, verifyPeer decides.
	serverName = "baton-node"
)

// An authority signs the nodes' certificates. It is kept in the store, so whoever may write the
// log may join the cluster, and nobody else.
type authority struct {
	Certificate []byte `json:"certificate"` // DER
	Seed        []byte `json:"seed"`        // of its Ed25519 key
}

// template is a certificate that is valid at any time: a node's clock must not keep it out, and
// its key dies with its process.
func template(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, KeyUsage: x509.KeyUsageDigitalSignature,
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC),
	}
}

func newAuthority() (*authority, error) {
	public, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	self := template("baton cluster")
	self.IsCA, self.BasicConstraintsValid, self.KeyUsage = true, true, x509.KeyUsageCertSign
	certificate, err := x509.CreateCertificate(rand.Reader, self, self, public, key)
	return &authority{certificate, key.Seed()}, err
}

// credentials issues a node's certificate, and creates the authority if this is the first.
func credentials(ctx context.Context, s store.Store, node string) (*tls.Config, error) {
	a, err := ledger.Update(ctx, s, authorityKey, func(stored *authority) (*authority, error) {
		if stored != nil {
			return nil, nil
		}
		return newAuthority()
	})
	if err != nil {
		return nil, err
	}
	root, err := x509.ParseCertificate(a.Certificate)
	if err != nil || len(a.Seed) != ed25519.SeedSize {
		return nil, errors.New("the cluster's certificate authority is damaged")
	}
	public, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	leaf := template(node)
	leaf.DNSNames = []string{serverName}
	leaf.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	certificate, err := x509.CreateCertificate(rand.Reader, leaf, root, public, ed25519.NewKeyFromSeed(a.Seed))
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AddCert(root)
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		RootCAs:      roots, ClientCAs: roots, ClientAuth: tls.RequireAndVerifyClientCert,
		ServerName: serverName, MinVersion: tls.VersionTLS13,
	}, nil
}

// verifyPeer refuses a routing id that is not the one in the peer's certificate.
func verifyPeer(id string, state tls.ConnectionState) error {
	if name := state.PeerCertificates[0].Subject.CommonName; name != id {
		return fmt.Errorf("the certificate is for %q", name)
	}
	return nil
}
