package messaging

import (
	"bufio"
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/baton-go/baton"
)

// acceptForEver adds 1, 2, 3... to a few lists, and prints each that is durably accepted.
func acceptForEver(ctx context.Context, args []string) error {
	s, config := newService("a", "b"), routed("embedded")
	config.Store, config.Logger, config.DefaultTimeout = args[0], logger(), patience
	node, err := baton.Open(ctx, s.app, config)
	if err != nil {
		return err
	}
	failed := make(chan error)
	for i := range 8 {
		go func() {
			id := fmt.Sprint(args[1], i)
			for n := 1; ; n++ {
				if r, err := node.Accept(ctx, s.add.To(id, Add{n})); !r.Durable {
					failed <- fmt.Errorf("not durably accepted: %w", err)
				}
				fmt.Println(id, n)
			}
		}()
	}
	return <-failed
}

// W37: after kill -9, each command that was durably accepted takes effect once, in order.
func TestAcceptedCommandsSurviveKills(t *testing.T) {
	config, accepted := routed("embedded"), map[string]int{}
	config.Store = t.TempDir()
	for _, round := range []string{"first-", "second-"} {
		p, count := start(t, "accept", nil, config.Store, round), 0
		for lines := bufio.NewScanner(p.output); lines.Scan(); {
			var (
				id string
				n  int
			)
			_, err := fmt.Sscan(lines.Text(), &id, &n)
			must(t, err)
			if accepted[id], count = n, count+1; count == 200 {
				must(t, p.Process.Kill())
			}
		}
		if p.kill(); count < 200 {
			t.Fatalf("the process ended by itself, after %d commands", count)
		}
	}

	a := newService("a", "b").open(t, config)
	for id, n := range accepted {
		a.send(a.add.To(id, Add{0}), "committed", nil) // it comes after all the others
		got := a.numbers(id)
		// One more may have reached the broker, with its answer lost in the kill.
		if got = got[:len(got)-1]; !slices.Equal(got, upTo(n)) && !slices.Equal(got, upTo(n+1)) {
			t.Errorf("%d commands to %s were accepted, and it has %v", n, id, got)
		}
	}
}
