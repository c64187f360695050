package broker

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/baton-go/baton/broker/driver"
)

// adapters names the package to import for each scheme that baton serves.
var adapters = map[string]string{
	"kafka": "kafka", "kafka+tls": "kafka",
	"amqp": "rabbitmq", "amqps": "rabbitmq",
	"nats": "nats", "nats+tls": "nats", "embedded": "nats/embedded",
	"pulsar": "pulsar", "pulsar+ssl": "pulsar",
	"mem": "mem",
}

var tlsOptions = []string{"ca", "cert", "key"}

// An address is a parsed URL. Its errors never quote the URL, which may hold a password.
type address struct {
	scheme      string
	driver      driver.Driver
	hosts       []string
	path        string
	options     map[string]string
	credentials Credentials
}

func (a address) String() string { return a.scheme + "://" + strings.Join(a.hosts, ",") + a.path }

var errBadURL = errors.New("the URL must look like scheme://user:password@host:port, with any of / ? # % @ in the password percent-encoded")

func parseAddress(text string) (address, error) {
	text, hosts := cutHosts(strings.TrimSpace(text))
	u, err := url.Parse(text)
	// An @ in the path means that a password has spilled out of its place.
	if err != nil || u.Scheme == "" || strings.Contains(text, "#") || len(hosts) > 0 && strings.Contains(u.EscapedPath(), "@") {
		return address{}, errBadURL
	}
	a := address{scheme: u.Scheme, path: u.Path}
	var linked bool
	if a.driver, linked = driver.Lookup(u.Scheme); !linked {
		if adapter := adapters[u.Scheme]; adapter != "" {
			return address{}, fmt.Errorf(`for %s URLs, import _ "github.com/baton-go/baton/broker/%s"`, u.Scheme, adapter)
		}
		return address{}, errors.New("the URL must start with kafka://, amqp://, nats://, pulsar://, mem:// or embedded:, or the TLS form of one")
	}
	if u.Opaque != "" {
		if a.path, err = url.PathUnescape(u.Opaque); err != nil {
			return address{}, errBadURL
		}
	}
	if a.hosts, err = withPorts(hosts, a.driver.Port); err != nil {
		return address{}, err
	}
	if a.options, err = a.parseOptions(u.RawQuery); err != nil {
		return address{}, err
	}
	a.credentials.Username = u.User.Username()
	a.credentials.Secret, _ = u.User.Password()
	return a, nil
}

// cutHosts takes the list of hosts out of a URL, since net/url reads only one.
func cutHosts(text string) (rest string, hosts []string) {
	scheme, tail, found := strings.Cut(text, "://")
	if !found {
		return text, nil
	}
	end := strings.IndexAny(tail+"/", "/?#")
	start := strings.LastIndex(tail[:end], "@") + 1
	if start < end {
		hosts = strings.Split(tail[start:end], ",")
	}
	return scheme + "://" + tail[:start] + "host" + tail[end:], hosts
}

func withPorts(hosts []string, port string) ([]string, error) {
	if port == "" { // the driver uses no network
		return hosts, nil
	}
	if len(hosts) == 0 {
		return nil, errBadURL
	}
	for i, host := range hosts {
		host = strings.TrimSpace(host)
		u, err := url.Parse("//" + host)
		if err != nil || u.Hostname() == "" {
			return nil, errBadURL
		}
		hosts[i] = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
	}
	return hosts, nil
}

func (a address) parseOptions(query string) (map[string]string, error) {
	values, err := url.ParseQuery(query)
	if err != nil {
		return nil, errBadURL
	}
	known := a.driver.Options
	if a.driver.TLS {
		known = slices.Concat(known, tlsOptions)
	}
	options := map[string]string{}
	for name, given := range values {
		name = strings.ToLower(name)
		_, repeated := options[name]
		switch {
		case !a.driver.TLS && slices.Contains(tlsOptions, name):
			return nil, fmt.Errorf("the option %s is for TLS, but %s:// is not encrypted", name, a.scheme)
		case !slices.Contains(known, name) && strings.Contains(query, "@"): // it may be part of a password
			return nil, errBadURL
		case !slices.Contains(known, name):
			return nil, fmt.Errorf("%s URLs have no option %q; they have %v", a.scheme, name, known)
		case repeated || len(given) > 1:
			return nil, fmt.Errorf("the option %s is given twice", name)
		}
		options[name] = strings.TrimSpace(given[0])
	}
	return options, nil
}

// loadTLS reads the files anew, so that a rotation picks up renewed certificates.
func (a address) loadTLS() (*tls.Config, error) {
	if !a.driver.TLS {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if path := a.options["ca"]; path != "" {
		pem, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("the option ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(strings.TrimPrefix(string(pem), byteOrderMark))) {
			return nil, fmt.Errorf("the option ca: %s holds no PEM certificate", path)
		}
	}
	if a.options["cert"] != "" || a.options["key"] != "" {
		pair, err := tls.LoadX509KeyPair(a.options["cert"], a.options["key"])
		if err != nil {
			return nil, fmt.Errorf("the options cert and key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
