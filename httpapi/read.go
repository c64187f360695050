package httpapi

import (
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/internal/core"
	"github.com/baton-go/baton/internal/web"
)

type (
	state struct {
		ID      string          `json:"id"`
		Version uint64          `json:"version"`
		State   json.RawMessage `json:"state"`
	}
	list[T any] struct {
		Items []T    `json:"items"`
		Next  string `json:"next,omitempty"`
	}
	history struct {
		Events []baton.Event `json:"events"`
		Next   string        `json:"next,omitempty"`
	}
)

func stateOf(item baton.Item[json.RawMessage]) state { return state{item.ID, item.Version, item.Value} }

func read(w http.ResponseWriter, r *http.Request, caller baton.Caller, q baton.Query) {
	w.Header()["Cache-Control"] = noStore
	if err := parseQuery(&q, r.URL.RawQuery); err != nil {
		web.Refuse(w, err)
		return
	}
	page, err := caller.Read(r.Context(), q)
	if err != nil {
		web.Refuse(w, core.AsError(err, baton.ErrFailed))
		return
	}
	switch q.Kind {
	case baton.QueryState:
		w.Header().Set("ETag", `"`+strconv.FormatUint(page.Items[0].Version, 10)+`"`)
		web.WriteJSON(w, http.StatusOK, stateOf(page.Items[0]))
	case baton.QueryStates:
		states := make([]state, len(page.Items))
		for i, item := range page.Items {
			states[i] = stateOf(item)
		}
		web.WriteJSON(w, http.StatusOK, list[state]{states, page.Next})
	case baton.QueryEvents:
		web.WriteJSON(w, http.StatusOK, history{page.Events, page.Next})
	case baton.QueryDocument:
		web.WriteJSON(w, http.StatusOK, page.Items[0])
	case baton.QueryDocuments:
		web.WriteJSON(w, http.StatusOK, list[baton.Item[json.RawMessage]]{page.Items, page.Next})
	}
}

// queryParameters names what each kind of read takes.
var queryParameters = map[baton.QueryKind][]string{
	baton.QueryState:     {"version", "at"},
	baton.QueryStates:    {"after", "limit", "order"},
	baton.QueryEvents:    {"from", "limit"},
	baton.QueryDocuments: {"index", "key", "after", "limit", "order"},
}

func parseQuery(q *baton.Query, raw string) *baton.Error {
	if raw == "" {
		return nil
	}
	parameters, err := url.ParseQuery(raw)
	if err != nil {
		return baton.ErrMalformedRequest.Withf("the query is not percent-encoded")
	}
	known, seen := queryParameters[q.Kind], map[string]bool{}
	for name, values := range parameters {
		name = strings.ToLower(name)
		switch {
		case !slices.Contains(known, name):
			return baton.ErrMalformedRequest.Withf("there is no query parameter %.80q here; this route takes %q", name, known)
		case len(values) > 1 || seen[name]:
			return baton.ErrMalformedRequest.Withf("the query parameter %s is given more than once", name)
		}
		if want := setParameter(q, name, values[0]); want != "" {
			return baton.ErrMalformedRequest.Withf("%s is %.80q; it must be %s", name, values[0], want)
		}
		seen[name] = true
	}
	return nil
}

// setParameter returns what the value should have been, or "" if it is good.
func setParameter(q *baton.Query, name, value string) (want string) {
	trimmed := strings.TrimSpace(value)
	number, err := strconv.ParseUint(trimmed, 10, 64)
	good, want := err == nil && number > 0, "a whole number from 1"
	switch name {
	case "version":
		q.Version = number
	case "limit":
		q.Limit = int(min(number, baton.MaxPage))
	case "from":
		q.From, good = number, err == nil || trimmed == ""
	case "at":
		// A zone's + becomes a space unless it is percent-encoded.
		q.At, err = time.Parse(time.RFC3339, strings.ReplaceAll(strings.ToUpper(trimmed), " ", "+"))
		good, want = err == nil && !q.At.IsZero(), "an RFC 3339 time, such as 2030-01-31T09:00:00Z"
	case "order":
		q.Descending = strings.EqualFold(trimmed, "desc")
		good, want = q.Descending || strings.EqualFold(trimmed, "asc"), "asc or desc"
	case "index":
		q.Index, good, want = trimmed, trimmed != "", "an index's name"
	case "key":
		q.Key, good, want = value, value != "", "a key, or be left out to list all"
	case "after":
		q.After, good = trimmed, true
	}
	if good {
		return ""
	}
	return want
}
