package nats

import (
	"errors"
	"net/url"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/baton-go/baton/broker/driver"
)

// The client's own retry would let later messages overtake.
var noRetry = []jetstream.PublishOpt{jetstream.WithRetryAttempts(0)}

func (c *conn) Publish(batch []*driver.Publication) {
	for _, p := range batch {
		m := &nats.Msg{Header: encodeHeaders(&p.Message), Data: p.Body}
		c.mu.Lock()
		m.Subject = c.subjects[p.Topic][p.Shard]
		c.mu.Unlock()
		if !c.pending.Add(m, p) {
			continue
		}
		if _, err := c.js.PublishMsgAsync(m, noRetry...); err != nil {
			c.pending.Report(m, classify(err))
		}
	}
}

func classify(err error) error {
	const exceedsStreamMaximum jetstream.ErrorCode = 10054
	answer, answered := errors.AsType[*jetstream.APIError](err)
	if answered && answer.ErrorCode == exceedsStreamMaximum || errors.Is(err, nats.ErrMaxPayload) {
		return driver.TooLarge(err)
	}
	if answered || errors.Is(err, jetstream.ErrNoStreamResponse) || errors.Is(err, nats.ErrConnectionClosed) {
		return driver.Refused(err)
	}
	return err
}

// encodeHeaders escapes the id and key, because NATS trims header values and drops line breaks.
// The id does not go in Nats-Msg-Id: the server would confirm a repeated one without storing it,
// and so lose a dead letter that is sent back, or a second group's dead letter.
func encodeHeaders(m *driver.Message) nats.Header {
	header := make(nats.Header, len(m.Headers)+2)
	values := make([]string, 0, len(m.Headers)+2)
	set := func(name, value string) {
		values = append(values, value)
		header[name] = values[len(values)-1:]
	}
	set(driver.IDHeader, url.PathEscape(m.ID))
	if m.Key != "" {
		set(driver.KeyHeader, url.PathEscape(m.Key))
	}
	for name, value := range m.Headers {
		set(name, value)
	}
	return header
}

func decode(native jetstream.Msg) driver.Message {
	m := driver.Message{Body: native.Data()}
	for name, values := range native.Headers() {
		switch {
		case len(values) == 0 || strings.HasPrefix(name, "Nats-"):
		case name == driver.IDHeader || name == driver.KeyHeader:
			m.SetHeader(name, unescape(values[0]))
		default:
			m.SetHeader(name, values[0])
		}
	}
	return m
}

func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}
