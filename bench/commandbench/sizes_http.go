package commandbench

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strconv"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/internal/core"
)

// An httpBank lists a view and streams a command through net/http's client. It has no other calls.
type httpBank struct {
	baton.Service
	url string
}

func (s *service) overHTTP() baton.Service { return httpBank{url: "http://" + s.api + "/bank/"} }

func (h httpBank) Read(ctx context.Context, q baton.Query) (page baton.Page, err error) {
	query := url.Values{"limit": {strconv.Itoa(q.Limit)}}
	for name, value := range map[string]string{"index": q.Index, "key": q.Key, "after": q.After} {
		if value != "" {
			query.Set(name, value)
		}
	}
	if q.Descending {
		query.Set("order", "desc")
	}
	body, err := request(ctx, http.MethodGet, h.url+"views/"+q.Name+"?"+query.Encode(), http.Header{}, nil)
	if err != nil {
		return page, err
	}
	defer body.Close()
	text, err := io.ReadAll(body)
	if err != nil {
		return page, err
	}
	err = json.Unmarshal(text, &page)
	return page, err
}

func (h httpBank) Stream(ctx context.Context, c baton.Command, options ...baton.CallOption) iter.Seq2[baton.Result, error] {
	call := core.Resolve(options)
	header := http.Header{"Accept": {"text/event-stream"}, "Baton-Wait": {call.Wait}, "Baton-Timeout": {call.Timeout.String()}}
	return func(yield func(baton.Result, error) bool) {
		body, err := request(ctx, http.MethodPost, h.url+c.Aggregate+"/"+c.ID+"/"+c.Name, header, c.Body)
		if err != nil {
			yield(baton.Result{}, err)
			return
		}
		defer body.Close()
		for lines := bufio.NewScanner(body); lines.Scan(); {
			data, isData := bytes.CutPrefix(lines.Bytes(), []byte("data: "))
			if !isData {
				continue
			}
			var r baton.Result
			if err = json.Unmarshal(data, &r); err == nil {
				err = r.Err()
			}
			if !yield(r, err) {
				return
			}
		}
	}
}
