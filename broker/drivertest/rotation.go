package drivertest

import (
	"context"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/goleak"

	"github.com/baton-go/baton/broker"
)

func fixed(credentials broker.Credentials) broker.Config {
	return broker.Config{Credentials: func(context.Context) (broker.Credentials, error) { return credentials, nil }}
}

func (f *fixture) awaitRefusal(credentials broker.Credentials) {
	f.Helper()
	f.eventually("the old credentials are refused", func() bool { return f.refuses(f.URL, fixed(credentials)) != nil })
}

func (f *fixture) issue() broker.Credentials {
	f.Helper()
	credentials := f.Issue(f.T)
	f.eventually("the new credentials work", func() bool { return f.refuses(f.URL, fixed(credentials)) == nil })
	return credentials
}

func testRotations(f *fixture) {
	before := goleak.IgnoreCurrent()
	var config broker.Config
	var current atomic.Pointer[broker.Credentials]
	if f.Issue != nil {
		current.Store(new(f.issue()))
		config.Credentials = func(context.Context) (broker.Credentials, error) { return *current.Load(), nil }
	}
	b, keys, j := f.openWith(f.URL, config), keyNames(8), newJournal()
	topic := declare[int](f, b, newProfile(2))
	var one turnstile
	subscribe(f, topic, func(ctx context.Context, d broker.Delivery[int]) error {
		defer one.enter(f, d.Key)()
		time.Sleep(time.Duration(1+int(d.Key[len(d.Key)-1])%4*3) * time.Millisecond)
		return j.handle(ctx, d)
	})
	traffic := f.startTraffic(topic, keys, j)

	var refusals sync.WaitGroup // a server may take seconds over each
	defer refusals.Wait()
	for range 20 {
		f.awaitCount(j, j.len()+20)
		if f.Issue == nil {
			f.must(b.Rotate(f.ctx))
			continue
		}
		old := *current.Swap(new(f.issue()))
		f.must(b.Rotate(f.ctx))
		f.Revoke(f.T, old)
		refusals.Go(func() { f.awaitRefusal(old) })
	}
	sent := traffic.stop()
	refusals.Wait()
	f.finish(topic, j, keys)
	f.expect(j, keys, upTo(sent))
	if h := b.Health(); h.Generation != 21 || h.Retiring != 0 || h.Err() != nil {
		f.Errorf("health is %+v", h)
	}
	f.must(b.Shutdown(f.ctx))

	// Every connection has a goroutine that reads it, so this finds open sockets too.
	for limit := time.Now().Add(20 * time.Second); goleak.Find(before) != nil; {
		if time.Now().After(limit) {
			f.must(goleak.Find(before))
		}
	}
}

// openWithFile returns a broker that watches a file, and a function that rewrites that file.
func (f *fixture) openWithFile(first broker.Credentials) (*broker.Broker, func(broker.Credentials)) {
	path := filepath.Join(f.TempDir(), "secret")
	write := func(c broker.Credentials) {
		f.must(os.WriteFile(path+".new", []byte(c.Username+":"+c.Secret+"\r\n"), 0o600))
		f.must(os.Rename(path+".new", path))
	}
	write(first)
	anonymous, err := url.Parse(f.URL)
	f.must(err)
	anonymous.User = nil
	return f.openWith(anonymous.String(), broker.Config{CredentialsFile: path}), write
}

func testWrongSecret(f *fixture) {
	first := f.issue()
	b, write := f.openWithFile(first)
	topic, j := declare[int](f, b, newProfile(1)), newJournal()
	subscribe(f, topic, j.handle)

	write(broker.Credentials{Username: first.Username, Secret: "not-the-secret"})
	f.eventually("health reports the failed rotation", func() bool { return b.Health().Rotation != nil })
	f.finish(topic, j, []string{"meanwhile"})
	h := b.Health()
	f.Log(h.Rotation)
	if h.Generation != 1 || h.Err() != nil || strings.Contains(h.Rotation.Error(), "not-the-secret") {
		f.Errorf("health is %+v", h)
	}

	write(f.issue())
	f.eventually("the good secret is in use", func() bool {
		h := b.Health()
		return h.Generation == 2 && h.Retiring == 0 && h.Rotation == nil
	})
	f.Revoke(f.T, first)
	f.finish(topic, j, []string{"afterwards"})
}

func testOutage(f *fixture) {
	expiring, spare := f.issue(), f.issue()
	b, write := f.openWithFile(expiring)
	steady, profile := f.open(), newProfile(1)
	topic, backlog := declare[int](f, b, newProfile(1)), declare[int](f, steady, profile)
	j, steadyJournal := newJournal(), newJournal()
	subscribe(f, topic, j.handle)
	subscription := subscribe(f, backlog, steadyJournal.handle)
	f.finish(topic, j, []string{"before"})
	f.finish(backlog, steadyJournal, []string{"before"})
	subscription.Pause(broker.AllShards())
	f.publish(backlog, []string{"k"}, upTo(50)...)

	f.Revoke(f.T, expiring)
	f.awaitRefusal(expiring)
	restart := f.Crash(f.T)
	f.eventually("health shows both subscriptions down", func() bool {
		return b.Health().Subscriptions[0].Err != nil && steady.Health().Subscriptions[0].Err != nil
	})
	ctx, cancel := context.WithTimeout(f.ctx, 100*time.Millisecond)
	defer cancel()
	if backlog.Publish(ctx, broker.Message[int]{Key: "during"}) == nil {
		f.Error("a dead broker confirmed a publish")
	}
	restart()

	f.eventually("the client with a good secret is back", func() bool { return steady.Health().Err() == nil })
	subscription.Resume(broker.AllShards())
	f.finish(backlog, steadyJournal, []string{"k"})
	if got := steadyJournal.of("k"); len(got) < 50 || !slices.Equal(got[len(got)-50:], upTo(50)) {
		f.Errorf("of 50 confirmed before the crash, handled %v", got)
	}

	if b.Health().Err() == nil {
		f.Error("the client with an expired secret is healthy")
	}
	write(spare)
	f.eventually("the new secret restores service", func() bool { return b.Health().Err() == nil })
	f.finish(topic, j, []string{"after"})
}
