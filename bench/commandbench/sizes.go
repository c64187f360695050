package commandbench

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/baton-go/baton/bench/harness"
)

// A job is work that no target covers. It runs at a size, and at a tenth of that.
type job struct {
	name string
	size int
	run  func(ctx context.Context, m *meter, size int) error
}

var jobs = []job{
	{"small-commands", 1000, smallCommands},
	{"large-commands", 500 << 10, largeCommands},
	{"zipf", largeAccounts, zipfKeys},
	{"state", 1 << 20, largeState},
	{"history", 1_000_000, longHistory},
	{"payroll", 5000, payroll},
	{"subscriptions", 20, manySubscriptions},
	{"slow-projection", 100_000, slowProjection},
	{"lists", 1_000_000, lists},
	{"streams", 10_000, openStreams},
	{"timers", 1_000_000, timers},
	{"crash", largeAccounts * entriesPerAccount, startAfterCrash},
	{"backup", largeAccounts * entriesPerAccount, backUpAndRestore},
}

// loadTime is how long the jobs that run callers for a time do so.
const loadTime = 2 * time.Second

// Sizes runs the jobs that args name, or all of them. If one fails, it exits.
func Sizes(args []string) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := runJobs(ctx, args)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func runJobs(ctx context.Context, args []string) error {
	m := &meter{}
	flag.BoolVar(&m.asJSON, "json", false, "print a line of JSON for each step")
	flag.StringVar(&m.profile, "cpuprofile", "", "write each step's CPU profile to a file with this `prefix`")
	only := flag.Int("size", 0, "run at this size alone")
	if err := flag.CommandLine.Parse(args); err != nil {
		return err
	}
	chosen, err := chooseJobs(flag.Args())
	if err != nil {
		return err
	}
	if !m.asJSON {
		fmt.Printf(sizesRow, "job", "size", "step", "items", "", "total", "each", "growth")
	}
	for _, j := range chosen {
		sizes := []int{j.size / 10, j.size}
		if *only > 0 {
			sizes = []int{*only}
		}
		m.job, m.earlier = j.name, map[string]float64{}
		for _, m.size = range sizes {
			if err := j.run(ctx, m, m.size); err != nil {
				return fmt.Errorf("%s at %d: %w", j.name, m.size, err)
			}
		}
	}
	return nil
}

func chooseJobs(names []string) (chosen []job, err error) {
	if len(names) == 0 {
		return jobs, nil
	}
	for _, name := range names {
		i := slices.IndexFunc(jobs, func(j job) bool { return j.name == name })
		if i < 0 {
			return nil, fmt.Errorf("no job is named %q; docs/benchmarks.md lists them", name)
		}
		chosen = append(chosen, jobs[i])
	}
	return chosen, nil
}

// A meter measures the steps of a job, and prints each as it ends.
type meter struct {
	asJSON  bool
	profile string

	job     string
	size    int
	earlier map[string]float64 // each step's cost per item at the smaller size
}

// A step is one timed part of a job. It returns how many items it did.
type step struct {
	name, item string
	work       func() (items int, err error)
}

// counted is a step whose number of items is known beforehand.
func counted(name string, items int, item string, work func() error) step {
	return step{name, item, func() (int, error) { return items, work() }}
}

// inTurn is a step that does its work many times, one after another.
func inTurn(name string, times int, item string, work func() error) step {
	return counted(name, times, item, func() (err error) {
		for n := 0; n < times && err == nil; n++ {
			err = work()
		}
		return err
	})
}

// A measurement is a step's cost. Growth is Each over Each at the smaller size.
type measurement struct {
	Job    string  `json:"job"`
	Size   int     `json:"size"`
	Step   string  `json:"step"`
	Items  int     `json:"items"`
	Item   string  `json:"item"`
	Unit   string  `json:"unit"` // of Total and Each: "seconds" or "bytes"
	Total  float64 `json:"total"`
	Each   float64 `json:"each"`
	Growth float64 `json:"growth,omitempty"`
}

func (m *meter) time(steps ...step) error {
	for _, s := range steps {
		r := measurement{Step: s.name, Item: s.item, Unit: "seconds"}
		err := harness.Profiled(m.profileOf(s), func() (err error) {
			began := time.Now()
			r.Items, err = s.work()
			r.Total = time.Since(began).Seconds()
			return err
		})
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		if err := m.print(r); err != nil {
			return err
		}
	}
	return nil
}

func (m *meter) profileOf(s step) string {
	if m.profile == "" {
		return ""
	}
	return fmt.Sprintf("%s.%s-%d-%s", m.profile, m.job, m.size, strings.NewReplacer(", ", "-", " ", "-").Replace(s.name))
}

func (m *meter) memory(name string, items int, item string, bytes int64) error {
	return m.print(measurement{Step: name, Items: items, Item: item, Unit: "bytes", Total: float64(bytes)})
}

const sizesRow = "%-15s %9v  %-32s %9v %-10s %10s %14s %7s\n"

func (m *meter) print(r measurement) error {
	r.Job, r.Size, r.Each = m.job, m.size, r.Total/float64(max(r.Items, 1))
	growth := ""
	if earlier := m.earlier[r.Step]; earlier > 0 {
		r.Growth = r.Each / earlier
		growth = fmt.Sprintf("%.2f", r.Growth)
	}
	m.earlier[r.Step] = r.Each
	if m.asJSON {
		return json.NewEncoder(os.Stdout).Encode(r)
	}
	total, each := fmt.Sprintf("%.3f s", r.Total), fmt.Sprintf("%.2f µs", r.Each*1e6)
	if r.Unit == "bytes" {
		total, each = fmt.Sprintf("%.1f MiB", r.Total/(1<<20)), fmt.Sprintf("%.0f B", r.Each)
	}
	_, err := fmt.Printf(sizesRow, r.Job, r.Size, r.Step, r.Items, r.Item, total, each, growth)
	return err
}

// expect fails unless a count is what it should be.
func expect[N ~int | ~int64 | ~uint64](what string, got, want N) error {
	if got != want {
		return fmt.Errorf("%s: got %d, want %d", what, got, want)
	}
	return nil
}
