package pulsar

import (
	"errors"
	"fmt"
	"strings"

	"github.com/apache/pulsar-client-go/pulsar/log"
)

// A dialLog picks the reasons for failed connections out of the client's log. Its errors do not
// have them: it retries a wrong token until its time-out, and then says "connection error".
type dialLog struct {
	log.Logger // discards the rest
	failures   chan<- error
	cause      error
}

func (l dialLog) SubLogger(log.Fields) log.Logger { return l }

func (l dialLog) WithError(err error) log.Entry {
	l.cause = err
	return l
}

func (l dialLog) Warnf(format string, args ...any) { l.Warn(fmt.Sprintf(format, args...)) }

func (l dialLog) Warn(args ...any) {
	text := fmt.Sprint(args...)
	if !strings.HasPrefix(text, "Failed to ") {
		return
	}
	err := errors.New(text)
	if l.cause != nil {
		err = fmt.Errorf("%s: %w", strings.TrimSuffix(text, "."), l.cause)
	}
	select {
	case l.failures <- err:
	default:
	}
}
