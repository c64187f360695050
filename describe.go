package baton

import (
	"reflect"
	"slices"

	"github.com/baton-go/baton/internal/core"
)

// A Description lists an App's definitions, for tools that make schemas, forms and checks of them.
type Description struct {
	Context       string             `json:"context"`
	Aggregates    []AggregateInfo    `json:"aggregates"`
	Subscriptions []SubscriptionInfo `json:"subscriptions"`
}

// An AggregateInfo describes an aggregate.
type AggregateInfo struct {
	Name      string        `json:"name"`
	State     reflect.Type  `json:"-"`
	Version   int           `json:"version"`
	Exposed   bool          `json:"exposed"`
	Snapshots bool          `json:"snapshots"`
	Events    []EventInfo   `json:"events"`
	Commands  []CommandInfo `json:"commands"`
}

// An EventInfo describes an event.
type EventInfo struct {
	Name     string       `json:"name"`
	Type     reflect.Type `json:"-"`
	Revision int          `json:"revision"`
	Formerly []string     `json:"formerly,omitempty"`
}

// A CommandInfo describes a command.
type CommandInfo struct {
	Name        string       `json:"name"`
	Type        reflect.Type `json:"-"`
	Exposed     bool         `json:"exposed"`
	Creates     bool         `json:"creates"` // it can make its aggregate, and so needs no id
	DefaultWait string       `json:"defaultWait,omitempty"`
	Formerly    []string     `json:"formerly,omitempty"`
}

// A SubscriptionInfo describes a subscription. Only a view has a Document, Indexes or exposure.
type SubscriptionInfo struct {
	Name       string       `json:"name"`
	Kind       string       `json:"kind"`
	Version    int          `json:"version"`
	Aggregates []string     `json:"aggregates"`
	Document   reflect.Type `json:"-"`
	Indexes    []string     `json:"indexes,omitempty"`
	Exposed    bool         `json:"exposed"`
}

// Describe lists the definitions, in their order. Like [Open], it ends the time for adding any.
func (app *App) Describe() Description {
	_ = app.Check() // it resolves the subscriptions; mistakes are Open's to report
	d := Description{Context: app.context}
	for _, a := range app.aggregates.all {
		info := AggregateInfo{Name: a.name, State: a.stateType, Version: a.version, Exposed: a.policy != nil, Snapshots: !a.noSnapshots}
		for _, e := range a.events.all {
			info.Events = append(info.Events, EventInfo{e.name, e.goType, e.version, slices.Clone(e.formerly)})
		}
		for _, c := range a.commands.all {
			info.Commands = append(info.Commands, CommandInfo{c.name, c.goType, c.policy != nil, c.presence != core.MustExist, c.wait, slices.Clone(c.formerly)})
		}
		d.Aggregates = append(d.Aggregates, info)
	}
	for _, s := range app.subscriptions.all {
		info := SubscriptionInfo{Name: s.name, Kind: string(s.kind), Version: s.version, Aggregates: slices.Clone(s.aggregates), Exposed: s.policy != nil}
		if s.document != nil {
			info.Document = s.document.goType
		}
		for _, i := range s.indexes {
			info.Indexes = append(info.Indexes, i.name)
		}
		d.Subscriptions = append(d.Subscriptions, info)
	}
	return d
}
