package commandbench

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"

	"github.com/baton-go/baton/bench/harness"
)

const entryBytes = 160

func tunedPebble(ctx context.Context, d time.Duration) (harness.Sample, error) {
	options := &pebble.Options{CacheSize: 256 << 20, MemTableSize: 64 << 20}
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	return plainPebble(ctx, d, options)
}

func stockPebble(ctx context.Context, d time.Duration) (harness.Sample, error) {
	return plainPebble(ctx, d, &pebble.Options{})
}

// plainPebble is the least that an event store on Pebble does: for each entry it looks up the
// request id, and writes a log key, a stream key and a request key, in synced batches of 256.
// It has no callers, decisions or subscriptions.
func plainPebble(ctx context.Context, d time.Duration, options *pebble.Options) (sample harness.Sample, err error) {
	options.Logger = silent{pebble.DefaultLogger}
	err = onFolder(ctx, func(folder string) error {
		db, err := pebble.Open(folder, options)
		if err != nil {
			return err
		}
		versions, entry := make([]uint64, accounts), make([]byte, entryBytes)
		began, position := time.Now(), uint64(0)
		for time.Since(began) < d && err == nil {
			batch := db.NewBatch()
			for range callers {
				account := rand.IntN(accounts)
				position, versions[account] = position+1, versions[account]+1
				binary.BigEndian.PutUint64(entry, rand.Uint64())
				logKey, stream := binary.BigEndian.AppendUint64([]byte("l"), position), accountID(account)
				requestKey := []byte("r" + stream + "/" + requestID())
				if _, _, err := db.Get(requestKey); !errors.Is(err, pebble.ErrNotFound) {
					return fmt.Errorf("a fresh request id was found, or: %w", err)
				}
				streamKey := binary.BigEndian.AppendUint64([]byte("s"+stream+"/"), versions[account])
				err = errors.Join(err, batch.Set(logKey, entry, nil), batch.Set(streamKey, logKey, nil), batch.Set(requestKey, logKey, nil))
			}
			err = errors.Join(err, batch.Commit(pebble.Sync), batch.Close())
		}
		sample.Value = float64(position) / time.Since(began).Seconds()
		return errors.Join(err, db.Close())
	})
	return sample, err
}

type silent struct{ pebble.Logger }

func (silent) Infof(string, ...any) {}

// appendAndSync writes one entry to a file and syncs it, again and again.
func appendAndSync(ctx context.Context, d time.Duration) (harness.Sample, error) {
	var t tally
	err := onFolder(ctx, func(folder string) error {
		file, err := os.Create(filepath.Join(folder, "log"))
		if err != nil {
			return err
		}
		entry := make([]byte, entryBytes)
		t, err = drive(ctx, d, 1, func() (call, error) {
			return func(context.Context) (int64, error) {
				_, err := file.Write(entry)
				return 0, errors.Join(err, file.Sync())
			}, nil
		})
		return errors.Join(err, file.Close())
	})
	return t.sample(), err
}
