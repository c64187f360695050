package view

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
)

// A Seal hides cursors from callers: a page may end at a document that they must not know of.
type Seal struct{ aead cipher.AEAD }

// NewSeal returns the seal of a 32-byte secret.
func NewSeal(secret []byte) (*Seal, error) {
	block, err := aes.NewCipher(secret)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return &Seal{aead}, err
}

// Close returns a cursor as a caller gets it. The empty one stays empty.
func (s *Seal) Close(cursor string) string {
	if cursor == "" {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(s.aead.Seal(nil, nil, []byte(cursor), nil))
}

// Open is the reverse of Close.
func (s *Seal) Open(sealed string) (cursor string, err error) {
	data, err := base64.RawURLEncoding.DecodeString(sealed)
	if err == nil && sealed != "" {
		data, err = s.aead.Open(nil, nil, data, nil)
	}
	return string(data), err
}
