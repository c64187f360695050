// Package baton runs event-sourced services in which a caller knows when a command is really
// done: committed, visible in a view, or finished through every saga.
//
// An [App] is a service's definitions. [NewAggregate] adds a kind of state, [DefineEvent] says
// how a fact changes it, and [DefineCommand] says which facts a request leads to. Subscriptions
// follow the log: [NewView] keeps documents, [NewProjection] feeds a read model of your own,
// [NewSaga] turns events into commands, and [NewReactor] acts on the outside world. [On] gives
// any of them a handler.
//
// [Open] runs an App as a [Node], on a folder or, with other nodes, on PostgreSQL.
// [Caller.Execute] sends a command and answers when its [Wait] plan has been reached.
//
// Package server serves a node over HTTP, package client calls one from another process, and
// package batontest tests an App.
package baton
