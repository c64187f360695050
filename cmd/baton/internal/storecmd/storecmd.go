// Package storecmd is the commands that look after a store: backup, restore, verify and migrate.
package storecmd

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/baton-go/baton/cmd/baton/internal/terminal"
	"github.com/baton-go/baton/internal/backup"
	"github.com/baton-go/baton/store"
	_ "github.com/baton-go/baton/store/pebble" // so that a folder opens
)

// Commands returns backup, restore, verify and migrate.
func Commands() []*cobra.Command {
	return []*cobra.Command{backupCommand(), restoreCommand(), verifyCommand(), migrateCommand()}
}

// A session is one run of a command.
type session struct {
	cmd   *cobra.Command
	json  bool
	store string
}

// define has a command run until it is done or interrupted, so that it can clear up after itself.
func define(cmd *cobra.Command, least, most int, run func(context.Context, *session, []string) error) *session {
	s := &session{cmd: cmd}
	cmd.Flags().BoolVar(&s.json, "json", false, "print JSON")
	cmd.Args = terminal.Args(least, most)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cmd.SilenceUsage = true
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		defer context.AfterFunc(ctx, stop)() // a second signal kills
		return run(ctx, s, args)
	}
	return s
}

func (s *session) addStoreFlag(usage string) {
	s.cmd.Flags().StringVar(&s.store, "store", "", usage+" (default $BATON_STORE)")
}

// location is the store's folder or URL. It may hold a password, so it is never printed.
func (s *session) location() (string, error) {
	location := terminal.Setting(s.store, "BATON_STORE")
	switch {
	case location == "":
		return "", terminal.Exit(terminal.Usage, "name the store with --store or BATON_STORE: a folder, or a postgres:// URL")
	case !isPostgres(location) && (strings.Contains(location, "://") || strings.Contains(location, "password=") || strings.HasPrefix(location, "postgres:")):
		return "", terminal.Exit(terminal.Usage, "the store must be a folder, or a URL that begins with postgres://")
	}
	return location, nil
}

func isPostgres(location string) bool {
	scheme, _, isURL := strings.Cut(strings.ToLower(location), "://")
	return isURL && (scheme == "postgres" || scheme == "postgresql")
}

// withStore opens a store for work. With zero partitions, it must exist.
func (s *session) withStore(ctx context.Context, location string, partitions int, work func(store.Store) error) error {
	logger := slog.New(slog.NewTextHandler(s.cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	opened, err := store.Open(ctx, location, store.Options{Partitions: partitions, Logger: logger})
	switch {
	case errors.Is(err, store.ErrLocked):
		return terminal.Exit(terminal.Refused, "%v; stop the service first, since a folder serves one process at a time", err)
	case errors.Is(err, store.ErrAbsent):
		return terminal.Exit(terminal.Refused, "%v; give --store as the service has it, with the same schema if it is a URL", err)
	case err != nil:
		return unusable(err)
	}
	return errors.Join(work(opened), opened.Close())
}

// unusable gives a store's error its exit code.
func unusable(err error) error {
	if errors.As(err, new(*pgconn.ConnectError)) {
		return terminal.Exit(terminal.Unreachable, "%s; check the URL, and that the server is running", strings.Join(strings.Fields(err.Error()), " "))
	}
	return terminal.Exit(terminal.Refused, "%v", err)
}

// progress returns a function that draws a bar, and one that takes it away.
func (s *session) progress(description string) (update backup.Progress, finish func()) {
	var bar *progressbar.ProgressBar
	update = func(done, total uint64) {
		if bar == nil && total > 0 && !s.json {
			bar = terminal.Progress(s.cmd.ErrOrStderr(), int64(total), description)
		}
		if bar != nil {
			_ = bar.Set64(int64(done))
		}
	}
	return update, func() {
		if bar != nil {
			_ = bar.Finish()
		}
	}
}

// report prints a result as JSON, or else as a sentence.
func report[T any](s *session, result T, format string, args ...any) error {
	if s.json {
		return terminal.JSON(s.cmd.OutOrStdout(), result)
	}
	terminal.Say(s.cmd.OutOrStdout(), format, args...)
	return nil
}

func describe(s backup.Summary) string {
	return fmt.Sprintf("%s as of %s (entries: %s, records: %s)",
		s.Context, s.Time.Format(time.RFC3339), humanize.Comma(int64(s.Entries)), humanize.Comma(int64(s.Records)))
}
