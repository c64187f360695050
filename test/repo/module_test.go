package repo_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	// Pebble asks for a genproto from before its split, whose packages clash with those that gRPC
	// imports. This keeps a later one in go.mod, where users' modules find it.
	_ "google.golang.org/genproto/googleapis/type/date"
)

func TestAnotherModuleCanImportTheRootAndThenTheServer(t *testing.T) {
	clone, err := filepath.Abs(root)
	if err != nil {
		t.Fatal(err)
	}
	sums, err := os.ReadFile(filepath.Join(root, "go.sum"))
	if err != nil {
		t.Fatal(err)
	}
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "go.sum"), sums, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, arguments := range [][]string{
		{"mod", "init", "service"},
		{"mod", "edit", "-replace", module + "=" + clone},
		{"get", module + "@v0.0.0"},
		{"list", "-mod=mod", "-deps", module + "/server"},
	} {
		command := exec.Command("go", arguments...)
		command.Dir = folder
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("go %v: %v\n%s", arguments, err, output)
		}
	}
}
