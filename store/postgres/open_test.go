package postgres_test

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/baton-go/baton/internal/pgtest"
	"github.com/baton-go/baton/store"
	"github.com/baton-go/baton/store/postgres"
	"github.com/baton-go/baton/store/storetest"
)

func TestNodesThatStartTogetherAgree(t *testing.T) {
	t.Parallel()
	for _, location := range []string{pgtest.URL(t), pgtest.PooledURL(t)} {
		var (
			group  sync.WaitGroup
			counts [6]int
		)
		for i := range counts {
			group.Go(func() {
				s, err := store.Open(t.Context(), location, store.Options{Partitions: i + 1})
				if err != nil {
					t.Error(err)
					return
				}
				defer s.Close()
				counts[i] = s.Partitions()
			})
		}
		group.Wait()
		rows := connect(t, location).text("select count(*) from $schema.partitions")
		for _, count := range counts {
			if fmt.Sprint(count) != rows {
				t.Fatalf("the nodes have %v partitions, and the table %s", counts, rows)
			}
		}
	}
}

func TestOneOfRivalMigrationsDoesTheWork(t *testing.T) {
	t.Parallel()
	location := pgtest.URL(t)
	var (
		group   sync.WaitGroup
		workers atomic.Int32
	)
	for range 4 {
		group.Go(func() {
			before, after, err := postgres.Migrate(t.Context(), location)
			if err != nil || after == 0 {
				t.Errorf("version %d, error %v", after, err)
			}
			if before != after {
				workers.Add(1)
			}
		})
	}
	group.Wait()
	if workers.Load() != 1 {
		t.Fatalf("%d callers migrated", workers.Load())
	}
}

// The grants are those of docs/storage.md.
func TestAMigratedSchemaNeedsNoRightToChangeIt(t *testing.T) {
	t.Parallel()
	location := pgtest.URL(t)
	_, _, err := postgres.Migrate(t.Context(), location)
	check(t, err)
	c := connect(t, location)
	c.run(`
		create role $schema_node login password 'secret';
		grant usage on schema $schema to $schema_node;
		grant select, insert on all tables in schema $schema to $schema_node;
		grant update, delete on $schema.partitions, $schema.members, $schema.records to $schema_node`)
	defer c.run(`drop owned by $schema_node; drop role $schema_node`)

	u, err := url.Parse(location)
	check(t, err)
	u.User = url.UserPassword(c.schema+"_node", "secret")
	s := mustOpen(t, u.String())
	beat(t, s, "writer", time.Hour)
	commit(t, s, storetest.NextBatch(storetest.NewWriter(t, s).Leases[0], "r")).Check(t, s)
}

// G11: a later build's migration does not stop this one, but a later format does.
func TestALaterSchemaWorksUntilItsFormatChanges(t *testing.T) {
	t.Parallel()
	location := pgtest.URL(t)
	check(t, mustOpen(t, location).Close())
	c := connect(t, location)
	c.run(`alter table $schema.log add column later text; insert into $schema.baton_migrations values (999)`)
	s := mustOpen(t, location)
	commit(t, s, storetest.NextBatch(storetest.NewWriter(t, s).Leases[0], "r")).Check(t, s)

	c.run(`update $schema.store set format = format + 1`)
	if _, err := store.Open(t.Context(), location, testOptions); !errors.Is(err, store.ErrFormat) {
		t.Fatalf("the error is %v", err)
	}
}

func TestOperatorsCanReadTheLog(t *testing.T) {
	t.Parallel()
	location := pgtest.URL(t)
	entries := []*store.Entry{storetest.Deposit(storetest.Account(7), "a"), storetest.Deposit(storetest.Account(7), "b")}
	check(t, storetest.NewWriter(t, mustOpen(t, location)).Write(t.Context(), entries, nil))
	c := connect(t, location)
	for query, want := range map[string]string{
		`select sum((data->>'amount')::bigint) from $schema.events where name = 'deposited' and id = 'customer-7'`:   "200",
		`select (version, results->>'balance', time at time zone 'UTC') from $schema.entries where request_id = 'b'`: `(2,1200,"2027-01-02 03:04:05.000006")`,
	} {
		if got := c.text(query); got != want {
			t.Errorf("%s: got %s, want %s", query, got, want)
		}
	}
}

func TestErrorsNameTheCauseAndNeverThePassword(t *testing.T) {
	t.Parallel()
	u, err := url.Parse(pgtest.URL(t))
	check(t, err)
	server := u.Host + u.Path
	for location, want := range map[string]string{
		"postgres://baton:hunter2@" + server:                       "password authentication failed",
		" PostgreSQL://baton@" + server + "?password=hunter2\r\n":  "password authentication failed",
		"postgres://baton:hunter2@" + server + "?sslmode=perhaps":  "sslmode",
		"postgres://" + server + "?password=hunter2&sslmode=maybe": "sslmode",
		"postgres://baton:hunter2@" + server + "?schema=a-b":       `schema "a-b"`,
		"postgres://baton:hunter2%zz@" + server:                    "percent-encoded",
		"postgres://baton:hunter2/x@" + server:                     "percent-encoded",
		"postgres://baton:x@hunter2@" + server:                     "percent-encoded",
		"postgres://" + u.Host + "/hunter2@" + server:              "percent-encoded",
		"postgres://" + u.Host + "?hunter2@" + server:              "percent-encoded",
		"postgres://" + u.Host + "#hunter2@" + server:              "percent-encoded",
	} {
		_, openErr := store.Open(t.Context(), location, testOptions)
		_, _, migrateErr := postgres.Migrate(t.Context(), location)
		for _, err := range []error{openErr, migrateErr} {
			if text := fmt.Sprintf("%+v", err); !strings.Contains(text, want) || strings.Contains(text, "hunter2") {
				t.Errorf("%s: %s", location, text)
			}
		}
	}
}
