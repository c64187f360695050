package broker

import (
	"context"
	"fmt"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"
)

const byteOrderMark = "\ufeff"

func (b *Broker) fetchCredentials(ctx context.Context) (Credentials, error) {
	switch {
	case b.config.Credentials != nil:
		return b.config.Credentials(ctx)
	case b.config.CredentialsFile != "":
		return readCredentials(b.config.CredentialsFile, b.address.credentials.Username)
	}
	return b.address.credentials, nil
}

func readCredentials(path, username string) (Credentials, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return Credentials{}, err
	}
	text := strings.TrimSpace(strings.TrimPrefix(string(data), byteOrderMark))
	if text == "" || !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
		return Credentials{}, fmt.Errorf("%s must hold one line of UTF-8 text", path)
	}
	if user, password, found := strings.Cut(text, ":"); found && username == "" {
		return Credentials{Username: strings.TrimSpace(user), Secret: strings.TrimSpace(password)}, nil
	}
	return Credentials{Username: username, Secret: text}, nil
}

// credentialsFileChanged reports whether the file no longer holds the credentials in use.
func (b *Broker) credentialsFileChanged() bool {
	if b.config.CredentialsFile == "" {
		return false
	}
	latest, err := readCredentials(b.config.CredentialsFile, b.address.credentials.Username)
	b.mu.Lock()
	defer b.mu.Unlock()
	if err == nil && latest == b.credentials {
		b.rotationErr = nil // a bad secret has been taken back
		return false
	}
	return true
}
