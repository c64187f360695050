package batontest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/internal/codec"
	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/store"
)

const (
	schemaFormat   = 1
	updateVariable = "BATON_UPDATE_SCHEMA"
)

// A schema is every form in which a service may have stored an event or a command.
type schema struct {
	Format   int    `json:"format"`
	Context  string `json:"context"`
	Events   []form `json:"events"`
	Commands []form `json:"commands"`
}

type form struct {
	Aggregate string    `json:"aggregate"`
	Name      string    `json:"name"`
	Revision  int       `json:"revision,omitzero"`
	Fields    shape     `json:"fields"`
	Example   codec.Raw `json:"example,omitempty"`

	former bool
}

func (f form) compare(g form) int {
	return cmp.Or(cmp.Compare(f.Aggregate, g.Aggregate), cmp.Compare(f.Name, g.Name), cmp.Compare(f.Revision, g.Revision))
}

// CheckSchema fails if the app can no longer read an event that an earlier build may have stored.
// The file, which belongs in version control, remembers every name, revision and field so far.
//
// It also fails if the file is out of date. Run the test with BATON_UPDATE_SCHEMA=1 to write it;
// that never records a change that breaks an event.
func CheckSchema(t testing.TB, app *baton.App, file string) {
	t.Helper()
	stage := openStage(t, app)
	now := describe(t, stage.app)
	old, err := readSchema(file)
	check(t, err)

	if problems := stage.breaks(old, now); len(problems) > 0 {
		t.Fatalf("this change breaks stored events:\n  %s\nIf none was ever stored, delete it from %s.", strings.Join(problems, "\n  "), file)
	}
	now.Events = merge(old.Events, now.Events)
	if now.Commands = merge(nil, now.Commands); show(t, now) == show(t, old) {
		return
	}
	if os.Getenv(updateVariable) == "1" {
		check(t, os.MkdirAll(filepath.Dir(file), 0o755))
		check(t, os.WriteFile(file, []byte(show(t, now)), 0o644))
		return
	}
	rerun := "run the test with " + updateVariable + "=1"
	if old.Format == 0 {
		t.Fatalf("there is no %s; %s to write it, and commit it", file, rerun)
	}
	if problems := commandChanges(old, now); len(problems) > 0 {
		t.Fatalf("this change breaks commands that a timer, a saga or a topic may have stored:\n  %s\nOnce none is pending, %s.", strings.Join(problems, "\n  "), rerun)
	}
	compare(t, fmt.Sprintf("%s; the change is safe, so %s", file, rerun), show(t, now), show(t, old))
}

func readSchema(file string) (s schema, err error) {
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	if err == nil {
		err = codec.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), &s)
	}
	if err == nil && s.Format != schemaFormat {
		err = fmt.Errorf("its format is %d, and this version of baton reads %d", s.Format, schemaFormat)
	}
	if err != nil {
		return s, fmt.Errorf("%s cannot be read as a schema: %w", file, err)
	}
	return s, nil
}

func describe(t testing.TB, app baton.Description) schema {
	t.Helper()
	s := schema{Format: schemaFormat, Context: app.Context}
	for _, a := range app.Aggregates {
		for _, e := range a.Events {
			fields, value := shapeOf(e.Type)
			example, err := codec.Marshal(value)
			check(t, err)
			for i, name := range append([]string{e.Name}, e.Formerly...) {
				s.Events = append(s.Events, form{a.Name, name, e.Revision, fields, example, i > 0})
			}
		}
		for _, c := range a.Commands {
			fields, _ := shapeOf(c.Type)
			for _, name := range append([]string{c.Name}, c.Formerly...) {
				s.Commands = append(s.Commands, form{Aggregate: a.Name, Name: name, Fields: fields})
			}
		}
	}
	return s
}

// merge keeps the old forms that none of the present ones replaces.
func merge(old, present []form) []form {
	present = slices.DeleteFunc(present, func(f form) bool { return f.former && find(old, f) != nil })
	all := append(present, old...)
	slices.SortStableFunc(all, form.compare)
	return slices.CompactFunc(all, func(f, g form) bool { return f.compare(g) == 0 })
}

// find returns a form with the same aggregate and name as f, or nil.
func find(forms []form, f form) *form {
	if i := slices.IndexFunc(forms, func(g form) bool { return g.Aggregate == f.Aggregate && g.Name == f.Name }); i >= 0 {
		return &forms[i]
	}
	return nil
}

func (s *stage) breaks(old, now schema) (problems []string) {
	if old.Format != 0 && old.Context != now.Context {
		problems = append(problems, fmt.Sprintf("the app was named %q, and its store will not open as %q", old.Context, now.Context))
	}
	for _, was := range old.Events {
		note := func(format string, args ...any) {
			problems = append(problems, fmt.Sprintf("event %q of %s: ", was.Name, was.Aggregate)+fmt.Sprintf(format, args...))
		}
		switch is := find(now.Events, was); {
		case is == nil:
			note("it is gone; keep it or, if the event was renamed, add baton.Formerly(%q)", was.Name)
		case is.Revision < was.Revision:
			note("it was at revision %d, and cannot go back to %d", was.Revision, is.Revision)
		case is.Revision > was.Revision:
			if err := s.replay(was); err != nil {
				note("revision %d does not get through its upcasters: %s", was.Revision, explain(err))
			}
		default:
			for _, misfit := range is.Fields.misfits(was.Fields) {
				note("%s; undo that, or add baton.Revision(%d) and baton.Upcast(%d, ...)", misfit, was.Revision+1, was.Revision)
			}
		}
	}
	return problems
}

// replay reads a form's example as a stored event. A panic proves nothing, since its values are made up.
func (s *stage) replay(f form) (err error) {
	defer func() {
		if errors.As(err, new(*core.Panic)) {
			err = nil
		}
	}()
	defer core.Recover(&err)
	stream := store.NewStream(f.Aggregate, "", "example")
	return s.NewState(stream).Evolve(&store.Entry{Stream: stream, Events: []store.Event{{Name: f.Name, Revision: uint32(f.Revision), Data: f.Example}}})
}

func commandChanges(old, now schema) (problems []string) {
	for _, was := range old.Commands {
		misfits := []string{fmt.Sprintf("it is gone; if it was renamed, add baton.Formerly(%q)", was.Name)}
		if is := find(now.Commands, was); is != nil {
			misfits = is.Fields.misfits(was.Fields)
		}
		for _, misfit := range misfits {
			problems = append(problems, fmt.Sprintf("command %q of %s: %s", was.Name, was.Aggregate, misfit))
		}
	}
	return problems
}
