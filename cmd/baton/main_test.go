package main

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/baton-go/baton/server"
)

// The test binary is also the CLI, for tests that need a process.
func TestMain(m *testing.M) {
	if os.Getenv("RUN_AS_BATON") != "" {
		main()
	}
	os.Exit(m.Run())
}

func execute(args ...string) (output string, code int) {
	var out strings.Builder
	root := rootCommand()
	root.SetArgs(args)
	root.SetOut(&out)
	root.SetErr(&out)
	code = run(root)
	return out.String(), code
}

// startDemo returns what the demo printed up to a line that has last, and a stop by SIGTERM.
func startDemo(t *testing.T, store, last string, args ...string) (output string, stop func()) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0], append([]string{"demo", "--store", store, "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0"}, args...)...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "RUN_AS_BATON=1", "GORACE=atexit_sleep_ms=0"), t.Output()
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	for lines := bufio.NewScanner(stdout); !strings.Contains(output, last); output += lines.Text() + "\n" {
		if !lines.Scan() {
			t.Fatalf("the demo ended early: %s", output)
		}
	}
	return output, func() {
		t.Helper()
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_, _ = io.Copy(io.Discard, stdout)
		if err := cmd.Wait(); err != nil {
			t.Fatalf("after SIGTERM: %v", err)
		}
	}
}

func TestTheTourRunsAgainOnTheSameFolder(t *testing.T) {
	store := t.TempDir()
	hops := regexp.MustCompile(`(?s)ms  committed +account alice.*ms  handled\(transfers\).*ms  committed +account bob.*ms  handled\(statement\)`)
	tour := func(balance string, then ...string) {
		t.Helper()
		output, stop := startDemo(t, store, "Ctrl-C")
		defer stop()
		if !strings.Contains(output, "curl http://") || balance != "" && (!hops.MatchString(output) || !strings.Contains(output, "a balance of "+balance)) {
			t.Fatal(output)
		}
		url := regexp.MustCompile(`(http://\S+)/_baton/docs`).FindStringSubmatch(output)[1]
		if output, code := execute(append(then, "--url", url)...); code != 0 {
			t.Fatal(output)
		}
	}
	tour("25", "send", "account", "alice", "withdraw", `{"amount":975}`)
	tour("50", "send", "account", "bob", "freeze")
	tour("", "get", "account", "bob") // the transfer is now rejected, and the demo serves all the same
}

func TestTheDemoLinksABrokerAndPrintsItsAddresses(t *testing.T) {
	output, stop := startDemo(t, t.TempDir(), "api", "--no-tour", "--json", "--broker", "embedded", "--topic-route", "account")
	defer stop()
	var r server.Running
	if err := json.Unmarshal([]byte(output), &r); err != nil {
		t.Fatal(err, output)
	}
	if output, code := execute("send", "account", "a", "open", `{"owner":"A"}`, "--wait", "accepted > committed", "--timeout", "1m", "--url", r.API); code != 0 || !strings.Contains(output, "durable") {
		t.Fatal(code, output)
	}
	if output, code := execute("get", "account", "a", "--url", r.Admin); code != 3 || !strings.Contains(output, "--listen") {
		t.Fatal(code, output)
	}
}

func TestExitCodesTellMistakesFromRefusals(t *testing.T) {
	for _, c := range []struct {
		args, want string
		code       int
	}{
		{"version --json", `"platform"`, 0},
		{"completion bash", "__start_baton", 0},
		{"sned", "send", 2},
		{"send --wiat settled", "baton send --help", 2},
		{"send account", "usage: baton send", 2},
		{"demo --listen :0", "needs authentication", 2},
		{"init 9lives", "cannot name a service", 2},
		{"init internal", "not empty", 1},
	} {
		if output, code := execute(strings.Fields(c.args)...); code != c.code || !strings.Contains(output, c.want) {
			t.Errorf("baton %s: got %d, want %d and %q: %s", c.args, code, c.code, c.want, output)
		}
	}
}

// The template's own tests run where it lies. This shows that a copy finds all that it imports.
func TestInitMakesAModuleThatUsesThisClone(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "my work", "box-office")
	if output, code := execute("init", folder); code != 0 || !strings.Contains(output, "cd '"+folder+"'") {
		t.Fatal(code, output)
	}
	list := exec.CommandContext(t.Context(), "go", "list", "-mod=mod", "-deps", "-test", "-f", "{{.Dir}}", ".")
	list.Dir, list.Env = folder, append(os.Environ(), "GOWORK=off")
	output, err := list.CombinedOutput()
	if clone, _ := filepath.Abs("../.."); err != nil || !strings.Contains(string(output), filepath.Join(clone, "batontest")) {
		t.Fatalf("%v: %s", err, output)
	}
	if source, _ := os.ReadFile(filepath.Join(folder, "show.go")); !strings.Contains(string(source), `NewApp("box-office")`) || strings.Contains(string(source), "/internal/") {
		t.Fatalf("%s", source)
	}
}
