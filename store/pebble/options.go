package pebble

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable"
)

func engineOptions(fs *failsafe, compactions *scheduler) *pebble.Options {
	o := &pebble.Options{
		FS:                 fs,
		Logger:             engineLogger{fs},
		FormatMajorVersion: pebble.FormatValueSeparation,

		// The memtables come out of it. What is left costs up to three times its size, in glibc's arenas.
		CacheSize:                   104 << 20,
		MemTableSize:                32 << 20,
		MemTableStopWritesThreshold: 3,
		L0CompactionThreshold:       4,
		// Out of reach, because a writer stalled here would wait for good once the disk had failed.
		L0StopWritesThreshold: 1000,
		LBaseMaxBytes:         256 << 20,
		FlushDelayDeleteRange: 10 * time.Second,

		EventListener: &pebble.EventListener{
			BackgroundError: func(err error) {
				if fs.failure() == nil && !fs.closing.Load() {
					fs.logger.Warn("the store's background work failed, and will be retried", "error", err)
				}
			},
			// The read that met it fails. By default the process would exit.
			DataCorruption: func(info pebble.DataCorruptionInfo) {
				fs.fail(fmt.Errorf("%s is damaged: %w", info.Path, info.Details))
			},
		},
	}
	o.Experimental.CompactionScheduler = compactions
	o.TargetFileSizes[0] = 4 << 20
	for i := range o.Levels {
		o.Levels[i] = pebble.LevelOptions{
			BlockSize:    4 << 10,
			FilterPolicy: bloom.FilterPolicy(10),
			Compression:  func() *sstable.CompressionProfile { return sstable.FastestCompression },
		}
	}
	o.Levels[0].Compression = func() *sstable.CompressionProfile { return sstable.NoCompression }
	o.EnsureDefaults()
	return o
}

type engineLogger struct{ fs *failsafe }

func (l engineLogger) Infof(string, ...any) {}

func (l engineLogger) Errorf(format string, args ...any) {
	l.fs.logger.Warn("the store's engine reported an error", slog.String("error", fmt.Sprintf(format, args...)))
}

// Fatalf can return, because the failsafe lets nothing reach the disk afterwards.
func (l engineLogger) Fatalf(format string, args ...any) { l.fs.fail(fmt.Errorf(format, args...)) }
