package storecmd_test

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/batontest"
	"github.com/baton-go/baton/cmd/baton/internal/storecmd"
	"github.com/baton-go/baton/console"
	"github.com/baton-go/baton/examples/bank"
	"github.com/baton-go/baton/internal/pgtest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run checks a command's exit code, and that it says a phrase and no password.
func run(t *testing.T, code int, phrase string, args ...string) {
	t.Helper()
	var out bytes.Buffer
	root := &cobra.Command{Use: "baton"}
	root.AddCommand(storecmd.Commands()...)
	root.SetArgs(args)
	root.SetOut(&out)
	root.SetErr(&out)
	got := 0
	var coded interface{ ExitCode() int }
	if err := root.ExecuteContext(t.Context()); errors.As(err, &coded) {
		got = coded.ExitCode()
	} else if err != nil {
		got = 1
	}
	if got != code || !strings.Contains(out.String(), phrase) || strings.Contains(out.String(), "hunter2") {
		t.Fatalf("%q: want exit code %d and %q, got %d and:\n%s", args, code, phrase, got, &out)
	}
}

// serve runs a bank in which Alice has 5, behind an admin port whose token is "token".
func serve(t *testing.T) (admin string, whole []byte) {
	b := bank.New()
	service := batontest.Start(t, b.App)
	service.Send(b.Open.To("alice", bank.Open{Owner: "Alice", Balance: 5}))
	handler, err := console.New(service.Node, console.Config{})
	check(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer token" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	var file bytes.Buffer
	check(t, service.Backup(t.Context(), &file))
	return server.URL, file.Bytes()
}

func files(t *testing.T, dir string) (names []string) {
	found, err := os.ReadDir(dir)
	check(t, err)
	for _, file := range found {
		names = append(names, file.Name())
	}
	return names
}

func TestBackUpRestoreAndVerify(t *testing.T) {
	for name, location := range map[string]func(testing.TB) string{
		"folder":   func(t testing.TB) string { return filepath.Join(t.TempDir(), "new") },
		"postgres": pgtest.URL,
	} {
		t.Run(name, func(t *testing.T) {
			store, dir := location(t), t.TempDir()
			admin, _ := serve(t)
			file := filepath.Join(dir, "bank.backup")
			run(t, 1, "--admin-token", "backup", "--admin", admin, "--admin-token", "hunter2", file)
			run(t, 0, "Backed up bank", "backup", "--admin", admin, "--admin-token", "token", file)
			t.Setenv("BATON_ADMIN_TOKEN", "token")
			run(t, 1, "--replace", "backup", "--admin", admin, file)
			run(t, 0, `"entries":1,`, "backup", "--admin", admin, "--replace", "--json", file)
			batontest.Equal(t, files(t, dir), []string{"bank.backup"})
			if info, err := os.Stat(file); err != nil || info.Mode().Perm()&0o077 != 0 {
				t.Errorf("others may read the backup: %v, %v", info, err)
			}

			run(t, 0, "The backup is whole", "verify", file)
			run(t, 1, "there is no store there", "verify", "--store", store)
			run(t, 0, "Restored bank", "restore", "--store", store, file)
			run(t, 1, "not empty", "restore", "--store", store, file)
			t.Setenv("BATON_STORE", " "+store+"\r\n")
			run(t, 0, `"problems":[]`, "verify", "--json")

			b := bank.New()
			node, err := baton.Open(t.Context(), b.App, baton.Config{Store: store})
			check(t, err)
			defer func() { check(t, node.Stop(context.Background())) }()
			statement, err := b.Statements.Get(t.Context(), node, "alice")
			check(t, err)
			batontest.Equal(t, statement.Value.Balance, 5)
			if name == "folder" {
				run(t, 1, "stop the service first", "verify")
			} else {
				run(t, 0, "The store is sound", "verify")
			}
		})
	}
}

func TestADownloadThatIsCutLeavesTheOldFile(t *testing.T) {
	_, whole := serve(t)
	cutting := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(whole[:len(whole)-1]) }))
	defer cutting.Close()
	dir := t.TempDir()
	old := filepath.Join(dir, "old")
	check(t, os.WriteFile(old, []byte("yesterday"), 0o600))

	run(t, 4, "nothing was kept", "backup", "--admin", cutting.URL, filepath.Join(dir, "new"))
	run(t, 4, "cut short", "backup", "--admin", cutting.URL, "--replace", old)
	content, err := os.ReadFile(old)
	check(t, err)
	batontest.Equal(t, append(files(t, dir), string(content)), []string{"old", "yesterday"})
}

func TestABadFileLeavesTheStoreUntouched(t *testing.T) {
	_, whole := serve(t)
	changed := bytes.Clone(whole)
	changed[len(changed)-30]++
	dir := t.TempDir()
	file, store := filepath.Join(dir, "file"), filepath.Join(dir, "store")
	for phrase, content := range map[string][]byte{"cut short": whole[:len(whole)-1], "checksum": changed, "not a baton backup": []byte("{}"), "after 0 bytes": nil} {
		check(t, os.WriteFile(file, content, 0o600))
		run(t, 1, phrase, "restore", "--store", store, file)
		run(t, 1, phrase, "verify", file)
		run(t, 1, "no store there", "verify", "--store", store)
		batontest.Equal(t, files(t, dir), []string{"file"})
	}
}

func TestMistakesInTheArguments(t *testing.T) {
	t.Setenv("BATON_STORE", "")
	dir := t.TempDir()
	run(t, 2, "--store or BATON_STORE", "restore", "file")
	run(t, 2, "must be a folder", "restore", "--store", "host=db password=hunter2", "file")
	run(t, 2, "must be a folder", "restore", "--store", "memory://", "file")
	run(t, 1, "cannot read", "restore", "--store", dir, filepath.Join(dir, "absent"))
	run(t, 2, "named with --store", "verify", dir)
	run(t, 2, "named with --store", "verify", "postgres://u:hunter2@db/d")
	run(t, 2, "not an ordinary file", "backup", dir)
	run(t, 2, "a folder needs nothing", "migrate", "--store", dir)
	run(t, 1, "malformed", "migrate", "--store", "postgres://u:hunter2@@/?#")
}

func TestMigrate(t *testing.T) {
	store := pgtest.URL(t)
	run(t, 0, `"before":0`, "migrate", "--store", store, "--json")
	run(t, 0, "up to date", "migrate", "--store", store)
	run(t, 1, "no store there", "verify", "--store", store)
}
