package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	defaultSchema  = "baton"
	defaultReaders = 8
	connectTimeout = 10 * time.Second
)

var schemaName = regexp.MustCompile(`^[a-z_][a-z0-9_]{0,62}$`)

// parseURL returns the settings of the pool for reads, and the schema as a quoted identifier.
func parseURL(location string) (config *pgxpool.Config, schema string, err error) {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(location), "://")
	location = strings.ToLower(scheme) + "://" + rest

	// In a malformed URL, part of the password may pass for a host or a database, which errors name.
	u, err := url.Parse(location)
	end := strings.IndexAny(rest, "/?#")
	if err != nil || (u.Scheme != "postgres" && u.Scheme != "postgresql") || strings.Contains(rest, "#") ||
		strings.Count(rest, "@") > 1 || (end >= 0 && strings.Contains(rest[end:], "@")) {
		return nil, "", errors.New("the PostgreSQL URL is malformed: it should look like " +
			"postgres://user:password@host:5432/database, with any of @ / ? # % in those parts percent-encoded")
	}
	if config, err = pgxpool.ParseConfig(location); err != nil {
		if parse, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
			parse.ConnString = "the PostgreSQL URL"
		}
		return nil, "", err
	}

	conn := config.ConnConfig
	// SQL folds the names that operators type, so the URL's is folded too.
	schema = cmp.Or(strings.ToLower(strings.TrimSpace(conn.RuntimeParams["schema"])), defaultSchema)
	delete(conn.RuntimeParams, "schema")
	if !schemaName.MatchString(schema) {
		return nil, "", fmt.Errorf("schema %q must be up to 63 letters, digits and underscores, and not begin with a digit", schema)
	}
	conn.RuntimeParams["client_encoding"] = "UTF8"
	conn.RuntimeParams["application_name"] = cmp.Or(conn.RuntimeParams["application_name"], "baton")
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, connectTimeout)
	// Unnamed statements pass through any pooler.
	conn.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	if !u.Query().Has("pool_max_conns") {
		config.MaxConns = defaultReaders
	}
	return config, pgx.Identifier{schema}.Sanitize(), nil
}
