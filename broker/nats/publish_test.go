package nats

import (
	"errors"
	"log/slog"
	"net"
	"net/url"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/baton-go/baton/broker/driver"
	"github.com/baton-go/baton/broker/internal/testserver"
	"github.com/baton-go/baton/scripts/servers"
)

type results chan error

func (r results) Report(result error) { r <- result }

func TestOnlyAStreamsOwnAnswerConfirmsAPublish(t *testing.T) {
	address, err := url.Parse(servers.Own(t, "nats").URL)
	testserver.Must(t, err)
	secret, _ := address.User.Password()
	dialled, err := DialThrough(t.Context(), driver.Config{
		Hosts: []string{address.Host}, Credentials: driver.Credentials{Username: address.User.Username(), Secret: secret},
		Logger: slog.New(slog.DiscardHandler), Broken: func(error) {},
	}, new(net.Dialer).DialContext)
	testserver.Must(t, err)
	defer dialled.Close(t.Context())
	c := dialled.(*conn)
	publish := func(subject string) results {
		c.subjects[subject] = []string{subject}
		result := make(results, 1)
		c.Publish([]*driver.Publication{{Topic: subject, Reporter: result}})
		return result
	}
	listen := func(subject, answer string) {
		_, err := c.nc.Subscribe(subject, func(m *nats.Msg) {
			if answer != "" {
				_ = m.Respond([]byte(answer))
			}
		})
		testserver.Must(t, err)
	}
	isRefusal := func(err error) bool {
		_, refused := errors.AsType[*driver.RefusedError](err)
		return refused
	}

	if err := <-publish("nobody"); !isRefusal(err) {
		t.Errorf("with no stream: %v", err)
	}
	for subject, answer := range map[string]string{"text": "ok", "json": "{}"} {
		listen(subject, answer)
		if err := <-publish(subject); !errors.Is(err, jetstream.ErrInvalidJSAck) || isRefusal(err) {
			t.Errorf("with the answer %s: %v", answer, err)
		}
	}

	listen("silent", "")
	result, ticks := publish("silent"), make(chan time.Time)
	go c.expireConfirms(ticks)
	ticks <- time.Time{}
	ticks <- time.Time{}
	if err := <-result; !errors.Is(err, jetstream.ErrAsyncPublishTimeout) || isRefusal(err) {
		t.Errorf("with no answer: %v", err)
	}
}
