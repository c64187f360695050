package apicmd

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/cmd/baton/internal/terminal"
)

// A load is one run of the command of that name.
type load struct {
	*session
	command, creation   call
	aggregates, callers int
	duration            time.Duration
	prefix              string // of this run's ids
}

// A measurement is what a load found. Rates and latencies are of the commands that succeeded.
type measurement struct {
	Succeeded int            `json:"succeeded"`
	Seconds   float64        `json:"seconds"`
	PerSecond float64        `json:"perSecond"`
	P50       float64        `json:"p50Ms"`
	P99       float64        `json:"p99Ms"`
	Max       float64        `json:"maxMs"`
	Errors    map[string]int `json:"errors"`
}

func loadCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "load AGGREGATE COMMAND [BODY]",
		Short: "Measure a running service",
		Long: `Measure a running service: each caller sends a command, waits for its answer, and sends the next.

The commands are real, and stay in the log. They go to new aggregates whose ids begin with "load-".`,
		Example: `  baton load account deposit '{"amount": 1}' --create open --create-body '{"owner": "load"}'`,
	}
	l := &load{prefix: "load-" + strings.ToLower(rand.Text()[:8]) + "-"}
	flags := cmd.Flags()
	addWaitFlags(cmd, &l.command, "committed", "")
	flags.StringVar(&l.creation.name, "create", "", "a `command` that makes each aggregate first")
	createBody := flags.String("create-body", "{}", "that command's `body`")
	flags.IntVar(&l.aggregates, "aggregates", 1000, "how many aggregates to spread the commands over; 0 for a new one each time")
	flags.IntVar(&l.callers, "callers", 64, "how many commands are under way at once")
	flags.DurationVar(&l.duration, "duration", 10*time.Second, "how long to measure")
	define(cmd, 2, 3, func(s *session, args []string) (err error) {
		switch {
		case l.callers < 1 || l.callers > maxCallers || l.aggregates < 0 || l.duration <= 0:
			return terminal.Exit(terminal.Usage, "--callers must be from 1 to %d, --duration positive, and --aggregates 0 or more", maxCallers)
		case l.aggregates == 0 && l.creation.name != "":
			return terminal.Exit(terminal.Usage, "with --aggregates 0, COMMAND itself makes each aggregate; leave out --create")
		}
		l.session = s
		if err := s.parseCommand(&l.command, slices.Insert(args, 1, l.prefix), false); err != nil {
			return err
		}
		l.creation.aggregate, l.creation.wait = l.command.aggregate, "committed"
		if l.creation.body, err = s.body(*createBody); err != nil {
			return err
		}
		return s.explain(l.run())
	})
	return cmd
}

func (l *load) run() error {
	if err := l.connect(); err != nil {
		return err
	}
	ctx, release := signal.NotifyContext(l.cmd.Context(), os.Interrupt)
	defer release()
	if err := l.create(ctx); err != nil {
		return err
	}
	// One command first, so that a mistake is named rather than measured.
	if err := l.sendOne(ctx, 0); err != nil {
		if refusal, ok := errors.AsType[*baton.Error](err); ok && refusal.Is(baton.ErrNotFound) && l.creation.name == "" {
			return refusal.Withf("%s; name the command that makes one with --create", refusal.Message)
		}
		return err
	}
	m := l.measure(ctx)
	if l.json {
		if err := terminal.JSON(l.out, m); err != nil {
			return err
		}
	} else {
		terminal.Say(l.out, "%d succeeded in %.1f s: %.0f a second", m.Succeeded, m.Seconds, m.PerSecond)
		terminal.Say(l.out, "latency: median %.2f ms, 99th percentile %.2f ms, worst %.2f ms", m.P50, m.P99, m.Max)
		for _, code := range slices.Sorted(maps.Keys(m.Errors)) {
			terminal.Say(l.out, "%s: %d", code, m.Errors[code])
		}
	}
	if len(m.Errors) > 0 {
		return terminal.Exit(terminal.Refused, "some commands did not succeed")
	}
	return nil
}

func (l *load) sendOne(ctx context.Context, n int) error {
	c := l.command
	c.id, c.requestID = l.prefix+strconv.Itoa(n), strconv.Itoa(n)
	if l.aggregates > 0 {
		c.id = l.prefix + strconv.Itoa(n%l.aggregates)
	}
	_, err := l.exchange(ctx, c)
	return err
}

func (l *load) create(ctx context.Context) error {
	if l.creation.name == "" {
		return nil
	}
	bar := terminal.Progress(l.cmd.ErrOrStderr(), int64(l.aggregates), "creating")
	defer bar.Clear() //nolint:errcheck // it only draws
	creators, ctx := errgroup.WithContext(ctx)
	creators.SetLimit(l.callers)
	for n := 0; n < l.aggregates && ctx.Err() == nil; n++ {
		creators.Go(func() error {
			_ = bar.Add(1)
			c := l.creation
			c.id, c.requestID = l.prefix+strconv.Itoa(n), "create"
			_, err := l.exchange(ctx, c)
			return err
		})
	}
	return creators.Wait()
}

// measure ends early, with what it has, if ctx does.
func (l *load) measure(ctx context.Context) measurement {
	var (
		callers   sync.WaitGroup
		sent      atomic.Int64
		mu        sync.Mutex
		latencies []time.Duration
	)
	m, began := measurement{Errors: map[string]int{}}, time.Now()
	bar := terminal.Progress(l.cmd.ErrOrStderr(), l.duration.Milliseconds(), "measuring")
	defer bar.Clear() //nolint:errcheck // it only draws
	for range l.callers {
		callers.Go(func() {
			for at := time.Now(); at.Sub(began) < l.duration && ctx.Err() == nil; at = time.Now() {
				err := l.sendOne(ctx, int(sent.Add(1)))
				latency := time.Since(at)
				mu.Lock()
				if refusal, ok := errors.AsType[*baton.Error](err); ok {
					m.Errors[refusal.Code]++
				} else if err == nil {
					latencies = append(latencies, latency)
				} else if ctx.Err() == nil {
					m.Errors["unanswered"]++
				}
				_ = bar.Set64(at.Sub(began).Milliseconds())
				mu.Unlock()
			}
		})
	}
	callers.Wait()
	m.Succeeded, m.Seconds = len(latencies), time.Since(began).Seconds()
	if m.PerSecond = float64(m.Succeeded) / m.Seconds; m.Succeeded > 0 {
		slices.Sort(latencies)
		percentile := func(p int) float64 { return latencies[(len(latencies)*p+99)/100-1].Seconds() * 1000 }
		m.P50, m.P99, m.Max = percentile(50), percentile(99), percentile(100)
	}
	return m
}
