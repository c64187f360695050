package commandbench

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/baton-go/baton/bench/harness"
)

// A process is a running role. It reports in lines of JSON, and ends when its input does, so it
// never outlives the benchmark.
type process struct {
	role    string
	cmd     *exec.Cmd
	input   io.WriteCloser
	reports *json.Decoder
}

const profileVariable = "BATON_BENCH_PROFILE"

func start(ctx context.Context, role string, args ...string) (*process, error) {
	cmd := harness.Command(ctx, role, args...)
	if asked := flag.Lookup("cpuprofile"); asked != nil && asked.Value.String() != "" { // a role has no flags
		cmd.Env = append(cmd.Env, profileVariable+"="+asked.Value.String()+"."+role)
	}
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return &process{role, cmd, input, json.NewDecoder(output)}, cmd.Start()
}

// await returns a process's next report.
func await[R any](p *process) (report R, err error) {
	if err := p.reports.Decode(&report); err != nil {
		return report, fmt.Errorf("the %s process gave no report: %w", p.role, err)
	}
	return report, nil
}

func (p *process) stop() error { return errors.Join(p.input.Close(), p.cmd.Wait()) }

// withProcess runs a role, and calls use with its first report.
func withProcess[R any](ctx context.Context, role string, args []string, use func(*process, R) error) error {
	p, err := start(ctx, role, args...)
	if err != nil {
		return err
	}
	first, err := await[R](p)
	if err == nil {
		err = use(p, first)
	}
	return errors.Join(err, p.stop())
}

// runPeer runs a script of bench/peers to its end, on a folder.
func runPeer(ctx context.Context, script, folder string, args ...string) error {
	cmd := exec.CommandContext(ctx, filepath.Join(os.Getenv("BATON_ROOT"), "bench/peers", script), append([]string{folder}, args...)...)
	if err := cmd.Run(); err != nil {
		log, _ := os.ReadFile(filepath.Join(folder, "log"))
		return fmt.Errorf("%s: %w\n%s", script, err, log)
	}
	return nil
}

// The rest is for a role to call.

func report[R any](r R) error { return json.NewEncoder(os.Stdout).Encode(r) }

// attend calls onLine for each line of the input, and returns a context that ends with the input.
func attend(ctx context.Context, onLine func()) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			onLine()
		}
	}()
	return ctx
}

// profiledRole runs work, under a CPU profile if the benchmark was asked for one.
func profiledRole(work func() error) error {
	path := os.Getenv(profileVariable)
	if path != "" {
		path += "-" + strconv.Itoa(os.Getpid())
	}
	return harness.Profiled(path, work)
}

// A process's resident memory, now and at its most. Getrusage would count its parent's peak too.
const resident, peakResident = "VmRSS:", "VmHWM:"

func memoryOf(pid int, which string) (bytes int64, err error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	_, kibibytes, _ := strings.Cut(string(status), which)
	_, err = fmt.Sscan(kibibytes, &bytes)
	return bytes << 10, err
}
