package sqlview_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/baton-go/baton/batontest"
	"github.com/baton-go/baton/sqlview"
)

// TestMain lets this program be the node that a test kills.
func TestMain(m *testing.M) {
	if len(os.Args) == 6 && os.Args[1] == "node" {
		version, _ := strconv.Atoi(os.Args[4])
		events, _ := strconv.Atoi(os.Args[5])
		runNode(os.Args[2], os.Args[3], version, events)
	}
	os.Exit(m.Run())
}

// runNode sells at many tills at once, and says when it has handled a number of events.
func runNode(store, source string, version, events int) {
	t, handled := processTest{}, 0
	s := newShop(connect(t, source), version, func(*sqlview.Tx, sold) error {
		if handled++; handled == events {
			fmt.Println("now")
			if version > 1 {
				select {} // half-way through the rebuild
			}
		}
		return nil
	})
	node := s.open(t, store)
	for _, id := range manyTills(8) {
		go func() {
			for {
				_, _ = node.Execute(t.Context(), s.sell.To(id, sell{}))
				time.Sleep(10 * time.Millisecond)
			}
		}()
	}
	_, _ = io.Copy(io.Discard, os.Stdin) // it ends if the test does
	os.Exit(1)
}

// crash runs a node until it has handled a number of events, and sends it SIGKILL.
func crash(t *testing.T, store, source string, version, events int) {
	t.Helper()
	node := exec.CommandContext(t.Context(), os.Args[0], "node", store, source, strconv.Itoa(version), strconv.Itoa(events))
	node.Stderr = t.Output()
	_, err := node.StdinPipe()
	check(t, err)
	out, err := node.StdoutPipe()
	check(t, err)
	check(t, node.Start())
	limit := time.AfterFunc(time.Minute, func() { _ = node.Process.Kill() })
	defer limit.Stop()
	_, err = bufio.NewReader(out).ReadString('\n')
	_ = node.Process.Kill()
	_ = node.Wait()
	check(t, err)
}

// F12: under SIGKILL, each aggregate's events are applied in order and the totals match the log exactly.
func TestEffectsHappenOnceAcrossCrashes(t *testing.T) {
	onBoth(t, func(t *testing.T, source string) {
		store, db := t.TempDir(), connect(t, source)
		for _, events := range []int{30, 70, 10, 50} {
			crash(t, store, source, 1, events)
		}
		s := newShop(db, 1, nil)
		if total := s.matchesLog(t, s.open(t, store), db); total < 70 {
			t.Errorf("only %d sales were made", total)
		}
	})
}

// F14: during a rebuild that is killed half-way, readers see the whole old view until the whole new one.
func TestARebuildSwapsWholeTables(t *testing.T) {
	onBoth(t, func(t *testing.T, source string) {
		store, db, tills := t.TempDir(), connect(t, source), manyTills(8)
		s := newShop(db, 1, nil)
		node := s.open(t, store)
		for range 20 {
			s.sellAt(t, node, tills...)
		}
		before := s.matchesLog(t, node, db)
		check(t, node.Stop(t.Context()))

		var (
			done   atomic.Bool
			reader sync.WaitGroup
		)
		defer reader.Wait()
		defer done.Store(true)
		reader.Go(func() {
			for seen := before; !done.Load(); time.Sleep(time.Millisecond) {
				var total, sum int
				err := db.QueryRow(`select sales, (select sum(sales) from tills) from total`).Scan(&total, &sum)
				if err != nil || total < seen || sum != total {
					t.Errorf("after a total of %d, a reader saw %d, tills that sum to %d, and the error %v", seen, total, sum, err)
					return
				}
				seen = total
			}
		})

		crash(t, store, source, 2, before/2)
		batontest.Equal(t, number(t, db, `select build from total`), 1)

		s = newShop(db, 2, nil)
		node = s.open(t, store)
		s.sellAt(t, node, tills...)
		s.matchesLog(t, node, db)
		batontest.Equal(t, number(t, db, `select build from total`), 2)

		check(t, node.Rebuild(t.Context(), "sales"))
		s.sellAt(t, node, tills...)
		batontest.Equal(t, s.matchesLog(t, node, db), number(t, db, `select sales from total_g3`))
		for _, table := range []string{"total_g1", "tills_g1", "total_g2"} {
			if _, err := db.Exec(`select * from ` + table); err == nil {
				t.Errorf("%s was not dropped", table)
			}
		}
	})
}

// processTest stands for a test in the node's process.
type processTest struct{ testing.TB }

func (processTest) Helper()                  {}
func (processTest) Cleanup(func())           {}
func (processTest) Context() context.Context { return context.Background() }
func (processTest) Output() io.Writer        { return os.Stderr }
func (processTest) Fatal(args ...any)        { log.Fatal(args...) }
