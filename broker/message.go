package broker

import (
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"unicode"
	"unicode/utf8"
	"unsafe"

	"github.com/baton-go/baton/broker/driver"
)

// The limits that all four brokers can meet.
const (
	maxIDSize      = 255
	maxKeySize     = 1024
	maxHeaders     = 64
	maxHeadersSize = 32 << 10
)

// ErrInvalid marks a publish that was refused before it was sent, for its size or its content.
// Trying it again cannot help.
var ErrInvalid = errors.New("invalid message")

// A Message is a value and what travels with it. Once it is published, its Headers, and a Value
// that is a []byte, must not be changed.
type Message[T any] struct {
	// ID lets consumers recognise a repeat: send a message again under the same one. It is UTF-8
	// text of up to 255 bytes. Empty means a new, unique one.
	ID string
	// Key orders the message after earlier ones with the same key. It is UTF-8 text of up to
	// 1,024 bytes. Messages with no key are in no order.
	Key string
	// Headers have names of ASCII letters, digits, '.', '_' and '-', and values of one line with
	// no space at either end. There may be 64, of 32 KiB in all.
	Headers map[string]string
	Value   T
}

var (
	idPrefix  = rand.Text()[:20] + "-"
	idCounter atomic.Uint64
)

func newID() string {
	var buffer [40]byte
	return string(strconv.AppendUint(append(buffer[:0], idPrefix...), idCounter.Add(1), 36))
}

// shardOf is part of the stored format: another function would reorder the keys of live topics.
func shardOf(m *driver.Message, shards int) int {
	text := m.Key
	if text == "" {
		text = m.ID
	}
	uncopied := unsafe.Slice(unsafe.StringData(text), len(text)) // crc32 only reads it
	return int(crc32.ChecksumIEEE(uncopied) % uint32(shards))
}

func headersSize(headers map[string]string) (size int) {
	for name, value := range headers {
		size += len(name) + len(value)
	}
	return size
}

func sizeOf(m *driver.Message) int {
	return len(m.ID) + len(m.Key) + headersSize(m.Headers) + len(m.Body)
}

func checkMessage(m *driver.Message, maxSize int) error {
	switch size := sizeOf(m); {
	case size > maxSize:
		return fmt.Errorf("it has %d bytes, and the topic's MaxSize is %d", size, maxSize)
	case len(m.ID) > maxIDSize || !utf8.ValidString(m.ID):
		return fmt.Errorf("its id must be UTF-8 text of at most %d bytes", maxIDSize)
	case len(m.Key) > maxKeySize || !utf8.ValidString(m.Key):
		return fmt.Errorf("its key must be UTF-8 text of at most %d bytes", maxKeySize)
	case len(m.Headers) == 0:
		return nil
	case len(m.Headers) > maxHeaders || headersSize(m.Headers) > maxHeadersSize:
		return fmt.Errorf("it may have %d headers, of %d bytes in all", maxHeaders, maxHeadersSize)
	}
	for name, value := range m.Headers {
		if err := checkHeader(name, value); err != nil {
			return err
		}
	}
	return nil
}

var legalHeaderName = regexp.MustCompile(`^[A-Za-z0-9._-]+$`)

// checkHeader refuses what some broker would change, drop or act on. It never quotes a value.
func checkHeader(name, value string) error {
	switch {
	case len(name) > 255 || !legalHeaderName.MatchString(name):
		return fmt.Errorf("the header name %.80q must have 1 to 255 ASCII letters, digits, '.', '_' or '-'", name)
	case isReservedHeader(name):
		return fmt.Errorf("the header name %q is reserved", name)
	case !utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl) || strings.TrimSpace(value) != value:
		return fmt.Errorf("the header %s must be one line of UTF-8 text, with no space at either end", name)
	}
	return nil
}

func isReservedHeader(name string) bool {
	switch name {
	case driver.IDHeader, driver.KeyHeader, "Status", "CC", "BCC", "x-delivery-count", "x-acquired-count", "x-death":
		return true
	}
	return len(name) >= 5 && strings.EqualFold(name[:5], "nats-")
}
