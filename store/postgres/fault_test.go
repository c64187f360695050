package postgres_test

import (
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/baton-go/baton/internal/pgtest"
	"github.com/baton-go/baton/scripts/servers"
	"github.com/baton-go/baton/store"
	"github.com/baton-go/baton/store/storetest"
)

var testOptions = store.Options{Partitions: 4, Logger: slog.New(slog.DiscardHandler)}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustOpen(t testing.TB, url string) store.Shared {
	t.Helper()
	s, err := store.Open(t.Context(), url, testOptions)
	check(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s.(store.Shared)
}

// A console runs SQL beside a store, with $schema standing for the store's.
type console struct {
	t      testing.TB
	conn   *pgx.Conn
	schema string
}

func connect(t testing.TB, url string) console {
	conn, schema := pgtest.Connect(t, url)
	return console{t, conn, schema}
}

func (c console) run(sql string) {
	c.t.Helper()
	_, err := c.conn.Exec(c.t.Context(), strings.ReplaceAll(sql, "$schema", c.schema))
	check(c.t, err)
}

func (c console) text(query string) (text string) {
	c.t.Helper()
	check(c.t, c.conn.QueryRow(c.t.Context(), "select ("+strings.ReplaceAll(query, "$schema", c.schema)+")::text").Scan(&text))
	return text
}

// A stall holds a commit open on the server, with its partitions locked and its entries inserted.
type stall struct {
	console
	done chan error
}

// stallCommit starts a commit, and returns once it waits for a record that the stall has locked.
func stallCommit(t *testing.T, url string, s store.Store, batch store.Batch) stall {
	st := stall{connect(t, url), make(chan error, 1)}
	st.run(fmt.Sprintf("begin; insert into $schema.records values ('%s', 'x')", batch.Records[0].Key))
	go func() {
		_, err := s.Commit(t.Context(), []store.Batch{batch})
		st.done <- err
	}()
	for waiting := ""; waiting != "true"; {
		waiting = st.text("exists (select from pg_locks where not granted and transactionid = xid(pg_current_xact_id()))")
	}
	return st
}

func (st stall) end() { st.run("rollback") }

func commit(t *testing.T, s store.Store, batch store.Batch) storetest.Model {
	t.Helper()
	if fenced, err := s.Commit(t.Context(), []store.Batch{batch}); err != nil || len(fenced) > 0 {
		t.Fatalf("fenced %v, error %v", fenced, err)
	}
	return storetest.Model{}.With(batch.Entries, batch.Records)
}

func beat(t *testing.T, s store.Shared, node string, ttl time.Duration) {
	t.Helper()
	_, err := s.Heartbeat(t.Context(), store.Member{Node: node}, ttl)
	check(t, err)
}

// F1, F2, G4: a commit that stays open holds up no other partition, reader or heartbeat, and is not skipped.
func TestALateCommitIsNotSkipped(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	s := mustOpen(t, url)
	leases := storetest.NewWriter(t, s).Leases
	late := storetest.NextBatch(leases[0], "late")
	st := stallCommit(t, url, s, late)

	model := commit(t, s, storetest.NextBatch(leases[1], "prompt"))
	model.Check(t, s)
	beat(t, s, "writer", time.Hour)
	if _, err := mustOpen(t, url).Claim(t.Context(), 0, "other"); !errors.Is(err, store.ErrHeld) {
		t.Fatalf("claiming from a slow but living owner: %v", err)
	}
	st.end()
	check(t, <-st.done)
	model.With(late.Entries, late.Records).Check(t, s)
}

// F9, G5; and F2, for the rolled-back commit leaves no gap.
func TestAFrozenOwnerCannotHoldUpItsSuccessor(t *testing.T) {
	t.Parallel()
	for name, newURL := range map[string]func(testing.TB) string{"direct": pgtest.URL, "pooled": pgtest.PooledURL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := newURL(t)
			owner, taker := mustOpen(t, url), mustOpen(t, url)
			frozen := storetest.NextBatch(storetest.NewWriter(t, owner).Leases[2], "frozen")
			st := stallCommit(t, url, owner, frozen)

			beat(t, taker, "taker", time.Hour)
			lease, err := taker.Claim(t.Context(), 2, "taker")
			check(t, err)
			if err := <-st.done; err == nil {
				t.Fatal("the frozen commit was acknowledged")
			}
			st.end()
			if fenced, err := owner.Commit(t.Context(), []store.Batch{frozen}); err != nil || len(fenced) != 1 {
				t.Fatalf("the old owner's retry: fenced %v, error %v", fenced, err)
			}
			commit(t, taker, storetest.NextBatch(lease, "next")).Check(t, taker)
		})
	}
}

// G5: the head that a claim returns includes a commit that was under way.
func TestAClaimWaitsOutACommitInDoubt(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	s := mustOpen(t, url)
	st := stallCommit(t, url, s, storetest.NextBatch(storetest.NewWriter(t, s).Leases[0], "doubtful"))
	claimed := make(chan store.Lease)
	go func() {
		lease, err := s.Claim(t.Context(), 0, "writer")
		if err != nil {
			t.Error(err)
		}
		claimed <- lease
	}()
	for waiting := ""; waiting != "true" && len(st.done) == 0; {
		waiting = st.text(`exists (
			select from pg_locks l join $schema.partitions p on l.transactionid = p.xmax where not granted and partition = 0)`)
	}
	st.end()
	// On a very slow machine the claim gives up on the commit first.
	if lease, err := <-claimed, <-st.done; (lease.Head == 1) != (err == nil) {
		t.Fatalf("the head is %d, and the commit's error is %v", lease.Head, err)
	}
}

// G1, and the suite again where the server's defaults are against it.
func TestServerDefaultsDoNotMatter(t *testing.T) {
	t.Parallel()
	const defaults = "&synchronous_commit=off&default_transaction_isolation=serializable&timezone=Asia/Tokyo&search_path=pg_catalog"
	storetest.RunShared(t, func(t *testing.T) storetest.Opener { return at(t, pgtest.URL(t)+defaults) })

	url := pgtest.URL(t) + defaults
	s, c := mustOpen(t, url), connect(t, url)
	// These triggers run as the transaction commits.
	c.run(`
		create function $schema.insist() returns trigger language plpgsql as $$
		begin
			assert current_setting('synchronous_commit') = 'on', 'the commit is not synchronous';
			return null;
		end $$;
		create constraint trigger insist after update on $schema.partitions initially deferred
			for each row execute function $schema.insist();
		create constraint trigger insist after insert or delete on $schema.records initially deferred
			for each row execute function $schema.insist()`)
	if _, err := c.conn.Exec(t.Context(), "update "+c.schema+".partitions set head = head"); err == nil {
		t.Fatal("the trigger let an asynchronous commit through")
	}
	lease := storetest.NewWriter(t, s).Leases[0]
	commit(t, s, storetest.NextBatch(lease, "r")).Check(t, s)
	_, err := s.Swap(t.Context(), "key", nil, []byte("value"))
	check(t, errors.Join(err, s.Drop(t.Context(), "k"), s.Release(t.Context(), lease)))
}

// G1, F3.
func TestTheStoreSurvivesAServerCrashAndADump(t *testing.T) {
	t.Parallel()
	server := servers.Own(t, "postgres")
	s := mustOpen(t, server.URL)
	var (
		w      = storetest.NewWriter(t, s)
		random = rand.New(rand.NewPCG(5, 6))
		model  storetest.Model
	)
	writeAndCheck := func() {
		for range 10 {
			entries, records := storetest.RandomCommit(random)
			check(t, w.Write(t.Context(), entries, records))
			model = model.With(entries, records)
		}
		model.Check(t, w.Store)
	}
	writeAndCheck()

	check(t, server.Restart())
	// A pool finds each dead connection by using it.
	for range 2 {
		_, _ = s.Claim(t.Context(), 0, "writer")
		_, _ = s.Commit(t.Context(), nil)
		_, _ = s.Heads(t.Context())
	}
	w.Resume(t, s)
	writeAndCheck()

	fresh := servers.Own(t, "postgres")
	restore := exec.CommandContext(t.Context(), "bash", "-c", `set -o pipefail; "$0" "$1" | "$2" -q -v ON_ERROR_STOP=1 "$3"`,
		filepath.Join(server.File("bin"), "pg_dump"), server.URL, filepath.Join(server.File("bin"), "psql"), fresh.URL)
	if output, err := restore.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	w.Resume(t, mustOpen(t, fresh.URL))
	writeAndCheck()
}
