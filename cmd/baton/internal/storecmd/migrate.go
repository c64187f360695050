package storecmd

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/baton-go/baton/cmd/baton/internal/terminal"
	"github.com/baton-go/baton/store/postgres"
)

func migrateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Create or update a PostgreSQL store's schema",
		Long: `Create or update a PostgreSQL store's schema.

A node does this itself when it starts. Run it as the schema's owner if nodes have a role that cannot.`,
		Example: "  baton migrate --store 'postgres://owner@host/database?schema=bank'",
	}
	define(cmd, 0, 0, migrate).addStoreFlag("the PostgreSQL `URL`")
	return cmd
}

func migrate(ctx context.Context, s *session, _ []string) error {
	location, err := s.location()
	if err != nil {
		return err
	}
	if !isPostgres(location) {
		return terminal.Exit(terminal.Usage, "only a postgres:// store has a schema to migrate; a folder needs nothing")
	}
	var result struct {
		Before int `json:"before"`
		After  int `json:"after"`
	}
	if result.Before, result.After, err = postgres.Migrate(ctx, location); err != nil {
		return unusable(err)
	}
	if result.Before == result.After {
		return report(s, result, "The schema is up to date, at version %d.", result.After)
	}
	return report(s, result, "Migrated the schema from version %d to %d.", result.Before, result.After)
}
