package core

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"
)

// Backoff is the pause after a number of failures: first, doubling up to most.
func Backoff(failures int, first, most time.Duration) time.Duration {
	pause := first
	for ; failures > 1 && pause < most; failures-- {
		pause *= 2
	}
	return min(pause, most)
}

// Sleep pauses for d, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

// A Panic is a panic in a user's code, as an error.
type Panic struct {
	Message string
	Stack   string
}

func (p *Panic) Error() string { return "panic: " + p.Message }

// Recover, deferred, turns a panic into a *Panic in err.
func Recover(err *error) {
	if value := recover(); value != nil {
		*err = &Panic{Message: fmt.Sprint(value), Stack: string(debug.Stack())}
	}
}

// Describe is an error's text for the log: with its local cause, and a panic's stack.
func Describe(err error) string {
	switch e := err.(type) { //nolint:errorlint // each layer is described in turn
	case *Panic:
		return e.Error() + "\n" + e.Stack
	case *Error:
		if e.cause != nil {
			return e.Error() + ": " + Describe(e.cause)
		}
	}
	return err.Error()
}
