package driver

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"time"
)

// A Driver serves one URL scheme.
type Driver struct {
	// Dial returns a connection whose credentials the broker has accepted.
	// The context covers only the dialling.
	Dial func(ctx context.Context, config Config) (Conn, error)
	// TLS says that the scheme is an encrypted one.
	TLS bool
	// Port is added to hosts that have none.
	Port string
	// Options are the query parameters that the driver reads. Others are refused.
	Options []string
}

// A Config is a parsed URL, with the credentials of the moment.
type Config struct {
	Hosts       []string
	Path        string
	Options     map[string]string
	Credentials Credentials
	TLS         *tls.Config // nil unless the scheme is an encrypted one
	Logger      *slog.Logger

	// Broken says that the connection is lost for good, sooner than a Ping would.
	Broken func(err error)
}

// Count returns an option that is a positive number, or fallback if it is absent.
func (c Config) Count(option string, fallback int) (int, error) {
	return positive(c, option, fallback, strconv.Atoi, "3")
}

// Duration returns an option that is a positive duration, or fallback if it is absent.
func (c Config) Duration(option string, fallback time.Duration) (time.Duration, error) {
	return positive(c, option, fallback, time.ParseDuration, "10s")
}

func positive[T int | time.Duration](c Config, option string, fallback T, parse func(string) (T, error), example string) (T, error) {
	text, given := c.Options[option]
	if !given {
		return fallback, nil
	}
	value, err := parse(text)
	if err != nil || value <= 0 {
		return 0, fmt.Errorf("the option %s is %q; it must be above zero, such as %s", option, text, example)
	}
	return value, nil
}

// Credentials are a user and a password, or a token: a Secret with no Username.
type Credentials struct {
	Username, Secret string
}

// Format keeps the secret out of anything printed.
func (c Credentials) Format(f fmt.State, _ rune) { fmt.Fprintf(f, "%s:***", c.Username) }

// LogValue keeps the secret out of logs.
func (c Credentials) LogValue() slog.Value { return slog.StringValue(fmt.Sprint(c)) }

var (
	driversMu sync.Mutex
	drivers   = map[string]Driver{}
)

// Register makes a driver serve a scheme. Adapters call it when they are imported.
func Register(scheme string, driver Driver) {
	driversMu.Lock()
	defer driversMu.Unlock()
	drivers[scheme] = driver
}

// Lookup returns the driver of a scheme.
func Lookup(scheme string) (Driver, bool) {
	driversMu.Lock()
	defer driversMu.Unlock()
	driver, ok := drivers[scheme]
	return driver, ok
}
