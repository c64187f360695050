// Package core holds the words that all of baton's layers share. The root package aliases
// the ones that users see.
package core

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
	"uuid"

	"github.com/zeebo/xxh3"

	"github.com/baton-go/baton/store"
)

// A Ref names one aggregate.
type Ref struct {
	Context   string `json:"context"`
	Aggregate string `json:"aggregate"`
	Tenant    string `json:"tenant,omitempty"`
	ID        string `json:"id"`
}

// RefOf is the Ref of a stream in a context's log.
func RefOf(context string, stream store.Stream) Ref {
	aggregate, tenant, id := stream.Split()
	return Ref{context, aggregate, tenant, id}
}

// String gives "context.aggregate/id", with the tenant before the id if there is one.
func (r Ref) String() string {
	if r.Tenant == "" {
		return r.Context + "." + r.Aggregate + "/" + r.ID
	}
	return r.Context + "." + r.Aggregate + "/" + r.Tenant + "/" + r.ID
}

// StreamOf is the stream that holds an aggregate's entries.
func StreamOf(r Ref) store.Stream { return store.NewStream(r.Aggregate, r.Tenant, r.ID) }

// A Principal is who sent a command or asked for a read. The zero value is anonymous.
type Principal struct {
	Subject string   `json:"subject,omitempty"`
	Tenant  string   `json:"tenant,omitempty"`
	Roles   []string `json:"roles,omitempty"`
}

// HasRole reports whether the principal has a role.
func (p Principal) HasRole(role string) bool { return slices.Contains(p.Roles, role) }

// An ID names one command, everywhere and for ever. It is written like a UUID.
type ID [16]byte

// NewID returns a random ID.
func NewID() (id ID) {
	binary.LittleEndian.PutUint64(id[:8], rand.Uint64())
	binary.LittleEndian.PutUint64(id[8:], rand.Uint64())
	return id
}

// DeriveID returns an ID that depends only on its arguments. It is part of the stored format.
func DeriveID(parent ID, name string, n int) ID {
	text := make([]byte, 0, 128)
	text = append(append(text, parent[:]...), name...)
	return xxh3.Hash128(binary.BigEndian.AppendUint32(text, uint32(n))).Bytes()
}

// AppendText implements [encoding.TextAppender].
func (id ID) AppendText(text []byte) ([]byte, error) { return uuid.UUID(id).AppendText(text) }

// MarshalText implements [encoding.TextMarshaler].
func (id ID) MarshalText() ([]byte, error) { return id.AppendText(make([]byte, 0, 36)) }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (id *ID) UnmarshalText(text []byte) error {
	if (*uuid.UUID)(id).UnmarshalText(text) != nil {
		return fmt.Errorf("%q is not a command id", text)
	}
	return nil
}

func (id ID) String() string { return uuid.UUID(id).String() }

// MaxText is the most bytes in an id, a request id, a tenant or a timer's key.
const MaxText = 255

// CheckText refuses what cannot be part of a stored key. What names the text in the error.
func CheckText(what, text string) *Error {
	switch {
	case len(text) > MaxText:
		return ErrMalformedRequest.Withf("the %s is %d bytes long; the limit is %d", what, len(text), MaxText)
	case isPlainASCII(text):
	case !utf8.ValidString(text):
		return ErrMalformedRequest.Withf("the %s is not UTF-8", what)
	case strings.ContainsFunc(text, unicode.IsControl):
		return ErrMalformedRequest.Withf("the %s has a control character", what)
	}
	return nil
}

func isPlainASCII(text string) bool {
	for _, c := range []byte(text) {
		if c < ' ' || c > '~' {
			return false
		}
	}
	return true
}

// CheckID is CheckText for what must also be a segment of a URL's path.
func CheckID(what, id string) *Error {
	if id == "" || id == "." || id == ".." {
		return ErrMalformedRequest.Withf("the %s cannot be %q", what, id)
	}
	return CheckText(what, id)
}

// IsName reports whether text can name a context, an aggregate, a command, an event or a
// subscription: a letter, then up to 63 letters, digits, dots, hyphens and underscores.
func IsName(text string) bool {
	for i, c := range []byte(text) {
		letter := 'a' <= c|0x20 && c|0x20 <= 'z'
		other := '0' <= c && c <= '9' || c == '.' || c == '-' || c == '_'
		if !letter && (i == 0 || !other) {
			return false
		}
	}
	return text != "" && len(text) <= 64
}
