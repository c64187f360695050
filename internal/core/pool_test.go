package core

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
)

type taskFunc func()

func (f taskFunc) Run() { f() }

// The bubble also fails the test if a worker outlives Close.
func TestBlockedTasksHoldUpNoOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			pool  Pool
			begun atomic.Int64
		)
		const tasks = 3 * maxIdle
		for round := range int64(3) {
			if round == 2 {
				pool.Close()
			}
			release := make(chan struct{})
			for i := range tasks {
				pool.Go(taskFunc(func() {
					if begun.Add(1); i%2 == 0 {
						<-release
					}
				}))
			}
			if synctest.Wait(); begun.Swap(0) != tasks {
				t.Errorf("round %d: not every task began once", round)
			}
			close(release)
			synctest.Wait()
		}
	})
}
