package broker

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"time"

	"github.com/baton-go/baton/broker/driver"
)

const (
	// DefaultMaxSize is a message size that all four brokers take as they are shipped.
	DefaultMaxSize = 990_000

	// sizeMargin is kept free under a broker's limit, for its framing and a dead letter's reason.
	sizeMargin = 8 << 10

	maxShards = 1024
)

// A Profile describes a topic. All who declare a topic must agree on Shards and Unordered.
type Profile struct {
	// Name has 1 to 100 ASCII letters, digits, '.', '_' and '-', and starts with a letter or digit.
	Name string

	// Shards is how many ordering units the topic has, for life. A key always goes to the same
	// shard, and a shard to one member of each group at a time. Zero means 4; the most is 1,024.
	Shards int

	// Unordered gives up order per key, so that all members of a group can share every shard.
	Unordered bool

	// Groups are created with the topic, so that messages wait for them. Name them if they may
	// subscribe after the first publish: RabbitMQ keeps messages only for groups that exist, and
	// refuses a publish if there is none.
	Groups []string

	// MaxSize limits a message's id, key, headers and body together. Zero means DefaultMaxSize.
	MaxSize int

	// Retention lets the broker delete messages of this age, handled or not. It applies when the
	// topic is created. Zero means that nothing is deleted for its age.
	Retention time.Duration

	// Retry is what happens when a handler fails.
	Retry Retry

	// DeadLetters names the topic for messages that cannot be handled. Empty means Name + ".dead".
	DeadLetters string
}

// Forever, as [Retry.Attempts], never gives a message up.
const Forever = math.MaxInt

// Retry is a policy for failing handlers. While a message waits, so do later ones with its key.
type Retry struct {
	// Attempts is how often a handler is tried before the message goes to the dead letters.
	// Zero means 10. The count starts again if the message moves to another connection.
	Attempts int
	// Delay follows the first failure, and doubles up to MaxDelay. Zero means 100 ms and 30 s.
	Delay, MaxDelay time.Duration
}

func (r Retry) delay(failures int) time.Duration {
	return time.Duration(min(float64(r.MaxDelay), math.Ldexp(float64(r.Delay), failures-1)))
}

var legalName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$`)

func checkName(kind, name string) error {
	if !legalName.MatchString(name) {
		return fmt.Errorf("the %s name %.120q must have 1 to 100 ASCII letters, digits, '.', '_' or '-', and start with a letter or digit", kind, name)
	}
	return nil
}

// complete checks a profile and fills in its defaults.
func (p Profile) complete() (Profile, error) {
	errs := []error{checkName("topic", p.Name)}
	if p.DeadLetters != "" {
		errs = append(errs, checkName("dead-letter topic", p.DeadLetters))
		if p.DeadLetters == p.Name {
			errs = append(errs, errors.New("a topic cannot take its own dead letters"))
		}
	}
	for _, group := range p.Groups {
		errs = append(errs, checkName("group", group))
	}
	if p.Shards < 0 || p.Shards > maxShards {
		errs = append(errs, fmt.Errorf("Profile.Shards is %d; it must be from 1 to %d", p.Shards, maxShards))
	}
	if p.MaxSize < 0 || p.Retry.Attempts < 0 || min(p.Retention, p.Retry.Delay, p.Retry.MaxDelay) < 0 {
		errs = append(errs, errors.New("Profile.MaxSize, Retention and Retry cannot be negative"))
	}
	p.Groups = slices.Clone(p.Groups)
	p.Shards = cmp.Or(p.Shards, 4)
	p.MaxSize = cmp.Or(min(p.MaxSize, math.MaxInt32-sizeMargin), DefaultMaxSize)
	p.DeadLetters = cmp.Or(p.DeadLetters, p.Name+".dead")
	p.Retry.Attempts = cmp.Or(p.Retry.Attempts, 10)
	p.Retry.Delay = cmp.Or(p.Retry.Delay, 100*time.Millisecond)
	p.Retry.MaxDelay = cmp.Or(p.Retry.MaxDelay, max(30*time.Second, p.Retry.Delay))
	return p, errors.Join(errs...)
}

// deadLetters is the profile of the topic that takes p's dead letters. It has none of its own.
func (p Profile) deadLetters() Profile {
	retry := p.Retry
	retry.Attempts = Forever
	return Profile{Name: p.DeadLetters, Shards: 1, Groups: []string{DeadLetterGroup}, MaxSize: p.MaxSize, Retry: retry}
}

func (p Profile) topic() driver.Topic {
	return driver.Topic{
		Name:      p.Name,
		Shards:    p.Shards,
		Ordered:   !p.Unordered,
		MaxSize:   p.MaxSize + sizeMargin,
		Retention: p.Retention,
		Groups:    p.Groups,
	}
}

func (p Profile) fits(can driver.Capabilities) error {
	switch {
	case p.MaxSize+sizeMargin > can.MaxSize:
		return fmt.Errorf("Profile.MaxSize is %d, but this broker leaves room for %d bytes at most", p.MaxSize, can.MaxSize-sizeMargin)
	case !p.Unordered && !can.Ordered:
		return errors.New("this broker cannot keep order; upgrade it, or set Profile.Unordered")
	}
	return nil
}
