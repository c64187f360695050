// Package socketcmd is `baton socket`: an echo server and a caller, for trying sockets out.
package socketcmd

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/baton-go/baton/socket"
)

// Command returns `socket` and its subcommands.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "socket",
		Short: "Run or call a ROUTER socket",
		Long: `Run or call a ROUTER socket.

A URL is tcp://host:port, tls://host:port, ws://host:port/path, wss://host:port/path or ipc://file.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(echoCommand(), callCommand())
	return cmd
}

// identity is the flags that say who this side is, and whom it trusts.
type identity struct{ id, cert, key, ca string }

func (i *identity) addFlags(cmd *cobra.Command, caUsage string) {
	flags := cmd.Flags()
	flags.StringVar(&i.id, "id", "", "this socket's routing id (default random)")
	flags.StringVar(&i.cert, "cert", "", "PEM `file` with this side's certificate, for tls and wss")
	flags.StringVar(&i.key, "key", "", "PEM `file` with the certificate's key")
	flags.StringVar(&i.ca, "ca", "", caUsage)
	cmd.MarkFlagsRequiredTogether("cert", "key")
}

func (i *identity) options() (socket.Options, error) {
	config := &tls.Config{}
	if i.cert != "" {
		certificate, err := tls.LoadX509KeyPair(i.cert, i.key)
		if err != nil {
			return socket.Options{}, fmt.Errorf("--cert and --key: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	if i.ca != "" {
		pem, err := os.ReadFile(i.ca)
		if err != nil {
			return socket.Options{}, fmt.Errorf("--ca: %w", err)
		}
		pool := x509.NewCertPool()
		if !pool.AppendCertsFromPEM(pem) {
			return socket.Options{}, fmt.Errorf("--ca: %s has no PEM certificate", i.ca)
		}
		config.RootCAs, config.ClientCAs, config.ClientAuth = pool, pool, tls.RequireAndVerifyClientCert
	}
	return socket.Options{ID: i.id, TLS: config}, nil
}

func secure(url string) bool {
	scheme, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(url)), "://")
	return scheme == "tls" || scheme == "wss"
}

// check refuses to go in the clear when certificates were given.
func (i *identity) check(url string) error {
	if (i.cert != "" || i.ca != "") && !secure(url) {
		return fmt.Errorf("%s would not use the certificates: its scheme must be tls or wss", url)
	}
	return nil
}
