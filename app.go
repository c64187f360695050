package baton

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/wait"
)

// An App is one service's definitions: its aggregates, events, commands and subscriptions.
// Define them all, from one goroutine, before the first [Open], which reports any mistake.
// Their names are stored, so renaming a Go type breaks no data.
type App struct {
	context       string
	aggregates    catalog[*aggregateType]
	subscriptions catalog[*subscriptionType]
	remotes       []string
	mistakes      []error

	once      sync.Once
	directory *wait.Directory // set by Check
}

// NewApp returns an empty App. Context is the service's name in refs and URLs.
func NewApp(context string) *App {
	app := &App{context: context}
	app.check("the app", checkName(context))
	return app
}

// Context is the name that the App was given.
func (app *App) Context() string { return app.context }

// Check returns the mistakes in the definitions, each with its culprit. [Open] calls it.
func (app *App) Check() error {
	app.once.Do(func() {
		app.directory = &wait.Directory{Context: app.context, Remotes: app.remotes}
		app.directory.Subscriptions = []wait.Subscription{{Name: wait.Snapshot, Aggregates: app.snapshotted()}}
		for _, s := range app.subscriptions.all {
			app.check(s.culprit(), s.resolve())
			app.directory.Subscriptions = append(app.directory.Subscriptions, wait.Subscription{Name: s.name, Derives: s.kind.Derives(), Aggregates: s.aggregates})
		}
		for _, a := range app.aggregates.all {
			for _, c := range a.commands.all {
				if _, err := a.plan(c.wait); err != nil {
					app.check(c.culprit(), fmt.Errorf("its default wait: %s", err.Message))
				}
			}
		}
	})
	return errors.Join(app.mistakes...)
}

// check notes the mistakes, if any, in one definition.
func (app *App) check(culprit string, mistakes ...error) {
	for _, mistake := range mistakes {
		if mistake != nil {
			app.mistakes = append(app.mistakes, fmt.Errorf("baton: %s: %w", culprit, mistake))
		}
	}
}

func (app *App) snapshotted() (aggregates []string) {
	for _, a := range app.aggregates.all {
		if !a.noSnapshots {
			aggregates = append(aggregates, a.name)
		}
	}
	return aggregates
}

// findCommand looks up the type of one of this service's commands.
func (app *App) findCommand(aggregate, name string) (*commandType, *Error) {
	if a := app.aggregates.find(aggregate); a != nil {
		if c := a.commands.find(name); c != nil {
			return c, nil
		}
	}
	return nil, errNoCommand(aggregate, name)
}

func errNoCommand(aggregate, name string) *Error {
	return ErrUnhandled.Withf("there is no command %.80q for %.80q", name, aggregate)
}

// checkSendable refuses a command that a saga, a reactor or a timer could never deliver.
func (app *App) checkSendable(c Command) error {
	if c.err != nil {
		return c.err
	}
	if c.Context != "" && c.Context != app.context {
		if !slices.Contains(app.remotes, c.Context) {
			return fmt.Errorf("baton: %s knows no service named %q", app.context, c.Context)
		}
	} else if _, err := app.findCommand(c.Aggregate, c.Name); err != nil {
		return fmt.Errorf("baton: %s", err.Message)
	}
	return nil
}

func checkName(name string) error {
	if !core.IsName(name) {
		return fmt.Errorf("%q is not a name: use a letter, then up to 63 letters, digits, dots, hyphens and underscores", name)
	}
	return nil
}

// A catalog holds definitions in order, and finds them by name in any letter case.
type catalog[T any] struct {
	all    []T
	byName map[string]T
}

func (c *catalog[T]) add(definition T, names ...string) error {
	if c.byName == nil {
		c.byName = map[string]T{}
	}
	for _, name := range names {
		if err := checkName(name); err != nil {
			return err
		}
		if _, taken := c.byName[strings.ToLower(name)]; taken {
			return fmt.Errorf("the name %q is used twice", name)
		}
		c.byName[name], c.byName[strings.ToLower(name)] = definition, definition
	}
	c.all = append(c.all, definition)
	return nil
}

// find returns the zero value if there is no such name.
func (c *catalog[T]) find(name string) T {
	if definition, ok := c.byName[name]; ok {
		return definition
	}
	return c.byName[strings.ToLower(strings.TrimSpace(name))]
}
