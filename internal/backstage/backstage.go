// Package backstage lets batontest reach into a node without widening the root package's API.
package backstage

import (
	"context"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/subscription"
	"github.com/baton-go/baton/store"
)

// A Stage is the inside of a node that decides commands, but runs no subscription and no timer.
type Stage struct {
	Store store.Reader
	// Send refuses a command at once, or else has it replied to.
	Send func(*core.Command) *core.Error
	// NewState returns the state of an aggregate that has no events.
	NewState func(store.Stream) core.State
	// Subscriptions are the app's, for a test to call.
	Subscriptions []*subscription.Definition
}

// An Opener opens such a node. Its parameters stand for the root package's types of those names.
type Opener[App, Config, Node any] func(context.Context, *App, Config) (*Node, *Stage, error)

// Open is the root package's Opener.
var Open any
