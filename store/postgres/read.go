package postgres

import (
	"context"
	"errors"
	"math"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"github.com/baton-go/baton/store"
	"github.com/baton-go/baton/store/internal/contract"
)

// hashesPerPage keeps each query of RequestHashes short, so that other reads share its connection.
const hashesPerPage = 20_000

// A reader reads through a pool, or through a snapshot's transaction.
type reader struct {
	schema     string // quoted
	partitions int
	query      func(ctx context.Context, work func(*pgx.Conn) error) error
}

func (d *database) query(ctx context.Context, work func(*pgx.Conn) error) error {
	return d.use(ctx, d.reads, work)
}

func (d *database) Snapshot(ctx context.Context, read func(store.Reader) error) error {
	return d.use(ctx, d.snapshots, func(conn *pgx.Conn) error {
		// The transaction's first query fixes its instant.
		tx, err := conn.BeginTx(ctx, pgx.TxOptions{BeginQuery: `
			begin isolation level repeatable read read only;
			set local idle_in_transaction_session_timeout = 0;
			select`})
		if err != nil {
			return err
		}
		// If this fails, the pool drops the connection.
		defer func() { _ = tx.Rollback(ctx) }()

		var oneAtATime sync.Mutex
		snapshot := d.reader
		snapshot.query = func(_ context.Context, work func(*pgx.Conn) error) error {
			oneAtATime.Lock()
			defer oneAtATime.Unlock()
			return work(conn)
		}
		return read(&snapshot)
	})
}

// selectFrom returns the query for one of the schema's tables or functions.
func (r *reader) selectFrom(source string) string { return "select * from " + r.schema + "." + source }

func collect[T any](ctx context.Context, r *reader, scan pgx.RowToFunc[T], sql string, args ...any) (items []T, err error) {
	err = r.query(ctx, func(conn *pgx.Conn) error {
		rows, _ := conn.Query(ctx, sql, args...) // the rows carry the error
		items, err = pgx.AppendRows(items, rows, scan)
		return err
	})
	return items, err
}

func (r *reader) Partitions() int { return r.partitions }

func (r *reader) Heads(ctx context.Context) ([]uint64, error) {
	return collect(ctx, r, pgx.RowTo[uint64], "select head from "+r.schema+".partitions order by partition")
}

func (r *reader) ReadPartition(ctx context.Context, partition int, after uint64, limit int) ([]*store.Entry, error) {
	if err := contract.CheckPartition(partition, r.partitions); err != nil {
		return nil, err
	}
	return collect(ctx, r, scanEntry, r.selectFrom("read_partition($1, $2, $3, $4)"),
		partition, min(after, math.MaxInt64), contract.Limit(limit), contract.PageBytes)
}

func (r *reader) ReadStream(ctx context.Context, stream store.Stream, after uint64, limit int) ([]*store.Entry, error) {
	aggregate, tenant, id := stream.Split()
	return collect(ctx, r, scanEntry, r.selectFrom("read_stream($1, $2, $3, $4, $5, $6, $7, $8)"),
		stream.Partition(r.partitions), int64(stream.Hash()), aggregate, tenant, id,
		min(after, math.MaxInt64), contract.Limit(limit), contract.PageBytes)
}

func (r *reader) FindRequest(ctx context.Context, stream store.Stream, requestID string) (*store.Entry, error) {
	entries, err := collect(ctx, r, scanEntry, r.selectFrom("read_requests($1, $2)"),
		stream.Partition(r.partitions), int64(stream.RequestHash(requestID)))
	for _, e := range entries {
		if e.Stream == stream && e.RequestID == requestID {
			return e, nil
		}
	}
	return nil, err
}

func (r *reader) RequestHashes(ctx context.Context, partition int) (hashes []uint64, err error) {
	if err := contract.CheckPartition(partition, r.partitions); err != nil {
		return nil, err
	}
	for from, more := int64(math.MinInt64), true; more; {
		rows, err := collect(ctx, r, pgx.RowTo[[]int64], "select hashes from "+r.schema+".request_hashes($1, $2, $3)", partition, from, hashesPerPage)
		if err != nil {
			return nil, err
		}
		for _, hash := range rows[0] {
			hashes, from = append(hashes, uint64(hash)), hash+1
		}
		more = len(rows[0]) == hashesPerPage && from != math.MinInt64
	}
	return hashes, nil
}

func (r *reader) Get(ctx context.Context, keys ...string) ([][]byte, error) {
	binaryKeys := make([][]byte, len(keys))
	for i, key := range keys {
		binaryKeys[i] = []byte(key)
	}
	return collect(ctx, r, pgx.RowTo[[]byte], r.selectFrom("get_records($1)"), binaryKeys)
}

func (r *reader) Scan(ctx context.Context, span store.Range) ([]store.Record, error) {
	from, to := contract.Bounds(span)
	return collect(ctx, r, scanRecord, r.selectFrom("scan_records($1, $2, $3, $4, $5)"),
		[]byte(from), []byte(to), span.Reverse, contract.Limit(span.Limit), contract.PageBytes)
}

func scanRecord(row pgx.CollectableRow) (store.Record, error) {
	var key, value []byte
	err := row.Scan(&key, &value)
	return store.Record{Key: string(key), Value: value}, err
}

// scanEntry reads a row of log_v1.
func scanEntry(row pgx.CollectableRow) (*store.Entry, error) {
	var (
		e store.Entry
		c struct { // the columns that are not fields of an entry as they stand
			aggregate, tenant, id string
			names                 []string
			revisions             []int32
			data                  [][]byte
			waitID                zeronull.Int8
		}
	)
	err := row.Scan(nil, nil, &e.Position, nil, nil, &e.Version, &e.Time,
		(*zeronull.UUID)(&e.ID), (*zeronull.UUID)(&e.Fingerprint), &c.aggregate, &c.tenant, &c.id, &e.RequestID, &e.Command,
		&c.names, &c.revisions, &c.data, &e.Results, (*zeronull.Text)(&e.Code), (*zeronull.Text)(&e.Message),
		(*zeronull.Text)(&e.Subject), &e.Roles, (*zeronull.UUID)(&e.Correlation), (*zeronull.Text)(&e.Cause), (*zeronull.Text)(&e.Trace),
		(*zeronull.Text)(&e.Wait.Node), &c.waitID, (*zeronull.Int8)(&e.Wait.Deadline), (*zeronull.Text)(&e.Wait.Route))
	if err != nil {
		return nil, err
	}
	if len(c.revisions) != len(c.names) || len(c.data) != len(c.names) {
		return nil, errors.New("the event columns of a row in the log differ in length")
	}
	e.Stream, e.Time, e.Wait.ID = store.NewStream(c.aggregate, c.tenant, c.id), e.Time.UTC(), uint64(c.waitID)
	for i, name := range c.names {
		e.Events = append(e.Events, store.Event{Name: name, Revision: uint32(c.revisions[i]), Data: c.data[i]})
	}
	return &e, nil
}
