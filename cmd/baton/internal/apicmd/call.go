package apicmd

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/cmd/baton/internal/terminal"
	"github.com/baton-go/baton/internal/codec"
)

// A call is a command to send or, if it has no name, an earlier request to follow.
type call struct {
	aggregate, id, name string
	body                []byte
	requestID           string
	wait                string
	timeout             time.Duration
	ifMatch             string
	// hop, if set, gets each result as it is reached.
	hop func(*baton.Result)
}

var quoteKey = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func (c *call) header() http.Header {
	header := http.Header{}
	set := func(name, value string, applies bool) {
		if applies {
			header[name] = []string{value}
		}
	}
	set("Content-Type", "application/json", c.name != "")
	set("Idempotency-Key", `"`+quoteKey.Replace(c.requestID)+`"`, c.name != "" && c.requestID != "")
	set("Baton-Wait", strings.Join(strings.Fields(c.wait), " "), c.wait != "")
	set("Baton-Timeout", c.timeout.String(), c.timeout != 0)
	set("If-Match", c.ifMatch, c.ifMatch != "")
	set("Accept", "text/event-stream", c.hop != nil)
	return header
}

// send takes a command to the end of its plan: a duplicate stops at its commit, so it is followed.
func (a *api) send(ctx context.Context, c call) (baton.Result, error) {
	first, err := a.exchange(ctx, c)
	if !errors.Is(err, baton.ErrPending) {
		return first, err
	}
	follow := call{aggregate: first.Ref.Aggregate, id: first.Ref.ID, requestID: first.RequestID, wait: c.wait, timeout: c.timeout}
	if follow.wait == "" {
		routes, err := a.routes(ctx)
		if err != nil {
			return first, err
		}
		follow.wait = cmp.Or(routes[a.route(first.Ref.Aggregate)+"/{id}/"+first.Command].Post.DefaultWait, "snapshot")
	}
	if c.hop != nil {
		follow.hop = func(r *baton.Result) {
			if shown := r.RequestID == first.RequestID && r.Error == nil && (r.Hop.Stage == baton.Accepted || r.Hop == first.Hop); !shown {
				c.hop(r)
			}
		}
	}
	last, err := a.exchange(ctx, follow)
	last.Duplicate, last.Committed = true, first.Committed
	return last, err
}

// exchange makes one request, and returns the last result that came, if any did.
func (a *api) exchange(ctx context.Context, c call) (last baton.Result, err error) {
	ctx, cancel := context.WithTimeout(ctx, max(c.timeout, 0)+silence)
	defer cancel()
	method, path := http.MethodPost, a.route(c.aggregate, c.id, c.name)
	if c.name == "" {
		method, path = http.MethodGet, a.route(c.aggregate, c.id, "requests", c.requestID)
	} else if c.id == "" {
		path = a.route(c.aggregate, c.name)
	}
	response, err := a.do(ctx, method, path, c.header(), c.body)
	if err != nil {
		return last, err
	}
	defer response.Body.Close()
	if strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") && c.hop != nil {
		return a.readStream(response, c.hop)
	}
	problem, err := decode(a, response, &last)
	if problem != nil && problem.Result != nil {
		last = *problem.Result
	}
	if c.hop != nil && last.Status != "" {
		c.hop(&last)
	}
	return last, cmp.Or(err, last.Err())
}

// readStream takes only the closing comment as proof that the last result was the plan's last.
func (a *api) readStream(response *http.Response, hop func(*baton.Result)) (last baton.Result, err error) {
	for lines := bufio.NewReader(response.Body); err == nil; {
		var line []byte
		if line, err = lines.ReadBytes('\n'); string(bytes.TrimSpace(line)) == ": end" {
			return last, last.Err()
		}
		if data, ok := bytes.CutPrefix(line, []byte("data:")); ok && err == nil {
			var r baton.Result
			if err = codec.Unmarshal(data, &r); err == nil {
				last = r
				hop(&r)
			}
		}
	}
	return last, terminal.Exit(terminal.Unreachable, "the answer of %s was cut short: %v", a.base, err)
}

// A pathItem is what the commands need of a route's OpenAPI description.
type pathItem struct {
	Post struct {
		ID          string `json:"operationId"`
		DefaultWait string `json:"x-baton-wait"`
	} `json:"post"`
}

func (a *api) routes(ctx context.Context) (map[string]pathItem, error) {
	document, err := getJSON[struct {
		Paths map[string]pathItem `json:"paths"`
	}](ctx, a, "/openapi.json")
	return document.Paths, err
}
