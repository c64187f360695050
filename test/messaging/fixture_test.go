// Package messaging tests services that are joined by a broker, through the public API.
package messaging

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/broker"
	_ "github.com/baton-go/baton/broker/kafka"
	_ "github.com/baton-go/baton/broker/nats"
	_ "github.com/baton-go/baton/broker/nats/embedded"
	_ "github.com/baton-go/baton/broker/pulsar"
	_ "github.com/baton-go/baton/broker/rabbitmq"
	_ "github.com/baton-go/baton/store/postgres"
)

const patience = time.Minute

// A List keeps its numbers in the order in which they took effect, repeats too.
type List struct {
	Numbers []int `json:"numbers"`
}

type (
	Add struct {
		Number int `json:"number"`
	}
	Added Add
	// Forward has a saga add a number to another list.
	Forward struct {
		To     string `json:"to"`
		Number int    `json:"number"`
	}
	Forwarded Forward
	// Heard is an Added of another service.
	Heard Add
)

var errNegative = baton.Reject("list.negative", "the number is negative")

// A service has lists. Its options add what a test needs.
type service struct {
	app   *baton.App
	lists *baton.Aggregate[List]

	add, private, append, follow, fragile *baton.CommandType[Add]
	forward, later                        *baton.CommandType[Forward]
	remoteAdd                             *baton.CommandType[Add]

	broken atomic.Bool // makes "fragile" panic
}

// newService defines a service that takes commands from peer.
func newService(name, peer string, options ...func(*service)) *service {
	s := &service{app: baton.NewApp(name)}
	s.lists = baton.NewAggregate[List](s.app, "list")
	baton.DefineEvent(s.lists, "added", func(l *List, e Added) { l.Numbers = append(l.Numbers, e.Number) })
	baton.DefineEvent[List, Forwarded](s.lists, "forwarded", nil)

	owner := baton.Expose(func(p baton.Principal, _ List) bool { return p.Subject == "alice" })
	s.add = baton.DefineCommand(s.lists, "add", add, baton.MayCreate(), baton.ExposeTo(peer), owner)
	s.private = baton.DefineCommand(s.lists, "private", add, baton.MayCreate())
	s.append = baton.DefineCommand(s.lists, "append", add)
	s.follow = baton.DefineCommand(s.lists, "follow", func(d *baton.Decision, l List, c Add) error {
		if !slices.Contains(l.Numbers, c.Number-1) {
			return baton.NotYet("list.early")
		}
		return add(d, l, c)
	}, baton.MayCreate())
	s.fragile = baton.DefineCommand(s.lists, "fragile", func(d *baton.Decision, l List, c Add) error {
		if s.broken.Load() {
			panic("broken")
		}
		return add(d, l, c)
	}, baton.MayCreate(), baton.ExposeTo(peer))
	s.forward = baton.DefineCommand(s.lists, "forward", func(d *baton.Decision, _ List, c Forward) error {
		d.Emit(Forwarded(c))
		return nil
	}, baton.MayCreate())
	for _, option := range options {
		option(s)
	}
	return s
}

func add(d *baton.Decision, l List, c Add) error {
	if c.Number < 0 {
		return errNegative
	}
	d.Emit(Added(c))
	d.Result("length", len(l.Numbers)+1)
	return nil
}

// forwarding adds the saga "forwards", which sends to this service's own lists.
func forwarding(s *service) { s.defineForwards(s.add) }

// A rejected number is noted, made positive, on the list that forwarded it.
func (s *service) defineForwards(target *baton.CommandType[Add]) {
	saga := baton.NewSaga(s.app, "forwards", baton.OnRejected(func(step *baton.Step, r baton.Rejection) error {
		c, _ := target.From(r.Command)
		step.Send(s.add.To(step.Ref.ID, Add{max(c.Number, -c.Number)}))
		return nil
	}))
	baton.On(saga, func(step *baton.Step, e Forwarded) error {
		step.Send(target.To(e.To, Add{e.Number}))
		return nil
	})
}

// relaying has "forwards", and the timers of "later", send a command to another service's lists.
func relaying(peer, command string) func(*service) {
	return func(s *service) {
		s.remoteAdd = baton.RemoteCommand[Add](baton.NewRemote(s.app, peer), "list", command)
		s.defineForwards(s.remoteAdd)
		s.later = baton.DefineCommand(s.lists, "later", func(d *baton.Decision, _ List, c Forward) error {
			d.Emit(Added{c.Number})
			d.Schedule(d.RequestID, d.Now, s.remoteAdd.To(c.To, Add{c.Number}))
			return nil
		}, baton.MayCreate())
	}
}

// publishing publishes each Added as "grew", with a field that Heard lacks.
func publishing(s *service) {
	type grew struct {
		Number  int    `json:"number"`
		Version uint64 `json:"version"`
	}
	baton.Publish(baton.NewPublisher(s.app, "published"), "grew", func(m *baton.Meta, e Added) grew { return grew{e.Number, m.Version} })
}

// mirroring adds each number that peer publishes to the list with the same id, after "mirror-".
func mirroring(peer string) func(*service) {
	return func(s *service) {
		baton.RemoteEvent[Heard](baton.NewRemote(s.app, peer), "list", "grew")
		baton.On(baton.NewSaga(s.app, "mirrors", baton.ParkOnRejection()), func(step *baton.Step, e Heard) error {
			step.Send(s.private.To("mirror-"+step.Ref.ID, Add(e)))
			return nil
		})
	}
}

func logger() *slog.Logger {
	if os.Getenv("BATON_TEST_LOG") != "" {
		return slog.Default()
	}
	return slog.New(slog.DiscardHandler)
}

func memBroker() string { return "mem://" + rand.Text() }

// A running is a service on a node.
type running struct {
	*service
	*baton.Node
	t      *testing.T
	config baton.Config
}

func (s *service) open(t *testing.T, config baton.Config) *running {
	t.Helper()
	if config.Store == "" {
		config.Store = t.TempDir()
	}
	config.Logger, config.DefaultTimeout, config.Partitions = logger(), patience, 4
	node, err := baton.Open(t.Context(), s.app, config)
	must(t, err)
	r := &running{s, node, t, config}
	t.Cleanup(r.stop)
	return r
}

func (r *running) stop() {
	r.t.Helper()
	must(r.t, r.Stop(context.Background()))
}

// send executes a command, which must end with the error want.
func (r *running) send(c baton.Command, plan string, want error, options ...baton.CallOption) baton.Result {
	r.t.Helper()
	result, err := r.Execute(r.t.Context(), c, append(options, baton.Wait(plan))...)
	if !errors.Is(err, want) {
		r.t.Fatalf("%s to %s, waiting for %q: got %v, want %v", c.Name, c.ID, plan, err, want)
	}
	return result
}

// hops streams a command that must succeed, and returns each hop as "context:hop", and the results.
func (r *running) hops(c baton.Command, plan string) (string, []baton.Result) {
	r.t.Helper()
	var (
		hops    []string
		results []baton.Result
	)
	for result, err := range r.Stream(r.t.Context(), c, baton.Wait(plan)) {
		must(r.t, err)
		hops, results = append(hops, result.Hop.Context+":"+result.Hop.String()), append(results, result)
	}
	return strings.Join(hops, " "), results
}

func (r *running) numbers(id string) []int {
	r.t.Helper()
	list, err := r.lists.Get(r.t.Context(), r.Node, id)
	if !errors.Is(err, baton.ErrNotFound) {
		must(r.t, err)
	}
	return list.Value.Numbers
}

func (r *running) has(id string, want ...int) {
	r.t.Helper()
	if got := r.numbers(id); !slices.Equal(got, want) {
		r.t.Fatalf("the list %s is %v, want %v", id, got, want)
	}
}

// gets waits until a list is as long as want, and compares them.
func (r *running) gets(id string, want ...int) {
	r.t.Helper()
	eventually(r.t, fmt.Sprintf("the list %s has %d numbers", id, len(want)), func() bool { return len(r.numbers(id)) >= len(want) })
	r.has(id, want...)
}

// parks waits until count things are parked.
func (r *running) parks(count int) (parked []baton.Parked) {
	r.t.Helper()
	eventually(r.t, fmt.Sprintf("%d are parked", count), func() bool {
		var err error
		parked, err = r.Parked(r.t.Context())
		must(r.t, err)
		return len(parked) == count
	})
	return parked
}

// eventually is for what another process or a broker does, of which there is no event here.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func upTo(n int) (numbers []int) {
	for i := range n {
		numbers = append(numbers, i+1)
	}
	return numbers
}

// A tap is another program on one of baton's topics.
type tap struct {
	*broker.Topic[[]byte]
	t *testing.T

	mu   sync.Mutex
	seen []broker.Message[[]byte]
}

func newTap(t *testing.T, url, name string) *tap {
	t.Helper()
	return newTapOf(t, url, broker.Profile{Name: name, Shards: 8})
}

func newTapOf(t *testing.T, url string, profile broker.Profile) *tap {
	t.Helper()
	b, err := broker.Open(t.Context(), url, broker.Config{Logger: logger()})
	must(t, err)
	t.Cleanup(func() { _ = b.Shutdown(context.Background()) })
	p := &tap{t: t}
	p.Topic, err = broker.Declare[[]byte](t.Context(), b, profile)
	must(t, err)
	_, err = p.Subscribe(t.Context(), broker.Group{Name: "tap"}, func(_ context.Context, d broker.Delivery[[]byte]) error {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.seen = append(p.seen, d.Message)
		return nil
	})
	must(t, err)
	return p
}

func (p *tap) write(key, body string) {
	p.t.Helper()
	must(p.t, p.Publish(p.t.Context(), broker.Message[[]byte]{Key: key, Value: []byte(body)}))
}

// through returns a key's messages, once one of them contains a text.
func (p *tap) through(key, text string) (messages []broker.Message[[]byte]) {
	p.t.Helper()
	eventually(p.t, "the topic has "+text, func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		messages = slices.DeleteFunc(slices.Clone(p.seen), func(m broker.Message[[]byte]) bool { return m.Key != key })
		return slices.ContainsFunc(messages, func(m broker.Message[[]byte]) bool { return strings.Contains(string(m.Value), text) })
	})
	return messages
}
