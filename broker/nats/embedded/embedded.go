// Package embedded runs NATS JetStream inside the process, for a broker with no set-up.
// Importing it serves URLs that name a folder: "embedded:./data" or "embedded:/var/lib/app".
//
// The server opens no port, and syncs each message to disk before confirming it. Brokers in one
// process may share a folder; another process is refused. The URL's one option is ack_wait, as in
// package nats, but 2s by default: it is how long messages that were being handled in a crash wait.
package embedded

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"

	"github.com/baton-go/baton/broker/driver"
	"github.com/baton-go/baton/broker/nats"
)

func init() {
	driver.Register("embedded", driver.Driver{Dial: dial, Options: []string{"ack_wait"}})
}

// URL returns the URL for a folder, whatever characters its path has.
func URL(folder string) string {
	return "embedded:" + strings.NewReplacer("%", "%25", "?", "%3F", "#", "%23", " ", "%20", "//", "/").Replace(filepath.ToSlash(folder))
}

// An instance runs for as long as it has connections, so it carries on through a rotation.
type instance struct {
	folder string
	server *server.Server
	lock   *flock.Flock
	users  int
}

var (
	instancesMu sync.Mutex
	instances   = map[string]*instance{}
)

type conn struct {
	driver.Conn
	instance *instance
}

func dial(ctx context.Context, config driver.Config) (driver.Conn, error) {
	folder := strings.Join(config.Hosts, ",") + config.Path
	if folder == "" {
		return nil, errors.New(`the URL must name a folder, as in "embedded:./data"`)
	}
	running, err := use(folder, config.Logger)
	if err != nil {
		return nil, err
	}
	options := map[string]string{"ack_wait": "2s"}
	maps.Copy(options, config.Options)
	config.Hosts, config.Options = []string{"embedded"}, options
	inner, err := nats.DialThrough(ctx, config, func(context.Context, string, string) (net.Conn, error) {
		return running.server.InProcessConn()
	})
	if err != nil {
		return nil, errors.Join(err, running.release())
	}
	return &conn{inner, running}, nil
}

func (c *conn) Close(ctx context.Context) error {
	return errors.Join(c.Conn.Close(ctx), c.instance.release())
}

func use(folder string, logger *slog.Logger) (*instance, error) {
	folder, err := filepath.Abs(folder)
	if err != nil {
		return nil, err
	}
	instancesMu.Lock()
	defer instancesMu.Unlock()
	if instances[folder] == nil {
		started, err := start(folder, logger)
		if err != nil {
			return nil, err
		}
		instances[folder] = started
	}
	instances[folder].users++
	return instances[folder], nil
}

func start(folder string, logger *slog.Logger) (*instance, error) {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	i := &instance{folder: folder, lock: flock.New(filepath.Join(folder, "LOCK"))}
	locked, err := i.lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !locked {
		return nil, fmt.Errorf("another process is using %s; an embedded broker serves only one", folder)
	}
	i.server, err = server.NewServer(&server.Options{
		ServerName: "embedded",
		DontListen: true,
		NoSigs:     true,
		JetStream:  true,
		StoreDir:   folder,
		SyncAlways: true,
		MaxPayload: 8 << 20,
	})
	if err != nil {
		return nil, errors.Join(err, i.lock.Unlock())
	}
	i.server.SetLogger(serverLog{logger}, false, false)
	i.server.Start()
	if !i.server.JetStreamEnabled() || !i.server.ReadyForConnections(10*time.Second) {
		return nil, errors.Join(fmt.Errorf("the server did not start in %s; the log says why", folder), i.stop())
	}
	return i, nil
}

func (i *instance) release() error {
	instancesMu.Lock()
	defer instancesMu.Unlock()
	if i.users--; i.users > 0 {
		return nil
	}
	delete(instances, i.folder)
	return i.stop()
}

func (i *instance) stop() error {
	i.server.Shutdown()
	i.server.WaitForShutdown()
	return i.lock.Unlock()
}

// serverLog passes on the server's warnings and errors. Its Fatalf does not end the process.
type serverLog struct{ logger *slog.Logger }

func (l serverLog) Warnf(format string, args ...any)  { l.logger.Warn(fmt.Sprintf(format, args...)) }
func (l serverLog) Errorf(format string, args ...any) { l.logger.Error(fmt.Sprintf(format, args...)) }
func (l serverLog) Fatalf(format string, args ...any) { l.Errorf(format, args...) }
func (serverLog) Noticef(string, ...any)              {}
func (serverLog) Debugf(string, ...any)               {}
func (serverLog) Tracef(string, ...any)               {}
