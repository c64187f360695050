package baton

import "github.com/baton-go/baton/store"

// LoseSignals makes a node drop the signals that lose picks.
func LoseSignals(config *Config, lose func(*Result) bool) { config.loseSignal = lose }

// StoreOf returns a node's store.
func StoreOf(n *Node) store.Store { return n.store }
