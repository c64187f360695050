package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/store"
)

// A solo node has its store to itself, so it holds every partition.
type solo struct {
	*Router
	cancel  context.CancelFunc
	keepers sync.WaitGroup
}

func (s *solo) Start(ctx context.Context) error {
	keeping, cancel := context.WithCancel(context.WithoutCancel(ctx))
	s.cancel = cancel
	errs := make([]error, len(s.tenures))
	var claims sync.WaitGroup
	for partition := range s.tenures {
		claims.Add(1)
		s.keepers.Go(func() {
			t, err := s.take(ctx, partition)
			errs[partition] = err
			if claims.Done(); err == nil {
				s.keep(keeping, t)
			}
		})
	}
	claims.Wait()
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		return fmt.Errorf("claiming partition %d: %w", i, errs[i])
	}
	return nil
}

// keep claims a partition again whenever a failed commit has ended its tenure.
func (s *solo) keep(ctx context.Context, t *tenure) {
	for failures := 0; ; {
		began := time.Now()
		select {
		case <-ctx.Done():
			return
		case <-t.Context().Done():
		}
		if time.Since(began) > 5*time.Second {
			failures = 0
		}
		partition, err := t.Number(), context.Cause(t.Context())
		s.noteFailure(err)
		_ = s.end(ctx, t) // with the tenure over, there is nothing that it could save
		for t = nil; t == nil; s.noteFailure(err) {
			if failures++; !core.Sleep(ctx, core.Backoff(failures, 10*time.Millisecond, 2*time.Second)) {
				return
			}
			t, err = s.take(ctx, partition)
		}
	}
}

// noteFailure has commands refused at once while waiting for the store cannot help them.
func (s *solo) noteFailure(err error) {
	var refusal *core.Error
	for _, lasting := range []error{store.ErrFull, store.ErrBroken} {
		if errors.Is(err, lasting) {
			refusal = core.ErrUnavailable.Withf("%v", lasting)
		}
	}
	if earlier := s.refusal.Swap(refusal); err != nil && earlier == nil {
		s.Logger.Error("the store failed", "error", err)
	}
}

func (s *solo) Ready() error {
	if err := s.refusal.Load(); err != nil {
		return err
	}
	return nil
}

func (s *solo) Roster() store.Roster {
	roster := store.Roster{Members: []store.Member{{Node: s.Node}}, Owners: make([]string, len(s.tenures))}
	for _, partition := range s.Held() {
		roster.Owners[partition] = s.Node
	}
	return roster
}

func (s *solo) Stop(ctx context.Context) error {
	s.cancel()
	s.keepers.Wait()
	defer s.close()
	return s.endAll(ctx)
}
