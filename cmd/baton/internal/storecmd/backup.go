package storecmd

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/baton-go/baton/cmd/baton/internal/admincmd"
	"github.com/baton-go/baton/cmd/baton/internal/terminal"
	"github.com/baton-go/baton/internal/backup"
)

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy a running service to a file",
		Long: `Copy a running service to a file, as it is at one instant, while it goes on serving.

The file gets its name only once it is whole, checked and on the disk. It holds every tenant's data,
unencrypted, and only you can read it.`,
		Example: "  baton backup --admin 127.0.0.1:8081 bank.backup",
	}
	var admin admincmd.Admin
	admin.AddFlags(cmd)
	replace := cmd.Flags().Bool("replace", false, "replace the file if it exists")
	define(cmd, 1, 1, func(ctx context.Context, s *session, args []string) error {
		name := args[0]
		if err := checkName(name, *replace); err != nil {
			return err
		}
		result := struct {
			backup.Summary
			File  string `json:"file"`
			Bytes int64  `json:"bytes"`
		}{File: name}
		err := writeWhole(name, func(file *os.File) (err error) {
			if result.Summary, err = s.download(ctx, &admin, file); err == nil {
				result.Bytes, err = file.Seek(0, io.SeekCurrent)
			}
			return err
		})
		if err != nil {
			return err
		}
		return report(s, result, "Backed up %s to %s, %s.", describe(result.Summary), name, humanize.IBytes(uint64(result.Bytes)))
	})
	return cmd
}

func checkName(name string, replace bool) error {
	switch info, err := os.Stat(name); {
	case name == "-" || name == "" || err == nil && !info.Mode().IsRegular():
		return terminal.Exit(terminal.Usage, "%q is not an ordinary file; give a name such as service.backup", name)
	case err == nil && !replace:
		return terminal.Exit(terminal.Refused, "%s exists; give another name, or --replace", name)
	}
	return nil
}

func (s *session) download(ctx context.Context, admin *admincmd.Admin, file io.Writer) (backup.Summary, error) {
	body, err := admin.Open(ctx, "backup")
	if err != nil {
		return backup.Summary{}, err
	}
	defer body.Close()
	update, finish := s.progress("backing up")
	defer finish()
	checked, err := backup.Check(ctx, io.TeeReader(body, file), update)
	switch {
	case err == nil:
		return checked.Summary, nil
	case ctx.Err() != nil:
		return backup.Summary{}, terminal.Exit(terminal.Unfinished, "interrupted; nothing was kept")
	case errors.As(err, new(*fs.PathError)):
		return backup.Summary{}, terminal.Exit(terminal.Refused, "%v; nothing was kept", err)
	}
	return backup.Summary{}, terminal.Exit(terminal.Unfinished, "the service's backup is unusable, so nothing was kept: %v; see the service's log, and try again", err)
}

// writeWhole gives a file its name once fill has succeeded and the content is durable.
func writeWhole(name string, fill func(*os.File) error) error {
	dir := filepath.Dir(name)
	file, err := os.CreateTemp(dir, "."+filepath.Base(name)+".partial-")
	if err != nil {
		return terminal.Exit(terminal.Refused, "cannot write in %s: %v", dir, errors.Unwrap(err))
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if err := fill(file); err != nil {
		return err
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), name); err != nil {
		return err
	}
	folder, err := vfs.Default.OpenDir(dir) // its Sync also works on Windows
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
