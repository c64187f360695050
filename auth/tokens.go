package auth

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/internal/codec"
	"github.com/baton-go/baton/internal/core"
)

const minToken = 16

// Tokens returns an authenticator that knows each token's principal. A token has 16 characters
// or more, all printable ASCII but the space.
func Tokens(principals map[string]baton.Principal) (Authenticator, error) {
	// By hash, so that the time of a look-up says nothing of any token.
	known := make(map[[sha256.Size]byte]baton.Principal, len(principals))
	for token, principal := range principals {
		if err := checkToken(token); err != nil {
			return nil, err
		}
		known[sha256.Sum256([]byte(token))] = principal
	}
	return func(r *http.Request) (baton.Principal, error) {
		token := Token(r)
		if token == "" {
			return baton.Principal{}, errNoToken
		}
		principal, ok := known[sha256.Sum256([]byte(token))]
		if !ok {
			return principal, errUnknownToken
		}
		return principal, nil
	}, nil
}

var errUnknownToken = baton.ErrUnauthenticated.Withf("the token is not one that this port knows")

func checkToken(token string) error {
	if len(token) < minToken || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return fmt.Errorf("a token must be %d or more ASCII characters with no space; `openssl rand -hex 16` makes one", minToken)
	}
	return nil
}

// ReadTokens reads JSON Lines for [Tokens]. Each has a token and a subject, and may have a
// tenant and roles:
//
//	{"token": "...", "subject": "alice", "tenant": "acme", "roles": ["teller"]}
func ReadTokens(r io.Reader) (map[string]baton.Principal, error) {
	principals := map[string]baton.Principal{}
	lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	for number := 1; lines.Scan(); number++ {
		if line := strings.TrimSpace(lines.Text()); line != "" {
			if err := addToken(principals, line); err != nil {
				return nil, fmt.Errorf("line %d: %w", number, err)
			}
		}
	}
	if len(principals) == 0 {
		return nil, cmp.Or(lines.Err(), errors.New("it has no tokens"))
	}
	return principals, lines.Err()
}

func addToken(principals map[string]baton.Principal, line string) error {
	var entry struct {
		Token string `json:"token"`
		baton.Principal
	}
	// The decoder's own words are left out: a token may stand where a name should.
	if codec.UnmarshalInput([]byte(line), &entry) != nil || entry.Subject == "" {
		return errors.New(`it must be {"token": "...", "subject": "..."}, and may also have "tenant": "..." and "roles": ["..."]`)
	}
	if err := cmp.Or(core.CheckText("subject", entry.Subject), core.CheckText("tenant", entry.Tenant)); err != nil {
		return errors.New(err.Message)
	}
	token := strings.TrimSpace(entry.Token)
	if _, taken := principals[token]; taken {
		return errors.New("an earlier line has the same token")
	}
	principals[token] = entry.Principal
	return checkToken(token)
}
