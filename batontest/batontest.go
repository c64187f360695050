// Package batontest tests a baton service in memory: one aggregate ([Aggregate]), one saga ([Saga]),
// the whole app with a clock that the test moves ([Start]), and whether a change would break the
// events that are already stored ([CheckSchema]).
//
// All of them run the real runtime, and end the test at the first thing that is not as expected.
// docs/testing.md is the guide.
package batontest

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/goccy/go-json/jsontext"
	"github.com/rogpeppe/go-internal/diff"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/internal/codec"
)

// Epoch is what a test's clock shows until the test moves it.
var Epoch = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

// patience is how long the runtime gets for any one step of a test.
const patience = time.Minute

// Equal ends the test with a diff, unless two values have the same JSON.
func Equal[T any](t testing.TB, got, want T) {
	t.Helper()
	compare(t, "the value", show(t, got), show(t, want))
}

func compare(t testing.TB, what, got, want string) {
	t.Helper()
	if got == want {
		return
	}
	lines := strings.SplitAfter(string(diff.Diff("want", []byte(want), "got", []byte(got))), "\n")
	const headings = 4 // the command, the two names, and the first hunk's line numbers
	t.Fatalf("mismatch in %s (-want +got):\n%s", what, strings.Join(lines[headings:], ""))
}

// show returns a value's JSON with a line for each field.
func show[T any](t testing.TB, value T) string {
	t.Helper()
	data, err := codec.Marshal(&value)
	check(t, err)
	check(t, (*codec.Raw)(&data).Indent(jsontext.WithIndent("  ")))
	return string(data) + "\n"
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// inMemory sends the node's warnings to the test's output, where they explain a failure.
func inMemory(t testing.TB, now func() time.Time) baton.Config {
	logger := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	return baton.Config{Store: "memory://", Partitions: 1, Logger: logger, Now: now, DefaultTimeout: patience}
}

func stopAtEnd(t testing.TB, node *baton.Node) {
	t.Cleanup(func() {
		if err := node.Stop(context.Background()); err != nil {
			t.Error(err)
		}
	})
}
