package rabbitmq

import (
	"errors"
	"strconv"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/baton-go/baton/broker/driver"
)

var (
	errNoGroup = errors.New("no group has a queue for it; name one in Profile.Groups")

	// Another group's queue may have taken it, so this is no refusal.
	errNacked = errors.New("a queue did not take it")
)

func (c *conn) Publish(batch []*driver.Publication) {
	for _, p := range batch {
		c.lastTag++
		if !c.pending.Add(c.lastTag, p) {
			continue
		}
		// Mandatory, because the broker confirms a message that reached no queue.
		if err := c.channel.Publish(p.Topic, strconv.Itoa(p.Shard), true, false, encode(&p.Message)); err != nil {
			c.pending.Abandon(err) // the tags no longer match the channel's
			c.broken(err)
		}
	}
}

func encode(m *driver.Message) amqp.Publishing {
	headers := make(amqp.Table, len(m.Headers)+1)
	for name, value := range m.Headers {
		headers[name] = value
	}
	if m.Key != "" {
		headers[driver.KeyHeader] = m.Key
	}
	return amqp.Publishing{MessageId: m.ID, Headers: headers, Body: m.Body, DeliveryMode: amqp.Persistent}
}

func decode(d *amqp.Delivery) driver.Message {
	m := driver.Message{ID: d.MessageId, Body: d.Body}
	for name, value := range d.Headers {
		if text, ok := value.(string); ok { // the broker's own counters are not
			m.SetHeader(name, text)
		}
	}
	return m
}

// readConfirms matches confirms with returns. The client sends both from one goroutine, and the
// broker returns a message before confirming it, so that return is in its channel by then.
func (c *conn) readConfirms(confirms <-chan amqp.Confirmation, returns <-chan amqp.Return) {
	defer c.pending.Abandon(amqp.ErrClosed)
	type route struct{ exchange, key, id string }
	returned := map[route]int{}
	note := func(r amqp.Return, open bool) {
		if open {
			returned[route{r.Exchange, r.RoutingKey, r.MessageId}]++
		} else {
			returns = nil
		}
	}
	for {
		select {
		case r, open := <-returns:
			note(r, open)
		case confirm, open := <-confirms:
			if !open {
				return
			}
			for len(returns) > 0 {
				note(<-returns, true)
			}
			p := c.pending.Take(confirm.DeliveryTag)
			if p == nil {
				continue
			}
			switch way := (route{p.Topic, strconv.Itoa(p.Shard), p.ID}); {
			case returned[way] > 0:
				if returned[way]--; returned[way] == 0 {
					delete(returned, way)
				}
				p.Report(driver.Refused(errNoGroup))
			case confirm.Ack:
				p.Report(nil)
			default:
				p.Report(errNacked)
			}
		}
	}
}
