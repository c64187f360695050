package backup_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/batontest"
	"github.com/baton-go/baton/examples/bank"
	"github.com/baton-go/baton/internal/ledger"
	"github.com/baton-go/baton/internal/pgtest"
)

func onBoth(t *testing.T, test func(t *testing.T, location string)) {
	t.Parallel()
	t.Run("folder", func(t *testing.T) { t.Parallel(); test(t, t.TempDir()) })
	t.Run("postgres", func(t *testing.T) { t.Parallel(); test(t, pgtest.URL(t)) })
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never came about that %s", what)
		}
	}
}

// A teller makes transfers, a few of them to a frozen account, and counts those that were acknowledged.
type teller struct {
	number int
	done   atomic.Int64
}

func (w *teller) transfer(b *branch, i int64) (baton.Command, baton.CallOption) {
	from := 1 + (w.number+int(i))%(accounts-1)
	return b.Transfer.To(account(from), bank.Transfer{To: account(from + 1 + int(i)%7), Amount: 1}), baton.RequestID(fmt.Sprint(w.number, "-", i))
}

// A slowWriter lets ten more transfers commit before each write, so that a copy that was not of one
// instant would be torn.
type slowWriter struct {
	t    *testing.T
	of   *teller
	data []byte
}

func (w *slowWriter) Write(data []byte) (int, error) {
	goal := w.of.done.Load() + 10
	eventually(w.t, "the load went on during the backup", func() bool { return w.of.done.Load() >= goal })
	w.data = append(w.data, data...)
	return len(data), nil
}

func TestABackupUnderLoadRunsAsThreeNodes(t *testing.T) {
	onBoth(t, func(t *testing.T, origin string) {
		b, ctx := newBranch(), t.Context()
		node := b.found(t, origin)
		send(t, node, b.ScheduleDeposit.To(account(1), bank.ScheduleDeposit{Amount: 77, At: time.Now().Add(time.Hour)}))
		send(t, node, b.Freeze.To(account(0), bank.Freeze{}))
		catchUp(t, node)

		var (
			tellers [4]teller
			load    sync.WaitGroup
		)
		loading, stop := context.WithCancel(ctx)
		defer stop()
		for i := range tellers {
			w := &tellers[i]
			w.number = i
			load.Go(func() {
				for loading.Err() == nil {
					command, id := w.transfer(b, w.done.Load())
					if _, err := node.Execute(ctx, command, id, baton.Wait("committed")); err != nil && !errors.Is(err, bank.ErrInsufficientFunds) {
						t.Error(err)
					}
					w.done.Add(1)
				}
			})
		}
		eventually(t, "the load began", func() bool { return tellers[0].done.Load() > 30 })
		acknowledged, file := tellers[0].done.Load(), &slowWriter{t: t, of: &tellers[0]}
		err := node.Backup(ctx, file)
		stop()
		load.Wait()
		check(t, errors.Join(err, node.Stop(ctx)))

		cluster := pgtest.URL(t)
		check(t, restore(ctx, cluster, file.data, quietly))
		batontest.Equal(t, problems(t, cluster), nil)
		nodes := []*baton.Node{b.open(t, cluster), b.open(t, cluster), b.open(t, cluster)}
		eventually(t, "the three nodes shared the partitions", func() bool {
			status, err := nodes[0].Status(ctx)
			m := status.Members
			return err == nil && len(m) == 3 && len(m[0].Partitions)*len(m[1].Partitions)*len(m[2].Partitions) == 2*2*2
		})
		batontest.Equal(t, b.books(t, nodes[0]), accounts*opening)

		for i, node := range nodes {
			old := send(t, node, b.Deposit.To(account(i), bank.Deposit{Amount: 1}), baton.RequestID("first"))
			balance, _ := old.Results.MarshalJSON()
			batontest.Equal(t, fmt.Sprint(old.Duplicate, " ", string(balance)), `true {"balance":1000}`)
			command, id := tellers[0].transfer(b, acknowledged-1-int64(i))
			batontest.Equal(t, send(t, node, command, id).Duplicate, true)
		}
		owners, _, err := b.owners.List(ctx, nodes[1], baton.Selection{Index: "owner", Key: "owner-1"})
		check(t, err)
		batontest.Equal(t, len(owners), accounts/2)

		parked, err := nodes[2].Parked(ctx)
		if check(t, err); len(parked) != 1 || parked[0].Error != "no stamps" {
			t.Fatalf("parked: %+v", parked)
		}
		b.mended.Store(true)
		check(t, nodes[2].Retry(ctx, "letters", parked[0].Ref))
		b.ahead.Store(int64(time.Hour))
		batontest.Equal(t, b.books(t, nodes[1]), accounts*opening+77)
		eventually(t, "the parked letter was sent", func() bool { return b.letters.Load() == 1 })
		batontest.Equal(t, problems(t, cluster), nil)
	})
}

// TestMain lets this program be a restore that hangs half-way.
func TestMain(m *testing.M) {
	if len(os.Args) == 4 && os.Args[1] == "restore" {
		data, err := os.ReadFile(os.Args[3])
		log.Fatal(err, restore(context.Background(), os.Args[2], data, func(done, _ uint64) {
			if done > accounts {
				fmt.Println("half-way")
				_, _ = io.Copy(io.Discard, os.Stdin) // it ends if the test does
				os.Exit(1)
			}
		}))
	}
	os.Exit(m.Run())
}

func TestAKilledRestoreNeverOpensUntilItIsFinished(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		b, file := newBranch(), filepath.Join(t.TempDir(), "backup")
		data := backUp(t, b.found(t, "memory://"))
		check(t, os.WriteFile(file, data, 0o600))

		process := exec.CommandContext(t.Context(), os.Args[0], "restore", location, file)
		process.Stderr = t.Output()
		_, inErr := process.StdinPipe()
		out, outErr := process.StdoutPipe()
		check(t, errors.Join(inErr, outErr, process.Start()))
		_, err := bufio.NewReader(out).ReadString('\n')
		check(t, errors.Join(err, process.Process.Kill()))
		_ = process.Wait()

		if _, err := baton.Open(t.Context(), b.App, baton.Config{Store: location}); !errors.Is(err, ledger.ErrRestoring) {
			t.Fatalf("opening half a store: %v", err)
		}
		check(t, restore(t.Context(), location, data, quietly))
		batontest.Equal(t, problems(t, location), nil)
		batontest.Equal(t, b.books(t, b.open(t, location)), accounts*opening)
	})
}

func TestAStuckBackupDoesNotHoldUpAStop(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		node, ended := newBranch().found(t, location), make(chan error)
		from, to := io.Pipe()
		go func() { ended <- node.Backup(t.Context(), to) }()
		_, err := from.Read(make([]byte, 1))
		check(t, errors.Join(err, node.Stop(t.Context())))

		go func() { _, _ = io.Copy(io.Discard, from) }()
		if err := <-ended; !errors.Is(err, baton.ErrClosing) {
			t.Errorf("the backup ended with %v", err)
		}
		check(t, to.Close())
	})
}
