package view

import (
	"fmt"
	"strings"

	"github.com/baton-go/baton/store"
)

// MaxIndexText is the most bytes in an index's key, and in its sort text.
const MaxIndexText = 500

// The escape keeps byte order, and lets no text pass for the end of a part.
var escape = strings.NewReplacer("\x00", "\x01\x01", "\x01", "\x01\x02")

// Row is a document's row in an index. Rows sort by key, then sort, then id.
func Row(index string, stream store.Stream, key, sort string) (string, error) {
	_, tenant, id := stream.Split()
	row := group(index, tenant, key) + escape.Replace(sort) + "\x00" + id
	if longest := max(len(key), len(sort)); longest > MaxIndexText || len(row) > store.MaxKey-100 {
		return "", fmt.Errorf("index %s has a key or sort text of %d bytes; the limit is %d", index, longest, MaxIndexText)
	}
	return row, nil
}

// group begins the rows of one key, or of all keys if it is empty.
func group(index, tenant, key string) string {
	if key == "" {
		return index + "\x00" + tenant + "\x00"
	}
	return index + "\x00" + tenant + "\x00" + escape.Replace(key) + "\x00"
}
