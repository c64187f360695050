package terminal

import (
	"cmp"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"
)

// Args accepts from least to most arguments, and otherwise shows the command's usage.
func Args(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return Misuse(cmd)
		}
		return nil
	}
}

// Misuse is the error for arguments that do not fit a command.
func Misuse(cmd *cobra.Command) error {
	if cmd.HasExample() {
		return Exit(Usage, "usage: %s; `%s --help` has examples", cmd.UseLine(), cmd.CommandPath())
	}
	return Exit(Usage, "usage: %s", cmd.UseLine())
}

// Setting returns a flag's value or, if that is blank, a variable's.
func Setting(flag, variable string) string {
	return cmp.Or(strings.TrimSpace(flag), strings.TrimSpace(os.Getenv(variable)))
}

// BaseURL turns a port's address or URL into what its paths are added to. The flags' names are for its errors.
func BaseURL(address, addressFlag, tokenFlag string) (string, error) {
	if strings.HasPrefix(address, ":") {
		address = "127.0.0.1" + address // as it was given to the service
	}
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return "", Exit(Usage, "%s must be host:port, or an http or https URL", addressFlag)
	case u.User != nil:
		return "", Exit(Usage, "%s cannot hold a password; give it with %s", addressFlag, tokenFlag)
	}
	return u.Scheme + "://" + u.Host + strings.TrimSuffix(u.EscapedPath(), "/"), nil
}
