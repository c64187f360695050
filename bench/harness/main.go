package harness

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"time"
)

const roleVariable = "BATON_BENCH_ROLE"

// A Role is the part of a scenario that runs in a process of its own. Its context ends on SIGTERM.
type Role func(ctx context.Context, args []string) error

// A Suite is a family of scenarios and the roles that they start.
type Suite struct {
	Scenarios []Scenario
	Roles     map[string]Role
}

// Command returns this program, set to run the named role. It gets SIGTERM when ctx ends.
func Command(ctx context.Context, role string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, os.Args[0], args...)
	cmd.Env = append(os.Environ(), roleVariable+"="+role)
	cmd.Stderr = os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd
}

// Main runs the scenarios named on the command line, or all of them.
func Main(suites ...Suite) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, suites)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, suites []Suite) error {
	var all []Scenario
	for _, suite := range suites {
		if role := suite.Roles[os.Getenv(roleVariable)]; role != nil {
			return role(ctx, os.Args[1:])
		}
		all = append(all, suite.Scenarios...)
	}
	asJSON := flag.Bool("json", false, "print a line of JSON for each scenario")
	rounds := flag.Int("rounds", 3, "rounds to take the median of")
	duration := flag.Duration("duration", 0, "length of one side's round, if not the scenario's own")
	profile := flag.String("cpuprofile", "", "write a CPU profile to this `file`, with the label side=baton or side=baseline")
	flag.Parse()

	chosen, err := choose(all, flag.Args())
	if err != nil {
		return err
	}
	return Profiled(*profile, func() error { return runAll(ctx, chosen, *rounds, *duration, *asJSON) })
}

func runAll(ctx context.Context, chosen []Scenario, rounds int, duration time.Duration, asJSON bool) error {
	if !asJSON {
		fmt.Printf("%-22s %12s %12s %-11s %7s %7s %10s %10s\n", "scenario", "baton", "baseline", "unit", "ratio", "target", "p50 µs", "p99 µs")
	}
	for _, s := range chosen {
		if duration > 0 {
			s.Duration = duration
		}
		r, err := s.Run(ctx, max(rounds, 1))
		if err != nil {
			return err
		}
		if !asJSON {
			fmt.Printf("%-22s %12.0f %12.0f %-11s %7.2f %7.2f %10.0f %10.0f\n", r.Scenario, r.Ours, r.Baseline, r.Unit, r.Ratio, r.Target, r.P50, r.P99)
		} else if err := json.NewEncoder(os.Stdout).Encode(r); err != nil {
			return err
		}
	}
	return nil
}

func choose(all []Scenario, names []string) ([]Scenario, error) {
	if len(names) == 0 {
		return all, nil
	}
	var chosen []Scenario
	for _, name := range names {
		i := slices.IndexFunc(all, func(s Scenario) bool { return s.Name == name })
		if i < 0 {
			return nil, fmt.Errorf("no scenario is named %q; docs/benchmarks.md lists them", name)
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}
