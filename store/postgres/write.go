package postgres

import (
	"context"
	"encoding/binary"
	"fmt"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/baton-go/baton/store"
	"github.com/baton-go/baton/store/internal/contract"
)

const (
	// The functions lock a row and then look again, which a stricter default level would turn into an error.
	begin = "begin isolation level read committed"
	// dropStep is how many records one transaction of a Drop deletes.
	dropStep = 5000
)

// transact runs a statement in a transaction of its own, in one round trip, and scans its row into results.
func transact(ctx context.Context, conn *pgx.Conn, sql string, args []any, results ...any) error {
	var batch pgx.Batch
	batch.Queue(begin)
	if statement := batch.Queue(sql, args...); len(results) > 0 {
		statement.QueryRow(func(row pgx.Row) error { return row.Scan(results...) })
	}
	batch.Queue("commit")
	return conn.SendBatch(ctx, &batch).Close()
}

// change calls one of the schema's functions that write.
func (d *database) change(ctx context.Context, call string, args []any, results ...any) error {
	return d.use(ctx, d.changes, func(conn *pgx.Conn) error {
		return transact(ctx, conn, d.selectFrom(call), args, results...)
	})
}

var encoders = sync.Pool{New: func() any { return new(encoder) }}

func (d *database) Commit(ctx context.Context, batches []store.Batch) (fenced []int, err error) {
	if err := contract.CheckCommit(batches, d.partitions); err != nil {
		return nil, err
	}
	e := encoders.Get().(*encoder)
	defer encoders.Put(e)
	binaryFormat := []int16{pgx.BinaryFormatCode}
	var batch pgconn.Batch
	batch.ExecParams(begin, nil, nil, nil, nil)
	batch.ExecParams(d.selectFrom("commit_batches($1, $2, $3)"), e.commit(batches), nil, binaryFormat, binaryFormat)
	batch.ExecParams("commit", nil, nil, nil, nil)

	var results []*pgconn.Result
	err = d.use(ctx, d.commits, func(conn *pgx.Conn) error {
		results, err = conn.PgConn().ExecBatch(ctx, &batch).ReadAll()
		return err
	})
	if failedWith(err, diskFull) {
		return nil, fmt.Errorf("%w: %w", store.ErrFull, err)
	}
	if err != nil {
		return nil, err
	}
	for _, row := range results[1].Rows {
		fenced = append(fenced, int(binary.BigEndian.Uint32(row[0])))
	}
	return fenced, nil
}

func (d *database) Swap(ctx context.Context, key string, old, value []byte) (swapped bool, err error) {
	if err := contract.CheckRecord(key, value); err != nil {
		return false, err
	}
	err = d.change(ctx, "swap_record($1, $2, $3)", []any{[]byte(key), old, value}, &swapped)
	return swapped && err == nil, err
}

// Drop works in steps, because one long transaction would keep dead rows alive all over the server.
func (d *database) Drop(ctx context.Context, prefix string) error {
	if prefix == "" {
		return contract.ErrNoPrefix
	}
	from, to := contract.Bounds(store.Range{Prefix: prefix})
	for last := []byte(from); last != nil; {
		if err := d.change(ctx, "drop_records($1, $2, $3)", []any{last, []byte(to), dropStep}, &last); err != nil {
			return err
		}
	}
	return nil
}
