// Package scaffold is `baton init`. What it writes is the folder template, a real program with tests.
package scaffold

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"

	"github.com/baton-go/baton/cmd/baton/internal/terminal"
	"github.com/baton-go/baton/internal/core"
)

const (
	batonModule = "github.com/baton-go/baton"
	goVersion   = "1.27.0"
	// placeholder stands for the service's name in the template.
	placeholder = "myservice"
)

//go:embed template/*.go template/README.md
var template embed.FS

// Command returns `init`.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "init NAME",
		Short:   "Make a small working service, with tests, in the new folder NAME",
		Example: "  baton init tickets\n  baton init tickets --module example.com/acme/tickets --local ~/src/baton",
		Args:    cobra.ExactArgs(1),
	}
	modulePath := cmd.Flags().String("module", "", "the Go module's `path` (default example.com/NAME)")
	local := cmd.Flags().String("local", "", "build against the clone of baton in this `folder` (default the one that this program was built from, if any)")
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		folder := filepath.Clean(strings.TrimSpace(args[0]))
		absolute, err := filepath.Abs(folder)
		if err != nil {
			return err
		}
		name := filepath.Base(absolute)
		if !core.IsName(name) {
			return terminal.Exit(terminal.Usage, "%q cannot name a service: use a letter, then letters, digits, dots, hyphens and underscores", name)
		}
		if *modulePath == "" {
			*modulePath = "example.com/" + name
		}
		files, err := filesOf(name, *modulePath, *local)
		if err == nil {
			err = write(folder, files)
		}
		if err != nil {
			return err
		}
		return report(cmd, *asJSON, folder, name)
	}
	return cmd
}

func filesOf(name, modulePath, local string) (map[string][]byte, error) {
	if err := module.CheckImportPath(modulePath); err != nil {
		return nil, terminal.Exit(terminal.Usage, "--module: %v", err)
	}
	files := map[string][]byte{".gitignore": []byte("/baton-data/\n/" + name + "\n")}
	entries, err := template.ReadDir("template")
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		text, err := template.ReadFile("template/" + entry.Name())
		if err != nil {
			return nil, err
		}
		files[entry.Name()] = []byte(strings.ReplaceAll(string(text), placeholder, name))
	}
	files["go.mod"] = fmt.Appendf(nil, "module %s\n\ngo %s\n", modulePath, goVersion)
	return files, require(files, local)
}

// require gives the new service the same baton as this program has, or else the clone in local.
func require(files map[string][]byte, local string) error {
	if local == "" {
		if info, ok := debug.ReadBuildInfo(); ok && info.Main.Sum != "" { // it was installed by version
			files["go.mod"] = fmt.Appendf(files["go.mod"], "\nrequire %s %s\n", batonModule, info.Main.Version)
			return nil
		}
		_, source, _, _ := runtime.Caller(0)
		if local = filepath.Join(source, "../../../../.."); !filepath.IsAbs(local) || !isClone(local) {
			return nil // go mod tidy takes the latest
		}
	}
	clone, err := filepath.Abs(local)
	if err != nil || !isClone(clone) {
		return terminal.Exit(terminal.Usage, "--local: %s is not a clone of %s", local, batonModule)
	}
	files["go.mod"] = fmt.Appendf(files["go.mod"], "\nrequire %[1]s v0.0.0\n\nreplace %[1]s => %s\n", batonModule, modfile.AutoQuote(clone))
	files["go.sum"], err = os.ReadFile(filepath.Join(clone, "go.sum")) // so that what the clone has fetched needs no network
	return err
}

func isClone(folder string) bool {
	text, _ := os.ReadFile(filepath.Join(folder, "go.mod"))
	return modfile.ModulePath(text) == batonModule
}

// write replaces nothing. A folder that has only .git counts as empty.
func write(folder string, files map[string][]byte) error {
	entries, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		if entry.Name() != ".git" {
			return terminal.Exit(terminal.Refused, "%s is not empty; give another name, or remove it first", folder)
		}
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(folder, name), text, 0o666); err != nil {
			return err
		}
	}
	return nil
}

func report(cmd *cobra.Command, asJSON bool, folder, name string) error {
	made := struct {
		Folder string   `json:"folder"`
		Run    []string `json:"run"`
		Try    []string `json:"try"`
	}{
		Folder: folder,
		Run:    []string{"cd " + terminal.ShellWord(folder), "go mod tidy", "go test ./...", "go run ."},
		Try: []string{
			`baton send show jazz schedule '{"seats": 100}'`,
			`baton send show jazz book '{"seats": 2}' --wait 'handled(sales)'`,
			"baton get --view sales jazz",
		},
	}
	if asJSON {
		return terminal.JSON(cmd.OutOrStdout(), made)
	}
	_, err := fmt.Fprintf(cmd.OutOrStdout(), "Made %s, a service that sells seats. Run it:\n\n  %s\n\nThen, in another terminal:\n\n  %s\n",
		name, strings.Join(made.Run, "\n  "), strings.Join(made.Try, "\n  "))
	return err
}
