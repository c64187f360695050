package messaging

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"
)

const roleVariable = "BATON_TEST_ROLE"

// A role is what this binary does when a test starts it as a process to be killed.
var roles = map[string]func(ctx context.Context, args []string) error{
	"accept": acceptForEver,
	"stock":  serveStock,
	"orders": serveOrders,
}

func TestMain(m *testing.M) {
	role := roles[os.Getenv(roleVariable)]
	if role == nil {
		os.Exit(m.Run())
	}
	go func() { // it must not outlive a test that crashed
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
	fmt.Fprintln(os.Stderr, role(context.Background(), os.Args[1:]))
	os.Exit(1)
}

type process struct {
	*exec.Cmd
	output io.Reader
}

func start(t *testing.T, role string, files []*os.File, args ...string) *process {
	t.Helper()
	p := &process{Cmd: exec.Command(os.Args[0], args...)}
	p.Env, p.Stderr, p.ExtraFiles = append(os.Environ(), roleVariable+"="+role), os.Stderr, files
	_, err := p.StdinPipe()
	must(t, err)
	p.output, err = p.StdoutPipe()
	must(t, err)
	must(t, p.Start())
	t.Cleanup(p.kill)
	return p
}

func (p *process) kill() {
	_ = p.Process.Kill()
	_ = p.Wait()
}
