package baton

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"
)

// Config is how a node runs. Only Store is required.
type Config struct {
	// Store is a folder, which one process has to itself; a postgres:// URL, on which all nodes are
	// one cluster; or "memory://", which keeps nothing. PostgreSQL needs store/postgres imported.
	Store string

	// Partitions is how many a new store gets, for good: 16 if zero, and at most 1,024. They are
	// what a cluster's nodes share out.
	Partitions int

	// Peer is where a cluster's node listens for the others: "127.0.0.1:0" if empty. Advertise is the
	// host, or host and port, by which they reach it, if that differs. A folder uses neither.
	Peer, Advertise string

	// Broker is a URL such as "kafka://host:9092", whose adapter must be imported, or "embedded":
	// a NATS server in this process, with its files in the store's folder. Empty means none.
	// The topic route, publishers and commands between services need one.
	Broker string

	// BrokerCredentialsFile holds "user:password" or a token for the broker; if its URL names a user,
	// just the password. When the file changes, the node moves to a new connection, under load.
	BrokerCredentialsFile string

	// TopicRoute names the aggregates whose commands go by the broker's command topic. For these,
	// "accepted" means that the broker has stored the command.
	TopicRoute []string

	// Logger is [slog.Default] if nil.
	Logger *slog.Logger

	// Now is the clock of decisions, timers and parked work; [time.Now] if nil. Deadlines and
	// leases never use it.
	Now func() time.Time

	// DefaultTimeout ends a wait whose caller gave no [Timeout]; 10 s if zero.
	DefaultTimeout time.Duration
	// MaxTimeout is what a longer timeout is cut to; 60 s if zero.
	MaxTimeout time.Duration
	// StopTimeout is the longest that [Node.Stop] waits for admitted work; 25 s if zero.
	StopTimeout time.Duration

	// MaxInFlight is how many waits the node holds, and how many commands without an outcome;
	// 32,768 if zero. A command counts once more for each 8 KiB. Past it, the answer is [ErrBusy].
	MaxInFlight int
	// MaxQueued is how many commands may be under way for one aggregate; 1,024 if zero.
	// Past it, the answer is [ErrBusy]. Sagas' and timers' commands are never refused.
	MaxQueued int

	// CacheBytes is about how much memory cached states and documents take; 128 MiB if zero.
	CacheBytes int

	// loseSignal lets a test drop signals.
	loseSignal func(*Result) bool
}

// MaxBody is the most bytes in a command's JSON.
const MaxBody = 1 << 20

func (c Config) withDefaults() (Config, error) {
	c.Partitions = cmp.Or(c.Partitions, 16)
	c.Broker, c.BrokerCredentialsFile = strings.TrimSpace(c.Broker), strings.TrimSpace(c.BrokerCredentialsFile)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	if c.Now == nil {
		c.Now = time.Now
	}
	c.MaxTimeout = cmp.Or(c.MaxTimeout, max(time.Minute, c.DefaultTimeout))
	c.DefaultTimeout = cmp.Or(c.DefaultTimeout, min(10*time.Second, c.MaxTimeout))
	c.StopTimeout = cmp.Or(c.StopTimeout, 25*time.Second)
	c.MaxInFlight = cmp.Or(c.MaxInFlight, 32768)
	c.MaxQueued = cmp.Or(c.MaxQueued, 1024)
	c.CacheBytes = cmp.Or(c.CacheBytes, 128<<20)

	var err error
	require := func(ok bool, rule string) {
		if !ok {
			err = errors.Join(err, fmt.Errorf("baton: Config.%s", rule))
		}
	}
	require(strings.TrimSpace(c.Store) != "", `Store must be a folder, a postgres:// URL or "memory://"`)
	require(c.Partitions > 0 && c.Partitions <= 1024, "Partitions must be from 1 to 1,024")
	require(c.DefaultTimeout > 0 && c.DefaultTimeout <= c.MaxTimeout, "DefaultTimeout must be positive, and no more than MaxTimeout")
	require(c.StopTimeout > 0, "StopTimeout must be positive")
	require(c.MaxInFlight > 0, "MaxInFlight must be positive")
	require(c.MaxQueued > 0, "MaxQueued must be positive")
	require(c.CacheBytes > 0, "CacheBytes must be positive")
	return c, err
}
