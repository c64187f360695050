package baton

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/ledger"
	"github.com/baton-go/baton/internal/subscription"
)

// An Option changes a definition. Each says which definitions it is for; on another, it fails [Open].
type Option struct {
	name  string
	suits []definitionKind
	apply func(*settings)
}

// A definitionKind is an aggregate, an event, a command, or a kind of subscription.
type definitionKind = ledger.Kind

const (
	aggregateKind definitionKind = "aggregate"
	eventKind     definitionKind = "event"
	commandKind   definitionKind = "command"
)

type settings struct {
	policy      any // a func(Principal, S) bool; only the definition knows S
	version     int
	formerly    []string
	noSnapshots bool
	presence    core.Presence
	wait        string
	upcasters   map[int]func([]byte) ([]byte, error)
	indexes     []index
	onRejected  func(*Step, Rejection) error
	parks       bool
	fromEnd     bool
	retry       subscription.Retry
	timeout     time.Duration
	services    []string // that may send a command by the topic
	origin      string   // the service whose published events an aggregate records
}

func option(name string, apply func(*settings), suits ...definitionKind) Option {
	return Option{name, suits, apply}
}

func (s *settings) apply(kind definitionKind, options []Option) (err error) {
	s.version = 1
	for _, o := range options {
		if slices.Contains(o.suits, kind) {
			o.apply(s)
		} else if o.apply != nil {
			err = errors.Join(err, fmt.Errorf("%s is for %q, not for this %s", o.name, o.suits, kind))
		}
	}
	if s.version < 1 {
		err = errors.Join(err, fmt.Errorf("its version is %d, but versions begin at 1", s.version))
	}
	return err
}

// Expose makes a command, or the reads of an aggregate or a view, reachable from outside for the
// principals whom policy permits. S is the aggregate's state or the view's document. A creation's
// policy sees the zero state. Without Expose, only code in the service's own process can reach it.
func Expose[S any](policy func(Principal, S) bool) Option {
	return option("Expose", func(s *settings) { s.policy = policy }, aggregateKind, commandKind, ledger.View)
}

// Anyone is the policy that permits every caller whom the port lets in.
func Anyone[S any](Principal, S) bool { return true }

// policyOf returns the policy given to Expose, or nil if there is none.
func policyOf[S any](s *settings) (func(Principal, S) bool, error) {
	policy, _ := s.policy.(func(Principal, S) bool)
	if s.policy != nil && policy == nil {
		return nil, fmt.Errorf("the policy given to Expose must be a func(baton.Principal, %s) bool", reflect.TypeFor[S]())
	}
	return policy, nil
}

// Version numbers an aggregate's state, a view or a projection; the default is 1. Raise it when
// the same events should now give another result. An aggregate's snapshots are then made again.
// A view or a projection is rebuilt beside the old one, which is served until the new has caught up.
func Version(n int) Option {
	return option("Version", func(s *settings) { s.version = n }, aggregateKind, ledger.View, ledger.Projection)
}

// Formerly gives the earlier names of an event or a command, under which it may be stored.
func Formerly(names ...string) Option {
	return option("Formerly", func(s *settings) { s.formerly = append(s.formerly, names...) }, eventKind, commandKind)
}
