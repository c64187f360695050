//go:build unix

package servers

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// Given returns the URL that the environment gives for a server, as $BATON_TEST_KAFKA_URL does
// for "kafka", or "".
func Given(name string) string {
	return os.Getenv("BATON_TEST_" + strings.ToUpper(name) + "_URL")
}

// URL returns the URL of a server that all tests of the run share: the [Given] one, or else one
// that starts on first use and that scripts/test stops. It skips the test if there can be neither.
func URL(t testing.TB, name string) string {
	t.Helper()
	if url := Given(name); url != "" {
		return url
	}
	shared := &Server{Dir: filepath.Join(runDir(t, name), name), name: name}

	// Each package's tests are a process of their own, so only a file can lock out the others.
	lock, err := os.Create(shared.Dir + ".lock")
	if err != nil {
		t.Fatal(err)
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		t.Fatal(err)
	}
	if shared.File("url") == "" {
		if err := shared.Restart(); err != nil {
			t.Fatal(err)
		}
	}
	return shared.File("url")
}

// Own starts a server for this test alone, and stops it when the test ends. It skips the test
// unless scripts/test is running it.
func Own(t testing.TB, name string) *Server {
	t.Helper()
	dir, err := os.MkdirTemp(runDir(t, name), name+"-")
	if err == nil {
		err = os.Chmod(dir, 0o755)
	}
	if err != nil {
		t.Fatal(err)
	}
	server, err := Start(name, dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	return server
}

func runDir(t testing.TB, name string) string {
	t.Helper()
	dir := os.Getenv("BATON_SERVERS")
	if dir == "" {
		t.Skipf("this test needs %s: run it with scripts/test", name)
	}
	return dir
}
