package baton

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/baton-go/baton/internal/codec"
	"github.com/baton-go/baton/internal/schema"
	"github.com/baton-go/baton/internal/topic"
)

// A Remote is another service, with which this one shares a broker and nothing else.
type Remote struct {
	app     *App
	context string
	inboxes map[string]*Aggregate[inbox]
}

// NewRemote adds another service to an app, by the name that it gave to [NewApp].
func NewRemote(app *App, context string) *Remote {
	r := &Remote{app, context, map[string]*Aggregate[inbox]{}}
	app.check(r.culprit(), checkName(context))
	if strings.EqualFold(context, app.context) || app.findRemote(context) != "" {
		app.check(r.culprit(), errors.New("that name is this service's own, or another remote's"))
	}
	app.remotes = append(app.remotes, context)
	return r
}

func (r *Remote) culprit() string { return fmt.Sprintf("remote %q", r.context) }

// findRemote returns a remote's name as it is spelled in the definitions, or "".
func (app *App) findRemote(context string) string {
	for _, name := range app.remotes {
		if strings.EqualFold(name, context) {
			return name
		}
	}
	return ""
}

// RemoteCommand describes a command that another service has given to [ExposeTo]. Callers, sagas,
// reactors and timers send it as they do any other, and get its commit or its rejection.
// A caller's plan can name only "accepted" and "committed", which is the default.
func RemoteCommand[C any](r *Remote, aggregate, name string) *CommandType[C] {
	r.app.check(r.culprit(), checkName(aggregate), checkName(name), schema.CheckStorable(reflect.TypeFor[C]()))
	return &CommandType[C]{r.context, aggregate, []string{name}}
}

// ExposeTo lets other services send a command by the broker, for any principal that they name.
// Without it, their command is rejected with [ErrUnhandled].
func ExposeTo(service string, others ...string) Option {
	return option("ExposeTo", func(s *settings) { s.services = append(append(s.services, service), others...) }, commandKind)
}

// An inbox is the state of the aggregate that records another service's events. It needs none.
type inbox struct{}

// RemoteEvent lets sagas, reactors and projections take an event that another service gives to
// [Publish], with [On]. Fields that E lacks are ignored.
//
// Each such event is recorded once in this service's log, and handled from there. The Ref that a
// handler sees has the publisher's id, and an aggregate such as "stock.item". As with
// [DefineEvent], later builds must keep the definition, even if nothing handles the event.
func RemoteEvent[E any](r *Remote, aggregate, name string) {
	a := r.inboxes[strings.ToLower(aggregate)]
	if a == nil {
		a = NewAggregate[inbox](r.app, topic.Inbox(r.context, aggregate))
		a.origin, r.inboxes[strings.ToLower(aggregate)] = r.context, a
	}
	DefineEvent[inbox, E](a, name, nil)
	DefineCommand(a, name, func(d *Decision, _ inbox, data codec.Raw) error {
		var event E
		if err := codec.Unmarshal(data, &event); err != nil {
			path, problem := codec.Explain(err)
			return fmt.Errorf("the event %q of %s does not fit %T: %q %s", name, r.context, event, path, problem)
		}
		d.Emit(event)
		return nil
	}, MayCreate())
}
