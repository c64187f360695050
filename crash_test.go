package baton_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/examples/bank"
)

const victimVariable, accounts, opening = "BATON_TEST_VICTIM", 20, 1_000_000

func TestMain(m *testing.M) {
	if folder := os.Getenv(victimVariable); folder != "" {
		b := bank.New()
		node, err := baton.Open(context.Background(), b.App, baton.Config{Store: folder})
		if err != nil {
			panic(err)
		}
		moveMoney(context.Background(), b, node, func(from, requestID string) { fmt.Println(from, requestID) })
	}
	m.Run()
}

// moveMoney makes transfers, some of which must be refunded, and reports each that is acknowledged.
func moveMoney(ctx context.Context, b *bank.Bank, node *baton.Node, acknowledged func(from, requestID string)) {
	var all sync.WaitGroup
	for range 16 {
		all.Go(func() {
			for ctx.Err() == nil {
				from, payee := fmt.Sprint(rand.IntN(accounts)), func() bank.Transfer {
					return bank.Transfer{To: fmt.Sprint(rand.IntN(accounts + 2)), Amount: 1 + rand.Int64N(9)}
				}
				r, err := node.Execute(ctx, b.Payroll.To(from, bank.Payroll{Payments: []bank.Transfer{payee(), payee()}}), committed)
				if err == nil {
					acknowledged(from, r.RequestID)
				}
			}
		})
	}
	all.Wait()
}

func openBank(t *testing.T, b *bank.Bank, node *baton.Node) {
	for i := range accounts {
		do(t, node, b.Open.To(fmt.Sprint(i), bank.Open{Owner: "o", Balance: opening}), nil, committed)
	}
}

// auditBank checks every state, snapshot and statement against the log, and the log against itself.
func auditBank(t *testing.T, b *bank.Bank, node *baton.Node, acknowledged []string) {
	t.Helper()
	catchUp(t, node)
	for _, line := range acknowledged {
		from, requestID, _ := strings.Cut(line, " ")
		_, err := node.Follow(t.Context(), b.Accounts.Ref(from), requestID)
		must(t, err)
	}
	snapshots, _, err := b.Accounts.List(t.Context(), node, baton.Selection{})
	must(t, err)
	money, counts := int64(0), map[string]int{}
	for _, snapshot := range snapshots {
		var replayed bank.Statement
		for from := uint64(1); from <= snapshot.Version; {
			events, err := b.Accounts.Events(t.Context(), node, snapshot.ID, from)
			must(t, err)
			for _, e := range events {
				var amount int64
				must(t, baton.Results(e.Data).Get(map[bool]string{true: "balance", false: "amount"}[e.Name == "opened"], &amount))
				if e.Name == "transfer-started" {
					amount = -amount
				}
				replayed.Balance, replayed.Entries, from = replayed.Balance+amount, replayed.Entries+1, e.Version+1
				counts[e.Name]++
			}
		}
		statement, err := b.Statements.Get(t.Context(), node, snapshot.ID)
		must(t, err)
		same(t, "statement and snapshot", []any{statement.Value, snapshot.Value.Balance}, []any{replayed, replayed.Balance})
		money += replayed.Balance
	}
	same(t, "money", money, accounts*opening)
	same(t, "credits and refunds", counts["credited"]+counts["refunded"], counts["transfer-started"])
	if counts["refunded"] == 0 || counts["transfer-started"] < 2*len(acknowledged) {
		t.Fatalf("events: %v, for %d acknowledged", counts, len(acknowledged))
	}
}

// G1, G4, G6, F12: after a process is killed again and again under transfers, all that it acknowledged
// is there, and every balance and view is exact.
func TestKilledInALoop(t *testing.T) {
	b, config := bank.New(), baton.Config{Store: t.TempDir()}
	node := open(t, b.App, config)
	openBank(t, b, node)
	must(t, node.Stop(t.Context()))
	var acknowledged []string
	for round := range 6 {
		victim := exec.Command(os.Args[0])
		victim.Env, victim.Stderr = append(os.Environ(), victimVariable+"="+config.Store), t.Output()
		output, err := victim.StdoutPipe()
		must(t, errors.Join(err, victim.Start()))
		for lines, n := bufio.NewScanner(output), 0; lines.Scan(); n++ {
			if acknowledged = append(acknowledged, lines.Text()); n == 10+round*40 {
				must(t, victim.Process.Kill())
			}
		}
		if err := victim.Wait(); victim.ProcessState.Exited() {
			t.Fatalf("the process ended by itself: %v", err)
		}
	}
	auditBank(t, b, open(t, b.App, config), acknowledged)
}

// G1, G6: likewise after power cuts, which drop every byte that was not synced.
func TestPowerCuts(t *testing.T) {
	b, d := bank.New(), newDisk(t)
	var acknowledged []string
	for round := range 6 {
		node := open(t, b.App, baton.Config{Store: d.url})
		if round == 0 {
			openBank(t, b, node)
		}
		ctx, cut := context.WithCancel(t.Context())
		var mu sync.Mutex
		moveMoney(ctx, b, node, func(from, requestID string) {
			mu.Lock()
			defer mu.Unlock()
			if ctx.Err() != nil {
				return
			}
			if acknowledged = append(acknowledged, from+" "+requestID); len(acknowledged) == 90*(round+1) {
				d = d.crash(t)
				cut()
			}
		})
		cut()
		must(t, node.Stop(t.Context()))
	}
	auditBank(t, b, open(t, b.App, baton.Config{Store: d.url}), acknowledged)
}

// randomChain returns the targets of a command, as the lab's saga reads them, and how many commands
// they lead to. Every counter's id begins with prefix.
func randomChain(random *rand.Rand, prefix string) (pass []string, commands int) {
	counter := func() string { commands++; return fmt.Sprint(prefix, random.IntN(3)) }
	for range random.IntN(4) {
		target := counter() + ">"
		for range random.IntN(3) {
			target += " " + counter()
			for random.IntN(3) == 0 {
				target += ">" + counter()
			}
		}
		pass = append(pass, target)
	}
	return pass, commands
}

// G7: over random saga graphs, with lost signals, failing handlers and power cuts, settled and Follow
// never answer before all the work can be read, and always answer once it can.
func TestSettledOverRandomGraphs(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			random, l, d := rand.New(rand.NewPCG(seed, 0)), newLab(), newDisk(t)
			var signals, calls atomic.Uint64
			config := baton.Config{Store: d.url}
			baton.LoseSignals(&config, func(*baton.Result) bool { return signals.Add(1)%(3+7*seed) == 0 })
			l.derive.set(func(string, int) error {
				if calls.Add(1)%25 == 0 {
					return baton.Temporary(errInjected)
				}
				return nil
			})
			node := open(t, l.app, config)

			check := func(node *baton.Node, prefix string, want int, err error) {
				got := 0
				for i := range 3 {
					item, readErr := l.totals.Get(t.Context(), node, fmt.Sprint(prefix, i))
					got, err = got+item.Value.Sum, errors.Join(err, readErr)
				}
				if got != want || err != nil {
					t.Errorf("%s: answered with %d of %d commands in the view: %v", prefix, got, want, err)
				}
			}
			var all sync.WaitGroup
			for graph := range 8 {
				prefix := fmt.Sprint("g", graph, "-")
				for i := range 3 {
					do(t, node, l.add.To(fmt.Sprint(prefix, i), add{}), nil, committed)
				}
				catchUp(t, node)
				pass, commands := randomChain(random, prefix)
				command, cutAfter := l.add.To(prefix+"0", add{N: 1, Pass: pass}), time.Duration(random.IntN(3000))*time.Microsecond
				all.Go(func() {
					for r, err := range node.Stream(t.Context(), command, baton.Wait("committed > settled"), baton.RequestID("r")) {
						if r.Hop.Stage == baton.Settled || err != nil {
							check(node, prefix, commands+1, err)
						} else if graph%3 == 0 {
							time.Sleep(cutAfter) // only to vary where the cut falls
							revived := open(t, l.app, baton.Config{Store: d.crash(t).url})
							_, err := revived.Follow(t.Context(), r.Ref, "r", settled)
							check(revived, prefix, commands+1, err)
						}
					}
				})
			}
			all.Wait()
		})
	}
}
