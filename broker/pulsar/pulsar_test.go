package pulsar

import (
	"crypto/rand"
	"net/http"
	"testing"

	"github.com/golang-jwt/jwt/v5"

	"github.com/baton-go/baton/broker"
	"github.com/baton-go/baton/broker/drivertest"
	"github.com/baton-go/baton/broker/internal/testserver"
)

func TestDriver(t *testing.T) { drivertest.Run(t, harness) }

func harness(t *testing.T) drivertest.Harness {
	server, h := testserver.Start(t, "pulsar")
	if server == nil {
		return h
	}
	token := func(t *testing.T, role string) string {
		signed, err := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.RegisteredClaims{Subject: role}).SignedString([]byte(server.File("secret.key")))
		testserver.Must(t, err)
		return signed
	}
	admin := func(t *testing.T, method, path, body string) {
		testserver.Admin(t, token(t, "baton"), method, server.File("admin-url")+path, body)
	}

	// A token cannot be withdrawn, but its role's permissions can.
	const permissions = "/namespaces/public/default/permissions/"
	h.Issue = func(t *testing.T) broker.Credentials {
		role := rand.Text()
		admin(t, http.MethodPost, permissions+role, `["produce", "consume"]`)
		return broker.Credentials{Username: "token", Secret: token(t, role)}
	}
	h.Revoke = func(t *testing.T, c broker.Credentials) {
		var claims jwt.RegisteredClaims
		_, _, err := jwt.NewParser().ParseUnverified(c.Secret, &claims)
		testserver.Must(t, err)
		admin(t, http.MethodDelete, permissions+claims.Subject, "")
	}
	h.Cancel = func(t *testing.T, topic, _ string) {
		admin(t, http.MethodPut, "/persistent/public/default/"+topic+":0/unload", "")
	}
	return h
}
