package broker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/baton-go/baton/broker/driver"
)

// DeadLetterGroup is the group that keeps a topic's dead letters until someone subscribes in it.
const DeadLetterGroup = "dead-letters"

// The headers that a dead letter has besides its own. Its id, key and body are unchanged,
// but see [CutHeader].
const (
	ReasonHeader   = "dead-letter-reason"
	TopicHeader    = "dead-letter-topic"
	GroupHeader    = "dead-letter-group"
	AttemptsHeader = "dead-letter-attempts"
)

// CutHeader marks a dead letter that has only the start of its body, and gives the whole body's
// size in bytes. The message was above the topic's MaxSize, and the broker refused it for its size.
const CutHeader = "dead-letter-cut-from"

const maxReasonSize = 1024

// DeadLetters returns the topic that holds t's dead letters, from all of its groups. Subscribe to
// it in [DeadLetterGroup]. A handler that fails there is tried for ever.
func (t *Topic[T]) DeadLetters(ctx context.Context) (*Topic[[]byte], error) {
	if t.destination.DeadLetters == "" {
		return nil, fmt.Errorf("broker: %s holds dead letters, and has none of its own", t.destination.Name)
	}
	return declare(ctx, t.broker, t.destination.deadLetters(), rawCodec)
}

// bury acknowledges a job only once its dead letter is confirmed.
func (s *Subscription) bury(j *job) (finished bool, delay time.Duration) {
	ctx, maxSize := s.handlerContext, s.deadLetters.MaxSize
	err := s.broker.publisher.send(ctx, s.deadLetters, s.deadLetter(j)).Wait(ctx)
	// A broker may refuse a whole batch for its size, so the message itself must be over the limit.
	if errors.Is(err, driver.ErrTooLarge) && sizeOf(&j.Message) > maxSize {
		err = s.broker.publisher.send(ctx, s.deadLetters, cut(s.deadLetter(j), maxSize)).Wait(ctx)
	}
	if err != nil {
		j.failures++
		s.logger.Error("cannot store a dead letter; its key waits", "id", j.ID, "error", err)
		return false, s.retry.delay(j.failures)
	}
	j.Acknowledge()
	s.logger.Error("a message went to the dead letters", "id", j.ID, "to", s.deadLetters.Name, "error", j.dead)
	return true, 0
}

// deadLetter copies a message. Another program may have written it, so what it has besides its
// body is cut down to what can be published.
func (s *Subscription) deadLetter(j *job) driver.Message {
	headers, room := map[string]string{}, maxHeadersSize
	for _, name := range slices.Sorted(maps.Keys(j.Headers)) {
		value := j.Headers[name]
		if size := len(name) + len(value); size <= room && len(headers) < maxHeaders && checkHeader(name, value) == nil {
			headers[name] = value
			room -= size
		}
	}
	headers[ReasonHeader] = oneLine(j.dead.Error())
	headers[TopicHeader] = s.spec.Topic.Name
	headers[GroupHeader] = s.spec.Group
	headers[AttemptsHeader] = strconv.Itoa(j.attempts)
	return driver.Message{ID: clip(j.ID, maxIDSize), Key: clip(j.Key, maxKeySize), Headers: headers, Body: j.Body}
}

func cut(letter driver.Message, maxSize int) driver.Message {
	letter.Headers[CutHeader] = strconv.Itoa(len(letter.Body))
	excess := max(0, sizeOf(&letter)-maxSize)
	letter.Body = letter.Body[:max(0, len(letter.Body)-excess)]
	return letter
}

func oneLine(text string) string {
	words := strings.FieldsFunc(clip(text, maxReasonSize), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	return strings.Join(words, " ")
}

func clip(text string, size int) string { return strings.ToValidUTF8(text[:min(len(text), size)], "") }
