package commandbench

import (
	"context"
	"errors"
	"iter"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/examples/bank"
)

// indexedBank is the bank with a view that lists an owner's accounts by their opening balance.
func indexedBank() (*bank.Bank, *baton.View[bank.Opened]) {
	b := bank.New()
	openings := baton.NewView[bank.Opened](b.Accounts, "opening", baton.Expose(baton.Anyone[bank.Opened]),
		baton.Index("owner", func(o bank.Opened) (key, sort string) { return o.Owner, baton.SortInt(o.Balance) }))
	baton.On(openings, func(d *baton.Doc[bank.Opened], e bank.Opened) error {
		d.Value = e
		return nil
	})
	return b, openings
}

const accountsPerOwner = 100

func ownerID(n int) string { return "owner-" + strconv.Itoa(n) }

// lists reads many documents by id and by an index, through each interface.
func lists(ctx context.Context, m *meter, documents int) error {
	b, openings := indexedBank()
	owners := max(documents/accountsPerOwner, 1)
	read := func(via string, from baton.Service) error {
		all := func(index string) func() error {
			return func() error {
				listed, err := sum(ctx, from, func(ctx context.Context, from baton.Service, s baton.Selection) ([]baton.Item[bank.Opened], string, error) {
					s.Index = index
					return openings.List(ctx, from, s)
				}, func(bank.Opened) int64 { return 1 })
				return errors.Join(err, expect("documents", int(listed), documents))
			}
		}
		return m.time(
			counted(via+", all by id", documents, "documents", all("")),
			counted(via+", all by an index", documents, "documents", all("owner")),
			inTurn(via+", a key's last 20", 500, "pages", func() error {
				items, _, err := openings.List(ctx, from, baton.Selection{Index: "owner", Key: ownerID(rand.IntN(owners)), Descending: true, Limit: 20})
				return errors.Join(err, expect("documents", len(items), 20))
			}),
		)
	}
	return onFolder(ctx, func(folder string) error {
		err := withApp(ctx, b.App, baton.Config{Store: folder}, func(node *baton.Node) error {
			err := m.time(counted("write", documents, "documents", func() error {
				return errors.Join(each(documents, func(n int) error {
					return commit(ctx, node, b.Open.To(accountID(n), bank.Open{Owner: ownerID(n % owners), Balance: rand.Int64N(openingBalance)}), requestID())
				}), node.CatchUp(ctx))
			}))
			if err != nil {
				return err
			}
			return read("Go", node)
		})
		if err != nil {
			return err
		}
		return withService(ctx, indexedRole, folder, 1, func(s *service) error {
			return errors.Join(read("HTTP", s.overHTTP()), read("client", s))
		})
	})
}

// gatedBank has a projection, "gate", that handles no deposit until some account is frozen.
func gatedBank() *bank.Bank {
	b, opened := bank.New(), make(chan struct{})
	baton.On(baton.NewProjection(b.App, "gate"), func(m *baton.Meta, _ bank.Deposited) error {
		select {
		case <-opened:
			return nil
		case <-m.Context().Done():
			return m.Context().Err()
		}
	})
	open := sync.OnceFunc(func() { close(opened) })
	baton.On(baton.NewProjection(b.App, "key"), func(*baton.Meta, bank.Frozen) error {
		open()
		return nil
	})
	return b
}

// openStreams holds many streams open between two hops, on a new node for each interface.
func openStreams(ctx context.Context, m *meter, count int) error {
	hold := func(via string, through func(*service) baton.Service) error {
		return onFolder(ctx, func(folder string) error {
			return withService(ctx, gatedRole, folder, 1, func(s *service) error { return holdStreams(ctx, m, count, via, s, through(s)) })
		})
	}
	return errors.Join(hold("HTTP", (*service).overHTTP), hold("client", func(s *service) baton.Service { return s }))
}

func holdStreams(ctx context.Context, m *meter, count int, via string, s *service, through baton.Service) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	b, pid := gatedBank(), s.nodes[0].cmd.Process.Pid
	if err := errors.Join(openAccounts(ctx, b, s, accounts), s.CatchUp(ctx)); err != nil {
		return err
	}
	before, err := memoryOf(pid, resident)
	if err != nil {
		return err
	}
	streams := make([]func() (baton.Result, error, bool), count)
	await := func(n int, stage baton.Stage) error {
		for {
			if r, err, more := streams[n](); err != nil || r.Hop.Stage == stage {
				return err
			} else if !more {
				return errors.New("a stream ended before " + string(stage))
			}
		}
	}
	err = m.time(counted(via+", open", count, "streams", func() error {
		return each(count, func(n int) error {
			command := b.Deposit.To(accountID(n%accounts), bank.Deposit{Amount: 1})
			streams[n], _ = iter.Pull2(through.Stream(ctx, command, baton.Wait("committed > handled(gate)"), baton.Timeout(time.Minute)))
			return await(n, baton.Committed)
		})
	}))
	if err != nil {
		return err
	}
	after, err := memoryOf(pid, resident)
	if err != nil {
		return err
	}
	return errors.Join(m.memory(via+", the node's memory", count, "streams", after-before), m.time(
		inTurn(via+", commands meanwhile", 500, "commands", func() error { return deposit(ctx, b, s, accounts, 1) }),
		counted(via+", finish", count, "streams", func() error {
			if err := commit(ctx, s, b.Freeze.To(accountID(0), bank.Freeze{}), requestID()); err != nil {
				return err
			}
			return each(count, func(n int) error {
				if err := await(n, baton.Handled); err != nil {
					return err
				}
				_, err, _ := streams[n]() // runs it to its end
				return err
			})
		}),
	))
}
