package storecmd

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/baton-go/baton/cmd/baton/internal/terminal"
	"github.com/baton-go/baton/internal/backup"
	"github.com/baton-go/baton/store"
)

func verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify [FILE]",
		Short: "Check a store's log and indexes, or a backup file",
		Long: `Check a store's log and indexes or, given one, a backup file.

A service on PostgreSQL may go on running. One on a folder must be stopped.`,
		Example: `  baton verify --store ./baton-data
  baton verify bank.backup`,
	}
	define(cmd, 0, 1, func(ctx context.Context, s *session, args []string) error {
		switch {
		case len(args) == 0:
			return verifyStore(ctx, s)
		case s.store != "":
			return terminal.Exit(terminal.Usage, "give --store or a backup file, not both")
		}
		return verifyFile(ctx, s, args[0])
	}).addStoreFlag("the store: a `folder`, or a PostgreSQL URL")
	return cmd
}

func verifyFile(ctx context.Context, s *session, name string) error {
	file, err := openBackup(name)
	if err != nil {
		return err
	}
	defer file.Close()
	checked, err := s.check(ctx, file, "")
	if err != nil {
		return err
	}
	return report(s, backup.Report{Summary: checked.Summary}, "The backup is whole: %s.", describe(checked.Summary))
}

func verifyStore(ctx context.Context, s *session) error {
	location, err := s.location()
	if err != nil {
		return err
	}
	var found backup.Report
	err = s.withStore(ctx, location, 0, func(opened store.Store) (err error) {
		update, finish := s.progress("verifying")
		defer finish()
		if found, err = backup.Verify(ctx, opened, update); err != nil {
			return terminal.Exit(terminal.Refused, "the store cannot be verified: %v", err)
		}
		return nil
	})
	switch {
	case err != nil:
		return err
	case len(found.Problems) == 0:
		return report(s, found, "The store is sound: %s.", describe(found.Summary))
	case s.json:
		if err := terminal.JSON(s.cmd.OutOrStdout(), found); err != nil {
			return err
		}
	default:
		for _, problem := range found.Problems {
			terminal.Say(s.cmd.OutOrStdout(), "%s", problem)
		}
	}
	return terminal.Exit(terminal.Refused, "the store is damaged. A rebuild mends a view, a backup and a restore make the log's indexes again, and a damaged log needs an earlier backup")
}
