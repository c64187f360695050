//go:build unix

// Package servers runs the scripts beside it, for tests and benchmarks that need a real server.
// The top of scripts/test says how to add one.
package servers

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

const (
	startLimit = 10 * time.Minute // a first start installs the server
	stopGrace  = 5 * time.Second
)

// A Server is one running script.
type Server struct {
	URL string
	Dir string // its state and its log

	name   string
	env    []string
	group  int
	exited chan struct{} // nil while it is not running
}

// Start runs the named server on dir, with env added to its environment, and waits until it serves.
func Start(name, dir string, env ...string) (*Server, error) {
	s := &Server{Dir: dir, name: name, env: env}
	return s, s.Restart()
}

// Restart kills the server if it is running, then starts it on the same ports and data.
func (s *Server) Restart() error {
	s.Kill()
	if err := os.MkdirAll(s.Dir, 0o755); err != nil {
		return err
	}
	_ = os.Remove(filepath.Join(s.Dir, "url"))

	cmd := exec.Command(script(s.name), s.Dir)
	cmd.Env = append(os.Environ(), s.env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	s.group, s.exited = cmd.Process.Pid, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()

	err := os.WriteFile(filepath.Join(s.Dir, "pid"), fmt.Appendln(nil, s.group), 0o644)
	if err == nil {
		s.URL, err = s.Await("url", func(url string) bool { return url != "" })
	}
	if err != nil {
		s.Kill()
		log := s.File("log")
		return fmt.Errorf("start %s: %w; its log ends:\n%s", s.name, err, log[max(0, len(log)-4000):])
	}
	return nil
}

// Await waits until a file in the server's folder has a text that is wanted, and returns it.
func (s *Server) Await(name string, wanted func(text string) bool) (string, error) {
	limit := time.After(startLimit)
	for {
		if text := s.File(name); wanted(text) {
			return text, nil
		}
		select {
		case <-s.exited:
			return "", errors.New("it exited")
		case <-limit:
			return "", fmt.Errorf("its file %q was not as wanted within %v", name, startLimit)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// File returns the trimmed text of a file in the server's folder, or "" if there is none.
func (s *Server) File(name string) string {
	text, _ := os.ReadFile(filepath.Join(s.Dir, name))
	return strings.TrimSpace(string(text))
}

// Signal signals all of the server's processes. SIGSTOP freezes them, and SIGCONT thaws them.
func (s *Server) Signal(signal syscall.Signal) {
	if s.exited != nil {
		_ = syscall.Kill(-s.group, signal)
	}
}

// Kill ends the server as a crash would.
func (s *Server) Kill() {
	if s.exited == nil {
		return
	}
	s.Signal(syscall.SIGKILL)
	<-s.exited
	s.exited = nil
	_ = os.Remove(filepath.Join(s.Dir, "pid"))
}

// Stop asks the server to end, and kills it if it has not within 5 s.
func (s *Server) Stop() {
	if s.exited == nil {
		return
	}
	s.Signal(syscall.SIGTERM)
	select {
	case <-s.exited:
	case <-time.After(stopGrace):
	}
	s.Kill()
}

func script(name string) string {
	_, thisFile, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(thisFile), name)
}
