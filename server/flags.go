package server

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/auth"
)

// off is the address of a port that is not opened.
const off = "off"

const defaultStopTimeout = 25 * time.Second

type flags struct {
	node                  baton.Config
	listen, admin, socket string
	shutdownDelay         time.Duration

	token, tokenFile, adminToken string
	jwt                          auth.JWTConfig
	tlsCert, tlsKey              string
	allowOrigins, allowHosts     []string

	logLevel, logFormat string
}

func (f *flags) define(set *pflag.FlagSet) {
	set.SortFlags = false
	set.StringVar(&f.node.Store, "store", "./baton-data", "a folder, or a postgres:// URL on which all nodes are one cluster")
	set.StringVar(&f.listen, "listen", "127.0.0.1:8080", "the API's `address`")
	set.StringVar(&f.admin, "admin", "127.0.0.1:8081", "the `address` of the console, the operator's API and /metrics, or off")
	set.StringVar(&f.socket, "socket", off, "the `address` for package client")
	set.StringVar(&f.node.Peer, "peer", "127.0.0.1:0", "the `address` for a cluster's other nodes")
	set.StringVar(&f.node.Advertise, "advertise", "", "the `host`, or host and port, by which other nodes reach --peer")
	set.IntVar(&f.node.Partitions, "partitions", 16, "how many partitions a new store gets, for good")
	set.StringVar(&f.node.Broker, "broker", off, "a broker's `URL`, or embedded")
	set.StringVar(&f.node.BrokerCredentialsFile, "broker-credentials-file", "", "a `file` with the broker's user:password or token, which may change")
	set.StringSliceVar(&f.node.TopicRoute, "topic-route", nil, "the `aggregates` whose commands go by the broker")

	set.StringVar(&f.token, "token", "", "a bearer token for the API")
	set.StringVar(&f.tokenFile, "token-file", "", "a JSON Lines `file` of tokens, each with its subject, tenant and roles")
	set.StringVar(&f.jwt.Issuer, "jwt-issuer", "", "accept JWTs of this issuer's `URL`")
	set.StringVar(&f.jwt.Audience, "jwt-audience", "", "the audience that a JWT must name")
	set.StringVar(&f.jwt.Keys, "jwt-keys", "", "the issuer's key set's URL, or a PEM file (default by OpenID discovery)")
	set.StringVar(&f.jwt.TenantClaim, "jwt-tenant-claim", "", "the `claim` that has the tenant")
	set.StringVar(&f.jwt.RolesClaim, "jwt-roles-claim", "", "the `claim` that has the roles (default roles)")
	set.StringVar(&f.adminToken, "admin-token", "", "the admin port's own token")
	set.StringVar(&f.tlsCert, "tls-cert", "", "a PEM `file` with the certificate for the API, admin and socket ports")
	set.StringVar(&f.tlsKey, "tls-key", "", "a PEM `file` with that certificate's key")
	set.StringSliceVar(&f.allowOrigins, "allow-origin", nil, "the `origins` of other sites whose pages may call the API")
	set.StringSliceVar(&f.allowHosts, "allow-host", nil, "the `hosts` that a proxy on this machine asks a loopback port for")

	set.DurationVar(&f.shutdownDelay, "shutdown-delay", 0, "how long to go on serving after a signal, with the readiness probe failing")
	set.DurationVar(&f.node.StopTimeout, "shutdown-timeout", defaultStopTimeout, "how long a stop may then take")
	set.StringVar(&f.logLevel, "log-level", "info", "debug, info, warn or error")
	set.StringVar(&f.logFormat, "log-format", "text", "text or json")
}

// readVariables gives each flag that was not set its BATON_* variable, unless that is blank.
func readVariables(set *pflag.FlagSet) (err error) {
	set.VisitAll(func(f *pflag.Flag) {
		name := "BATON_" + strings.ToUpper(strings.NewReplacer("-", "_", ".", "_").Replace(f.Name))
		value := strings.TrimSpace(os.Getenv(name))
		if value != "" && !f.Changed && set.Set(f.Name, value) != nil {
			// The value is left out, since it may be a secret.
			err = errors.Join(err, fmt.Errorf("%s is not a valid %s for --%s; see --help", name, f.Value.Type(), f.Name))
		}
	})
	return err
}

// tidy trims what was typed, turns "off" into nothing, and checks what no other package will.
func (f *flags) tidy() error {
	for _, text := range []*string{&f.listen, &f.token, &f.adminToken, &f.jwt.Issuer, &f.jwt.Audience, &f.jwt.Keys, &f.logLevel, &f.logFormat} {
		*text = strings.TrimSpace(*text)
	}
	for _, address := range []*string{&f.admin, &f.socket, &f.node.Broker} {
		if *address = strings.TrimSpace(*address); strings.EqualFold(*address, off) {
			*address = ""
		}
	}
	for _, list := range []*[]string{&f.node.TopicRoute, &f.allowOrigins, &f.allowHosts} {
		for i, item := range *list {
			(*list)[i] = strings.TrimSpace(item)
		}
		*list = slices.DeleteFunc(*list, func(item string) bool { return item == "" })
	}
	if len(f.node.TopicRoute) == 1 && strings.EqualFold(f.node.TopicRoute[0], off) {
		f.node.TopicRoute = nil
	}
	switch {
	case strings.TrimSpace(f.node.Store) == "":
		return errors.New("--store is empty; give a folder or a postgres:// URL")
	case f.shutdownDelay < 0 || f.node.StopTimeout <= 0:
		return errors.New("--shutdown-timeout must be positive, and --shutdown-delay cannot be negative")
	case (f.tlsCert == "") != (f.tlsKey == ""):
		return errors.New("--tls-cert and --tls-key must be given together")
	}
	return nil
}

func (f *flags) logger(w io.Writer) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(cmp.Or(f.logLevel, "info"))) != nil {
		return nil, fmt.Errorf("--log-level is %q; give debug, info, warn or error", f.logLevel)
	}
	options := &slog.HandlerOptions{Level: level}
	switch strings.ToLower(f.logFormat) {
	case "text":
		return slog.New(slog.NewTextHandler(w, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(w, options)), nil
	}
	return nil, fmt.Errorf("--log-format is %q; give text or json", f.logFormat)
}
