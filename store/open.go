package store

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
)

// Options are what every store is opened with.
type Options struct {
	// Partitions is how many a new store gets. An existing store keeps its own.
	// With zero, nothing is created, and a store that does not exist is ErrAbsent.
	Partitions int
	// Logger is never nil.
	Logger *slog.Logger
}

// An Opener opens the store at a location, and creates it if there is none.
type Opener func(ctx context.Context, location string, options Options) (Store, error)

var (
	openersMu sync.Mutex
	openers   = map[string]Opener{}
)

// Register makes Open use open for URLs of a scheme. The empty scheme is a folder's.
func Register(scheme string, open Opener) {
	openersMu.Lock()
	defer openersMu.Unlock()
	openers[scheme] = open
}

// Open opens a folder, or a URL whose scheme has been registered.
func Open(ctx context.Context, location string, options Options) (Store, error) {
	location = strings.TrimSpace(location)
	scheme, _, isURL := strings.Cut(location, "://")
	if !isURL {
		scheme = ""
	}
	openersMu.Lock()
	open := openers[strings.ToLower(scheme)]
	openersMu.Unlock()
	if open == nil {
		// Only the scheme is named: the rest may hold a password.
		return nil, fmt.Errorf(`no store is linked for %s:// URLs; for PostgreSQL, import _ "github.com/baton-go/baton/store/postgres"`, scheme)
	}
	if options.Logger == nil {
		options.Logger = slog.Default()
	}
	return open(ctx, location, options)
}
