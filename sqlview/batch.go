package sqlview

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/internal/codec"
	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/store"
)

// settle gives each job its outcome. It first tries them all with no savepoints, which would cost
// two round trips each. If that fails it tries them guarded, and if that fails too, one by one.
func (p *projection) settle(ctx context.Context, jobs []*job, guarded bool) {
	if jobs = slices.DeleteFunc(slices.Clone(jobs), (*job).expire); len(jobs) == 0 {
		return
	}
	b := &batch{ctx: ctx, jobs: jobs, guarded: guarded && len(jobs) > 1}
	err := p.inTurn(ctx, func() error { return p.transact(ctx, func(tx *sql.Tx) error { return b.run(p, tx) }) })
	switch {
	case err == nil:
	case b.began && len(jobs) > 1:
		size := 1
		if !guarded {
			size = guardedJobs
		}
		for some := range slices.Chunk(jobs, size) {
			p.settle(ctx, some, true)
		}
	case b.blamed || b.began && violation(err):
		jobs[0].err = err
	default:
		for _, j := range jobs {
			j.err = baton.Temporary(err)
		}
	}
}

// A batch is one attempt at a transaction.
type batch struct {
	ctx     context.Context
	jobs    []*job
	guarded bool // each job has a savepoint
	began   bool // the database was well enough for handlers to be called
	blamed  bool // a handler ended the transaction, through no fault of the database

	tx       *sql.Tx
	names    *strings.Replacer
	progress map[store.Stream]progress
}

// progress is an aggregate's last version, and the latest time of its commits in Unix microseconds.
type progress [2]int64

func (b *batch) run(p *projection, tx *sql.Tx) error {
	generation := b.jobs[0].generation
	b.tx, b.names = tx, p.names(generation)
	// With this row locked, no other node's transaction comes between the compare and the set.
	if err := updateListing(b.ctx, tx, "served", p.name, generation); err != nil {
		return err
	}
	versions := p.versionsTable(generation)
	if err := b.readProgress(versions); err != nil {
		return err
	}
	b.began = true
	for _, j := range b.jobs {
		if err := b.attempt(j); err != nil {
			return err
		}
	}
	return b.writeProgress(versions)
}

// attempt sets a job's error. Its own error ends the transaction.
func (b *batch) attempt(j *job) error {
	if j.expire() {
		return nil
	}
	if b.guarded {
		if err := run(b.ctx, b.tx, `savepoint job`); err != nil {
			return err
		}
	}
	stream := streamOf(j)
	reached, err := b.apply(j, b.progress[stream])
	switch j.err = err; {
	case err == nil && b.guarded:
		b.progress[stream] = reached
		return run(b.ctx, b.tx, `release job`)
	case err == nil:
		b.progress[stream] = reached
		return nil
	case b.guarded && !passing(err):
		return run(b.ctx, b.tx, `rollback to job`, `release job`)
	}
	// Only a rollback tells a handler's error from a lost connection, in every driver.
	b.blamed = !passing(err) && (b.tx.Rollback() == nil || j.ctx.Err() != nil)
	return err
}

// apply calls the handlers for the commits that are new.
func (b *batch) apply(j *job, reached progress) (progress, error) {
	for _, d := range j.deliveries {
		version, at := int64(d.Meta.Version), d.Meta.Time.UnixMicro()
		if version <= reached[0] && at > reached[1] {
			return reached, baton.Temporary(fmt.Errorf("the database has %s at version %d from another log, as after a restore of the store; rebuild the projection", d.Meta.Ref, reached[0]))
		}
		if version > reached[0] {
			if err := (&Tx{Meta: d.Meta, tx: b.tx, names: b.names}).handle(d); err != nil {
				return reached, err
			}
			reached = progress{version, max(at, reached[1])}
		}
	}
	return reached, nil
}

func streamOf(j *job) store.Stream { return core.StreamOf(j.deliveries[0].Meta.Ref) }

// readProgress looks each stream up on its own, since a join's plan may date from when the table was empty.
func (b *batch) readProgress(versions string) error {
	b.progress = make(map[store.Stream]progress, len(b.jobs))
	for _, j := range b.jobs {
		b.progress[streamOf(j)] = progress{}
	}
	streams, err := codec.Marshal(b.progress)
	if err != nil {
		return err
	}
	column := func(name string) string {
		return `coalesce((select ` + name + ` from ` + versions + ` where stream = j.key), 0)`
	}
	rows, err := b.tx.QueryContext(b.ctx, `select j.key, `+column("version")+`, `+column("latest")+` from json_each($1) j`, string(streams))
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var stream store.Stream
		var reached progress
		if err := rows.Scan(&stream, &reached[0], &reached[1]); err != nil {
			return err
		}
		b.progress[stream] = reached
	}
	return rows.Err()
}

func (b *batch) writeProgress(versions string) error {
	reached, err := codec.Marshal(b.progress)
	if err == nil {
		_, err = b.tx.ExecContext(b.ctx, `insert into `+versions+`
			select key, cast(value ->> 0 as bigint), cast(value ->> 1 as bigint) from json_each($1) where true
			on conflict (stream) do update set version = excluded.version, latest = excluded.latest`, string(reached))
	}
	return err
}
