package httpapi

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/internal/core"
)

const eventStream = "text/event-stream"

var noStore = []string{"no-store"}

// A call is what a request's headers ask for.
type call struct {
	core.Call
	stream bool
}

func callOf(r *http.Request) (c call, err *baton.Error) {
	if r.URL.RawQuery != "" {
		return c, baton.ErrMalformedRequest.Withf("this route takes no query parameters; use the headers Baton-Wait, Baton-Timeout and Idempotency-Key")
	}
	for name, values := range r.Header {
		if len(values) == 0 {
			continue
		}
		switch value := values[0]; name {
		case "Baton-Wait":
			c.Wait = value
		case "Baton-Timeout":
			c.Timeout, err = parseTimeout(value)
		case "Idempotency-Key":
			c.RequestID, err = parseKey(value)
		case "If-Match":
			c.Expect = true
			c.ExpectedVersion, err = parseVersion(value)
		case "Traceparent":
			c.Trace = value
			continue
		case "Accept":
			c.stream = slices.ContainsFunc(values, func(v string) bool { return strings.Contains(strings.ToLower(v), eventStream) })
			continue
		default:
			if strings.HasPrefix(name, "Baton-") {
				return c, baton.ErrMalformedRequest.Withf("there is no header %.80q; there are Baton-Wait and Baton-Timeout", name)
			}
			continue
		}
		if len(values) > 1 {
			err = baton.ErrMalformedRequest.Withf("the header %s is given %d times", name, len(values))
		}
		if err != nil {
			return c, err
		}
	}
	return c, nil
}

// parseTimeout reads "1m30s", or ISO 8601's "PT1M30S".
func parseTimeout(text string) (time.Duration, *baton.Error) {
	d, err := time.ParseDuration(strings.TrimPrefix(strings.ToLower(text), "pt"))
	if err != nil || d <= 0 {
		return 0, baton.ErrMalformedRequest.Withf("Baton-Timeout is %.80q; give a positive time with its unit, such as 500ms or 10s", text)
	}
	return d, nil
}

var unescapeKey = strings.NewReplacer(`\\`, `\`, `\"`, `"`)

// parseKey reads a bare key, or a quoted one as RFC 8941 has it. An empty one is refused, since
// its sender believes that a retry is safe.
func parseKey(text string) (string, *baton.Error) {
	if inner, quoted := unquote(text); quoted {
		text = unescapeKey.Replace(inner)
	}
	if text == "" {
		return "", baton.ErrMalformedRequest.Withf("Idempotency-Key is empty")
	}
	return text, nil
}

func parseVersion(tag string) (uint64, *baton.Error) {
	digits, _ := unquote(tag)
	version, err := strconv.ParseUint(digits, 10, 64)
	if err != nil {
		return 0, baton.ErrMalformedRequest.Withf(`If-Match is %.80q; give one version, such as "3"`, tag)
	}
	return version, nil
}

func unquote(text string) (inner string, quoted bool) {
	if len(text) < 2 || text[0] != '"' || text[len(text)-1] != '"' {
		return text, false
	}
	return text[1 : len(text)-1], true
}
