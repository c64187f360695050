package commandbench

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/bench/harness"
	"github.com/baton-go/baton/client"
	"github.com/baton-go/baton/examples/bank"
	"github.com/baton-go/baton/server"
)

const (
	anyPort      = "127.0.0.1:0"
	accountsPath = "/bank/account/"
)

// serveApp is the role that runs an app through package server, as a user's main does. It reports
// its addresses once the partitions are shared out, and catches up for each line of its input.
// A bare port, if there is one, is reported in place of the API.
func serveApp(app func() *baton.App, bare barePort) harness.Role {
	return func(ctx context.Context, args []string) error {
		var nodes int
		asked := make(chan struct{}, 1)
		cmd := server.Command(app(),
			server.Flags(func(set *flag.FlagSet) { set.IntVar(&nodes, "nodes", 1, "how many nodes to wait for") }),
			server.OnReady(func(ctx context.Context, r server.Running) error {
				err := awaitShare(ctx, r.Node, nodes)
				if err == nil && bare != nil {
					r.API, err = bare(ctx, r.Node)
				}
				for err == nil {
					if err = report(r); err != nil {
						break
					}
					select {
					case <-asked:
						err = r.Node.CatchUp(ctx)
					case <-ctx.Done():
						return nil
					}
				}
				return err
			}))
		cmd.SetArgs(append(args, "--listen", anyPort, "--admin", anyPort, "--socket", anyPort, "--log-level", "warn"))
		return profiledRole(func() error { return cmd.ExecuteContext(attend(ctx, func() { asked <- struct{}{} })) })
	}
}

func awaitShare(ctx context.Context, node *baton.Node, nodes int) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
		s, err := node.Status(ctx)
		if err != nil {
			return err
		}
		owned := 0
		short := slices.ContainsFunc(s.Members, func(m baton.MemberStatus) bool {
			owned += len(m.Partitions)
			return len(m.Partitions) < s.Partitions/nodes
		})
		if s.NotReady == "" && len(s.Members) == nodes && !short && owned == s.Partitions {
			return nil
		}
	}
	return fmt.Errorf("%d nodes did not share out the partitions: %w", nodes, ctx.Err())
}

// A service is nodes on one store, each in its own process, and a client of them all.
type service struct {
	*client.Client
	nodes []*process
	api   string // the first node's HTTP port, as host:port
}

func withService(ctx context.Context, role, location string, nodes int, use func(*service) error) (err error) {
	s := &service{}
	for range nodes {
		p, failure := start(ctx, role, "--store", location, "--nodes", strconv.Itoa(nodes))
		if failure != nil {
			return failure
		}
		defer func() { err = errors.Join(err, p.stop()) }()
		s.nodes = append(s.nodes, p)
	}
	var sockets []string
	for _, p := range slices.Backward(s.nodes) {
		running, err := await[server.Running](p)
		if err != nil {
			return err
		}
		s.api, sockets = strings.TrimPrefix(running.API, "http://"), append(sockets, running.Socket)
	}
	if s.Client, err = client.Dial(ctx, client.Config{Addresses: sockets}); err != nil {
		return err
	}
	return errors.Join(use(s), s.Close())
}

// CatchUp is [baton.Node.CatchUp] on every node.
func (s *service) CatchUp(context.Context) error {
	var all errgroup.Group
	for _, p := range s.nodes {
		all.Go(func() error {
			if _, err := fmt.Fprintln(p.input); err != nil {
				return err
			}
			_, err := await[server.Running](p)
			return err
		})
	}
	return all.Wait()
}

// A port is a way for callers to send deposits to a service.
type port func(ctx context.Context, d time.Duration, b *bank.Bank, s *service) (tally, error)

func byClient(ctx context.Context, d time.Duration, b *bank.Bank, s *service) (tally, error) {
	return drive(ctx, d, callers, deposits.calls(b, s))
}

func byHTTP(ctx context.Context, d time.Duration, _ *bank.Bank, s *service) (tally, error) {
	return postDeposits(ctx, d, s.api, accountsPath)
}

// served runs deposits against the bank in other processes.
func served(role string, on storage, nodes int, by port) harness.Side {
	return func(ctx context.Context, d time.Duration) (harness.Sample, error) {
		var t tally
		b := bank.New()
		err := on(ctx, func(location string) error {
			return withService(ctx, role, location, nodes, func(s *service) (err error) {
				if err := errors.Join(openAccounts(ctx, b, s, accounts), s.CatchUp(ctx)); err != nil {
					return err
				}
				if t, err = by(ctx, d, b, s); err != nil {
					return err
				}
				return settle(ctx, b, s, &t, accounts*openingBalance)
			})
		})
		return t.sample(), err
	}
}
