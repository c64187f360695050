package repo_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/baton-go/baton"

// layers is the order of docs/architecture.md, from the top. A package may import its own
// subpackages and those further down. "." is the root, and "internal" any not named.
var layers = []string{
	"test", "cmd", "examples", "server", "console", "httpapi", "socketapi", "auth", "telemetry", "client", "batontest", "sqlview",
	"internal/adminapi", "internal/jsonschema", ".", "internal/backstage", "internal/metrics",
	"internal/backup", "internal/cluster", "internal/topic", "internal/timer", "internal/chain", "internal/subscription",
	"internal/view", "internal/ledger", "internal/wait", "internal/kernel", "internal", "internal/core", "internal/codec",
	"store", "broker", "socket", "scripts",
}

func layerOf(path string) int {
	path = strings.TrimPrefix(strings.TrimPrefix(path, module), "/")
	for ; strings.Contains(path, "/") && !slices.Contains(layers, path); path = path[:strings.LastIndex(path, "/")] {
	}
	if path == "" {
		path = "."
	}
	return slices.Index(layers, path)
}

func list(t *testing.T, arguments ...string) []string {
	command := exec.Command("go", append([]string{"list"}, arguments...)...)
	command.Dir, command.Stderr = root, t.Output()
	output, err := command.Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(output)), "\n")
}

func TestImportsPointDown(t *testing.T) {
	for _, line := range list(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...") {
		paths := strings.Fields(line)
		own := layerOf(paths[0])
		if own < 0 {
			t.Errorf("%s has no place in the order", paths[0])
			continue
		}
		for _, path := range paths[1:] {
			if !strings.HasPrefix(path, module) {
				continue
			}
			standsAlone := layers[own] == "broker" || layers[own] == "socket"
			if other := layerOf(path); other < own || standsAlone && other != own && layers[other] != "scripts" {
				t.Errorf("%s imports %s", paths[0], path)
			}
		}
	}
}

func TestTheLibraryLinksNoClientThatWasNotAskedFor(t *testing.T) {
	for _, path := range list(t, "-deps", ".", "./server", "./client", "./batontest") {
		for _, client := range []string{"jackc/pgx", "franz-go", "amqp091", "nats-io", "pulsar"} {
			if strings.Contains(path, client) {
				t.Errorf("%s is linked", path)
			}
		}
	}
}
