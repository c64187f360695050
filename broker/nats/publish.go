package nats

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/goccy/go-json/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/baton-go/baton/broker/driver"
)

// A confirm that is lost stops taking up room after one or two of these.
const confirmTimeout = 30 * time.Second

// Publish sends plain requests, numbered in their reply subjects. The client's own PublishAsync
// would add a timer and a future to each, and its retries would let later messages overtake.
func (c *conn) Publish(batch []*driver.Publication) {
	m := &nats.Msg{Header: nats.Header{}} // the client copies it at once
	for _, p := range batch {
		number := c.published.Add(1)
		if !c.pending.Add(number, p) {
			continue
		}
		c.mu.Lock()
		m.Subject = c.subjects[p.Topic][p.Shard]
		c.mu.Unlock()
		m.Reply, m.Data = c.inbox+strconv.FormatUint(number, 10), p.Body
		encodeHeaders(m.Header, &p.Message)
		if err := c.nc.PublishMsg(m); err != nil {
			c.pending.Report(number, classify(err))
		}
	}
}

func (c *conn) confirm(answer *nats.Msg) {
	if number, err := strconv.ParseUint(strings.TrimPrefix(answer.Subject, c.inbox), 10, 64); err == nil {
		c.pending.Report(number, classify(resultOf(answer)))
	}
}

func resultOf(answer *nats.Msg) error {
	if len(answer.Data) == 0 && answer.Header.Get("Status") == "503" {
		return jetstream.ErrNoStreamResponse
	}
	var ack struct {
		Stream string              `json:"stream"`
		Error  *jetstream.APIError `json:"error"`
	}
	switch err := json.UnmarshalOf(answer.Data, &ack); {
	case err != nil:
		return fmt.Errorf("%w: %w", jetstream.ErrInvalidJSAck, err)
	case ack.Error != nil:
		return ack.Error
	case ack.Stream == "":
		return jetstream.ErrInvalidJSAck
	}
	return nil
}

// expireConfirms gives up, at each tick, on what was published before the last one.
func (c *conn) expireConfirms(ticks <-chan time.Time) {
	for overdue := uint64(0); ; overdue = c.published.Load() {
		select {
		case <-ticks:
			c.pending.Expire(func(number uint64) bool { return number <= overdue }, jetstream.ErrAsyncPublishTimeout)
		case <-c.closed:
			return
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
func encodeHeaders(header nats.Header, m *driver.Message) {
	clear(header)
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
