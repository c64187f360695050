package socketbench

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/baton-go/baton/bench/harness"
)

//go:embed zmq/peer.c
var peerSource string

// buildPeer compiles the C program. On Debian, as root, it installs what that needs.
var buildPeer = sync.OnceValues(func() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	program := filepath.Join(cache, "baton", "zmq-peer")
	if err := os.MkdirAll(filepath.Dir(program), 0o755); err != nil {
		return "", err
	}
	compile := func() ([]byte, error) {
		cc := exec.Command("cc", "-std=gnu23", "-O2", "-o", program, "-x", "c", "-", "-lzmq")
		cc.Stdin = strings.NewReader(peerSource)
		return cc.CombinedOutput()
	}
	out, err := compile()
	if err != nil && os.Geteuid() == 0 {
		if out, err = exec.Command("sh", "-c", "apt-get update && apt-get install --yes gcc libc6-dev libzmq3-dev").CombinedOutput(); err == nil {
			out, err = compile()
		}
	}
	if err != nil {
		return "", fmt.Errorf("the libzmq peer needs a C compiler and libzmq3-dev: %w\n%s", err, out)
	}
	return program, nil
})

// libzmq runs the C program as both server and client, in the modes that it describes.
func libzmq(serverMode, clientMode string, l load) harness.Side {
	return func(ctx context.Context, d time.Duration) (harness.Sample, error) {
		program, err := buildPeer()
		if err != nil {
			return harness.Sample{}, err
		}
		command := func(ctx context.Context, args ...string) *exec.Cmd {
			cmd := exec.CommandContext(ctx, program, args...)
			cmd.Stderr = os.Stderr
			return cmd
		}
		measure := func(ctx context.Context, url string, d time.Duration, l load) (harness.Sample, error) {
			out, err := command(ctx, clientMode, url, fmt.Sprint(d.Seconds()), strconv.Itoa(l.size), strconv.Itoa(l.inFlight)).Output()
			if err != nil {
				return harness.Sample{}, err
			}
			var value, p50, p99 float64
			_, err = fmt.Sscan(string(out), &value, &p50, &p99)
			return harness.Sample{Value: value, P50: time.Duration(p50 * 1e3), P99: time.Duration(p99 * 1e3)}, err
		}
		return withServer(ctx, func(ctx context.Context) *exec.Cmd { return command(ctx, serverMode) }, measure, d, l)
	}
}
