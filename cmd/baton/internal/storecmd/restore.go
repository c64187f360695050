package storecmd

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/baton-go/baton/cmd/baton/internal/terminal"
	"github.com/baton-go/baton/internal/backup"
	"github.com/baton-go/baton/store"
)

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Load a backup into an empty store",
		Long: `Load a backup into an empty store of either kind, which is also how a service moves from a folder
to PostgreSQL, or back.

The whole file is checked before the store is touched. No node can start on the store until all is
loaded; if the restore is cut short, run it again, and it goes on from there.`,
		Example: `  baton restore --store ./baton-data bank.backup
  baton restore --store 'postgres://user@host/database?schema=bank' bank.backup`,
	}
	define(cmd, 1, 1, restore).addStoreFlag("the empty store: a `folder`, or a PostgreSQL URL")
	return cmd
}

func restore(ctx context.Context, s *session, args []string) error {
	location, err := s.location()
	if err != nil {
		return err
	}
	file, err := openBackup(args[0])
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return terminal.Exit(terminal.Usage, "%s cannot be read twice, first to check it; save it as a file, and restore that", file.Name())
	}
	checked, err := s.check(ctx, file, "; the store was not touched")
	if err != nil {
		return err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	err = s.withStore(ctx, location, checked.Partitions, func(into store.Store) error {
		update, finish := s.progress("restoring")
		defer finish()
		switch err := checked.Restore(ctx, into, file, update); {
		case errors.Is(err, backup.ErrNotEmpty):
			return terminal.Exit(terminal.Refused, "%v; restore into a new folder or schema, or delete this one first", err)
		case err != nil:
			return terminal.Exit(terminal.Unfinished, "the restore stopped: %v; run it again to finish, as no node can use the store until then", cmp.Or(context.Cause(ctx), err))
		}
		return nil
	})
	if err != nil {
		return err
	}
	return report(s, checked.Summary, "Restored %s. Start the service with the same --store.", describe(checked.Summary))
}

func openBackup(name string) (*os.File, error) {
	if info, err := os.Stat(name); err == nil && info.IsDir() {
		return nil, terminal.Exit(terminal.Usage, "%s is a folder, not a backup file; a store is named with --store", name)
	}
	if isPostgres(name) {
		return nil, terminal.Exit(terminal.Usage, "a URL is not a backup file; a store is named with --store")
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, terminal.Exit(terminal.Refused, "cannot read %s: %v", name, errors.Unwrap(err))
	}
	return file, nil
}

// check reads a backup to its end. Outcome ends its error.
func (s *session) check(ctx context.Context, file *os.File, outcome string) (*backup.File, error) {
	update, finish := s.progress("checking")
	defer finish()
	checked, err := backup.Check(ctx, file, update)
	switch {
	case err == nil:
		return checked, nil
	case ctx.Err() != nil:
		return nil, terminal.Exit(terminal.Unfinished, "interrupted%s", outcome)
	case errors.Is(err, backup.ErrCut) || errors.Is(err, backup.ErrDamaged):
		outcome += "; copy it again in binary mode, or use another backup"
	}
	return nil, terminal.Exit(terminal.Refused, "%s cannot be used: %v%s", file.Name(), err, outcome)
}
